// Losses, each with its gradient, over rows of `plane.channels` outputs: one row for a sample, or
// one for each pixel. `totals` is a partial sum of two floats: the loss and the number of right
// answers. The loss and the gradient are both multiplied by the run's `loss_scale`.
#include "rows.h"

namespace pyconv::PYCONV_ISA {
namespace {

// `targets` has a row for each row of x or, with `sparse`, one label. Rows whose label is
// `ignored` (NaN for none) count for nothing, as then do whole rows of NaN. `class_weights` is null
// or has a float for each label, and `weights` is null or has one for every `weight_span` rows.
// `smoothing` is for the cross-entropies, `delta` for Huber's loss, and the sums for Dice.
PYCONV_ARGUMENTS(Arguments, In x, targets, class_weights, weights, batch_sums; Out dx, totals, sums;
                 Plane plane; Index sparse, weight_span; Real ignored, smoothing, delta;);

// A sum over millions of pixels needs doubles.
struct LongSum {
  double lanes[kLanes] = {};

  PYCONV_INLINE void add(Mask counts, Vec value) {
    float values[kLanes];
    store(values, select(counts, value, zero()));
    for (int lane = 0; lane < kLanes; ++lane) lanes[lane] += values[lane];
  }

  double total() const {
    double sum = 0;
    for (const double lane : lanes) sum += lane;
    return sum;
  }
};

PYCONV_INLINE Vec one_if(Mask mask) { return select(mask, splat(1.0f), zero()); }

struct Score {
  Vec loss, right;
};

class Loss {
 public:
  Loss(const Arguments& a, const Slice& slice, Scratch& scratch)
      : a(a),
        width(a.plane.channels),
        scale(float(slice.controls->loss_scale)),
        fresh(slice.fresh),
        x(scratch, width),
        target(scratch, width),
        rows_(pixels_of(slice, a.plane)) {}

 protected:
  // Fills x and target with each few rows in turn, and calls visit(their range, which lanes count,
  // their weights). Those include the class weights if `by_class`.
  template <class Visit>
  PYCONV_INLINE void for_rows(bool by_class, Visit visit) const {
    for (Index row = rows_.begin; row < rows_.end; row += kLanes) {
      const Index count = min(kLanes, rows_.end - row);
      float present[kLanes] = {};
      store(present, splat(1.0f), count);
      Vec counted = load(present), weight = splat(1.0f);
      x.read(a.x + row * width, count);
      if (a.sparse) {
        const Vec label = load(a.targets + row);
        counted = select(equals(label, float(a.ignored)), zero(), counted);
        for (Index c = 0; c < max(width, 2); ++c) {
          const Mask is_label = equals(label, float(c));
          target.set(min(c, width - 1), one_if(is_label));
          if (by_class && a.class_weights)
            weight = select(is_label, splat(a.class_weights[c]), weight);
        }
      } else {
        target.read(a.targets + row * width, count);
        if (a.ignored == a.ignored)
          counted = select(any_nan(target[0], target[0]), zero(), counted);
      }
      if (a.smoothing != 0) smooth_targets();
      if (a.weights) weight = weight * weights_of(row, count);
      visit(Range{row, row + count}, greater(counted, zero()), weight);
    }
  }

  // score() gives the rows' Score, and replaces x with the gradient of their loss.
  template <class Scorer>
  PYCONV_INLINE void score_rows(bool by_class, Scorer score) const {
    LongSum loss, right;
    for_rows(by_class, [&](Range rows, Mask counts, Vec factor) {
      const Score scored = score();
      loss.add(counts, scored.loss * factor);
      right.add(counts, scored.right);
      for (Index c = 0; c < width; ++c)
        x.set(c, select(counts, x[c] * (factor * splat(scale)), zero()));
      x.write(a.dx + rows.begin * width, rows.size());
    });
    a.totals[0] = float((fresh ? 0.0 : a.totals[0]) + loss.total() * scale);
    a.totals[1] = float((fresh ? 0.0 : a.totals[1]) + right.total());
  }

