// Losses, each with its gradient, over rows of `plane.channels` outputs: one row for a sample, or
// one for each pixel. `totals` is a partial sum of two floats: the loss and the number of right
// answers. The loss and the gradient are both multiplied by the run's `loss_scale`.
#include "exponential.h"

namespace pyconv::PYCONV_ISA {
namespace {

// `targets` has a row for each row of x or, with `sparse`, one label. Rows whose label is
// `ignored` (NaN for none) count for nothing. `class_weights` is null or has a float for each
// label. `sums` and `batch_sums` are for Dice alone.
PYCONV_ARGUMENTS(Arguments, In x, targets, class_weights, batch_sums; Out dx, totals, sums;
                 Plane plane; Index sparse; Real ignored;);

Index place_of(const float* x, float value, Index count) {
  Index place = 0;
  for (Index i = count - 1; i >= 0; --i) place = x[i] == value ? i : place;
  return place;
}

class Rows {
 public:
  Rows(const Arguments& a, const Slice& slice, Scratch& scratch)
      : a(a),
        width(a.plane.channels),
        rows(pixels_of(slice, a.plane)),
        scale(float(slice.controls->loss_scale)),
        fresh(slice.fresh),
        one_hot_(scratch.floats(width)) {}

 protected:
  // Calls visit(x, target, weight, dx) for each row that counts, and zeroes dx for the others.
  template <class Visit>
  PYCONV_INLINE void for_rows(Visit visit) const {
    clear(one_hot_, width);
    for (Index row = rows.begin; row < rows.end; ++row) {
      const float* x = a.x + row * width;
      float* dx = a.dx + row * width;
      if (!a.sparse) {
        visit(x, a.targets + row * width, 1.0f, dx);
        continue;
      }
      const float label = a.targets[row];
      if (label == a.ignored || !(label >= 0 && label < float(max(width, 2)))) {
        clear(dx, width);
        continue;
      }
      float& hot = one_hot_[width == 1 ? 0 : Index(label)];
      hot = width == 1 ? label : 1.0f;
      visit(x, one_hot_, a.class_weights ? a.class_weights[Index(label)] : 1.0f, dx);
      hot = 0;
    }
  }

  // Whether the likeliest class is the target's; for one output, whether it passes `threshold`.
  bool is_right(const float* x, const float* target, float threshold) const {
    if (width == 1) return (*x > threshold) == (*target > 0.5f);
    return place_of(x, largest(x, width), width) == place_of(target, largest(target, width), width);
  }

  void report(double loss, double right) const {
    a.totals[0] = float((fresh ? 0.0 : a.totals[0]) + loss * scale);
    a.totals[1] = float((fresh ? 0.0 : a.totals[1]) + right);
  }

  const Arguments a;
  const Index width;
  const Range rows;
  const float scale;
  const bool fresh;

 private:
  float* one_hot_;
};

// x holds logits.
struct SoftmaxCrossentropy : Rows {
  using Rows::Rows;

  void run() const {
    shifted_exponentials(a.x + rows.begin * width, rows.size(), width, a.dx + rows.begin * width);
    double loss = 0, right = 0;
    for_rows([&](const float* x, const float* target, float weight, float* dx) {
      const float sum = total(dx, width), mass = total(target, width);
      const float peak = largest(x, width), log_sum = logf(sum), share = mass / sum;
      float row_loss = mass * log_sum;
      for (Index c = 0; c < width; ++c) {
        row_loss += target[c] != 0 ? target[c] * (peak - x[c]) : 0.0f;
        dx[c] = (dx[c] * share - target[c]) * (weight * scale);
      }
      loss += weight * row_loss;
      right += is_right(x, target, 0);
    });
    report(loss, right);
  }
};

// x holds logits, each of its own yes-or-no question. A row's loss is their mean.
struct BinaryCrossentropy : Rows {
  using Rows::Rows;