  PYCONV_INLINE Vec agrees(Index c, float threshold) const {
    const Vec yes = one_if(greater(target[c], splat(0.5f)));
    return select(greater(x[c], splat(threshold)), yes, splat(1.0f) - yes);
  }

  // Whether the likeliest class is the target's, where x holds probabilities.
  Vec is_right() const {
    return width == 1 ? agrees(0, 0.5f)
                      : one_if(same_bits(x.peak().channel, target.peak().channel));
  }

  const Arguments a;
  const Index width;
  const float scale;
  const bool fresh;
  const TransposedRows x, target;
  Index answers = width;  // among how many label smoothing spreads its share

 private:
  // Adding zero turns -0 into 0.
  static PYCONV_INLINE Mask equals(Vec label, float value) {
    return same_bits(label + zero(), splat(value));
  }

  Vec weights_of(Index row, Index count) const {
    const Index span = a.weight_span;
    if (span == 1) return load(a.weights + row);
    if (row % span + count <= span) return splat(a.weights[row / span]);
    float lanes[kLanes] = {};
    for (Index lane = 0; lane < count; ++lane) lanes[lane] = a.weights[(row + lane) / span];
    return load(lanes);
  }

  // The likeliest class stays the likeliest, so the right answers are still counted.
  void smooth_targets() const {
    const Vec kept = splat(float(1 - a.smoothing));
    const Vec spread = splat(float(a.smoothing / double(answers)));
    for (Index c = 0; c < width; ++c) target.set(c, fma(target[c], kept, spread));
  }

  Range rows_;
};

// x holds logits.
struct SoftmaxCrossentropy : Loss {
  using Loss::Loss;

  void run() const {
    score_rows(true, [&] {
      const TransposedRows::Peak peak = x.peak();
      Vec mass = zero(), shortfall = zero();
      for (Index c = 0; c < width; ++c) {
        mass = mass + target[c];
        shortfall = fma(target[c], peak.value - x[c], shortfall);
      }
      const Vec sum = x.exponentiate(peak.value), share = mass / sum;
      for (Index c = 0; c < width; ++c) x.set(c, x[c] * share - target[c]);
      float logarithms[kLanes];
      store(logarithms, select(greater(sum, zero()), sum, splat(1.0f)));
      for (float& value : logarithms) value = logf(value);
      return Score{fma(mass, load(logarithms), shortfall),
                   one_if(same_bits(peak.channel, target.peak().channel))};
    });
  }
};

// x holds logits, each of its own yes-or-no question. A row's loss is their mean.
struct BinaryCrossentropy : Loss {
  BinaryCrossentropy(const Arguments& a, const Slice& slice, Scratch& scratch)
      : Loss(a, slice, scratch) {
    answers = 2;
  }

  void run() const {
    const Vec share = splat(1.0f / float(width)), one = splat(1.0f);
    score_rows(true, [&] {
      Score sum{zero(), zero()};
      for (Index c = 0; c < width; ++c) {
        const Vec logit = x[c], tail = exp(min(zero() - logit, logit));
        sum.loss = sum.loss + (max(zero(), logit) - logit * target[c] + log_one_plus(tail));
        sum.right = sum.right + agrees(c, 0);
        x.set(c, (select(greater(logit, zero()), one, tail) / (one + tail) - target[c]) * share);
      }
      return Score{sum.loss * share, sum.right / splat(float(width))};
    });
  }
};

// A penalty for an error is `factor` × `amount`, and `slope` is its derivative.
struct Penalty {
  Vec factor, amount, slope;
};

PYCONV_INLINE Penalty squared(Vec error, Vec) { return {error, error, error + error}; }

PYCONV_INLINE Penalty absolute(Vec error, Vec) {
  const Vec sign = one_if(greater(error, zero())) - one_if(greater(zero(), error));
  return {sign, error, sign};
}

PYCONV_INLINE Penalty huber(Vec error, Vec delta) {
  const Vec slope = min(delta, max(zero() - delta, error));
  return {slope, error - slope * splat(0.5f), slope};
}

// A row's loss is the mean of its penalties.
template <Penalty (*Penalize)(Vec error, Vec delta)>
struct Regression : Loss {
  using Loss::Loss;