  void run() const {
    const Index end = rows.end * width;
    for (Index i = rows.begin * width; i < end; i += kLanes) {
      const Vec x = load(a.x + i);
      store(a.dx + i, exp(min(zero() - x, x)), end - i);
    }
    double loss = 0, right = 0;
    for_rows([&](const float* x, const float* target, float weight, float* dx) {
      for (Index c = 0; c < width; ++c) {
        const float tail = dx[c], probability = (x[c] > 0 ? 1.0f : tail) / (1 + tail);
        const float logarithm = tail < 1e-3f ? tail * (1 - tail / 2) : logf(1 + tail);
        loss += weight * ((x[c] > 0 ? x[c] : 0.0f) - x[c] * target[c] + logarithm);
        right += (x[c] > 0) == (target[c] > 0.5f);
        dx[c] = (probability - target[c]) * (weight * scale / float(width));
      }
    });
    report(loss / double(width), right / double(width));
  }
};

struct SquaredError : Rows {
  using Rows::Rows;

  void run() const {
    double loss = 0, right = 0;
    for_rows([&](const float* x, const float* target, float weight, float* dx) {
      for (Index c = 0; c < width; ++c) {
        const float error = x[c] - target[c];
        loss += double(weight) * error * error;
        dx[c] = error * (2 * weight * scale / float(width));
      }
      right += is_right(x, target, 0.5f);
    });
    report(loss / double(width), right);
  }
};

// Dice pools the whole batch, so it takes two passes over probabilities. The first makes `sums`,
// a partial result with the rows Σ x t and Σ x + t. One output stands for two classes, and its
// sums for the other class follow from a third row, the count.
struct DiceSums : Rows {
  DiceSums(const Arguments& a, const Slice& slice, Scratch& scratch)
      : Rows(a, slice, scratch), sums_(reinterpret_cast<double*>(scratch.indices(3 * width))) {}

  void run() const {
    for (Index i = 0; i < 3 * width; ++i) sums_[i] = fresh ? 0.0 : a.sums[i];
    for_rows([&](const float* x, const float* target, float, float*) {
      for (Index c = 0; c < width; ++c) {
        sums_[c] += x[c] * target[c];
        sums_[width + c] += x[c] + target[c];
        sums_[2 * width + c] += 1;
      }
    });
    for (Index i = 0; i < 3 * width; ++i) a.sums[i] = float(sums_[i]);
  }

  double* sums_;
};

// The second pass, with the whole batch's sums. Each row reports an equal share of the loss.
struct Dice : Rows {
  Dice(const Arguments& a, const Slice& slice, Scratch& scratch)
      : Rows(a, slice, scratch), offsets_(scratch.floats(width)), slopes_(scratch.floats(width)) {}

  void run() const {
    const Index classes = max(width, 2);
    const double count = a.batch_sums[2 * width];
    double all_weights = 0, loss = 0;
    for (Index c = 0; c < classes; ++c) all_weights += a.class_weights ? a.class_weights[c] : 1;
    clear(offsets_, width);
    clear(slopes_, width);
    for (Index label = 0; label < classes; ++label) {
      const Index c = width == 1 ? 0 : label;
      const bool inverted = width == 1 && label == 0;
      const double weight = (a.class_weights ? a.class_weights[label] : 1) / all_weights;
      const double overlap = inverted ? count - a.batch_sums[1] + a.batch_sums[0] : a.batch_sums[c];
      const double size =
          (inverted ? 2 * count - a.batch_sums[1] : a.batch_sums[width + c]) + kSmoothing;
      const double score = (2 * overlap + kSmoothing) / size,
                   factor = weight * count * scale / size;
      loss += weight * (1 - score);
      offsets_[c] += float(factor * (inverted ? 2 - score : score));
      slopes_[c] -= float(factor * 2);
    }
    double counted = 0, right = 0;
    for_rows([&](const float* x, const float* target, float, float* dx) {
      for (Index c = 0; c < width; ++c) dx[c] = offsets_[c] + slopes_[c] * target[c];
      counted += 1;
      right += is_right(x, target, 0.5f);
    });
    report(loss * counted, right);
  }

  static constexpr double kSmoothing = 1e-7;
  float *offsets_, *slopes_;
};

}  // namespace

extern constexpr Kernel loss_kernels[] = {
    kernel<Arguments, SoftmaxCrossentropy>("softmax_crossentropy"),
    kernel<Arguments, BinaryCrossentropy>("binary_crossentropy"),
    kernel<Arguments, SquaredError>("squared_error"),
    kernel<Arguments, DiceSums>("dice_sums"),
    kernel<Arguments, Dice>("dice"),
    {}};

}  // namespace pyconv::PYCONV_ISA