  void run() const {
    const Vec share = splat(1.0f / float(width)), delta = splat(float(a.delta));
    score_rows(true, [&] {
      Score score{zero(), is_right()};
      for (Index c = 0; c < width; ++c) {
        const Penalty penalty = Penalize(x[c] - target[c], delta);
        score.loss = fma(penalty.factor * share, penalty.amount, score.loss);
        x.set(c, penalty.slope * share);
      }
      return score;
    });
  }
};

// Dice pools the whole batch, so it takes two passes over probabilities. The first makes `sums`,
// a partial result: the rows Σ w x t and Σ w (x + t), then the count and Σ w, where w is a pixel's
// weight. One output stands for two classes, and its sums for the other class follow from Σ w.
struct DiceSums : Loss {
  DiceSums(const Arguments& a, const Slice& slice, Scratch& scratch)
      : Loss(a, slice, scratch),
        sums_(reinterpret_cast<LongSum*>(scratch.indices(2 * (width + 1) * kLanes))) {}

  void run() const {
    for (Index i = 0; i < 2 * (width + 1); ++i) sums_[i] = {};
    for_rows(false, [&](Range, Mask counts, Vec weight) {
      for (Index c = 0; c < width; ++c) {
        sums_[c].add(counts, weight * x[c] * target[c]);
        sums_[width + c].add(counts, weight * (x[c] + target[c]));
      }
      sums_[2 * width].add(counts, splat(1.0f));
      sums_[2 * width + 1].add(counts, weight);
    });
    for (Index i = 0; i < 2 * (width + 1); ++i)
      a.sums[i] = float((fresh ? 0.0 : a.sums[i]) + sums_[i].total());
  }

  LongSum* sums_;
};

// The second pass, with the whole batch's sums. Each row reports its weight's share of the loss.
struct Dice : Loss {
  Dice(const Arguments& a, const Slice& slice, Scratch& scratch)
      : Loss(a, slice, scratch), offsets_(scratch.floats(width)), slopes_(scratch.floats(width)) {}

  void run() const {
    const Index classes = max(width, 2);
    const float* const sums = a.batch_sums;
    const double count = sums[2 * width], mass = sums[2 * width + 1];
    double all_weights = 0, loss = 0;
    for (Index c = 0; c < classes; ++c) all_weights += a.class_weights ? a.class_weights[c] : 1;
    clear(offsets_, width);
    clear(slopes_, width);
    for (Index label = 0; label < classes; ++label) {
      const Index c = width == 1 ? 0 : label;
      const bool inverted = width == 1 && label == 0;
      const double weight = (a.class_weights ? a.class_weights[label] : 1) / all_weights;
      const double overlap = inverted ? mass - sums[1] + sums[0] : sums[c];
      const double size = (inverted ? 2 * mass - sums[1] : sums[width + c]) + kSmoothing;
      const double score = (2 * overlap + kSmoothing) / size, factor = weight * count / size;
      loss += weight * (1 - score);
      offsets_[c] += float(factor * (inverted ? 2 - score : score));
      slopes_[c] -= float(factor * 2);
    }
    const Vec reported = splat(mass > 0 ? float(loss * (count / mass)) : 0.0f);
    score_rows(false, [&] {
      const Score score{reported, is_right()};
      for (Index c = 0; c < width; ++c)
        x.set(c, fma(splat(slopes_[c]), target[c], splat(offsets_[c])));
      return score;
    });
  }

  static constexpr double kSmoothing = 1e-7;
  float *offsets_, *slopes_;
};

}  // namespace

extern constexpr Kernel loss_kernels[] = {
    kernel<Arguments, SoftmaxCrossentropy>("softmax_crossentropy"),
    kernel<Arguments, BinaryCrossentropy>("binary_crossentropy"),
    kernel<Arguments, Regression<squared>>("squared_error"),
    kernel<Arguments, Regression<absolute>>("absolute_error"),
    kernel<Arguments, Regression<huber>>("huber"),
    kernel<Arguments, DiceSums>("dice_sums"),
    kernel<Arguments, Dice>("dice"),
    {}};

}  // namespace pyconv::PYCONV_ISA
