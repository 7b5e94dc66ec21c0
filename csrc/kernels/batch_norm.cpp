// Per-channel scaling, y = (x - center) * scale + shift, with an activation and a 2×2 max pool
// fused in. The pool goes only with a `Clip`.
// BatchNorm is this with coefficients from the batch. The backward pass recomputes both
// from x, so nothing else is stored.
//
// `coefficients` has the rows center, scale, shift and 1/deviation; `corrections` has the rows
// offset and slope, which carry the statistics' own gradients.
#include "activation.h"
#include "columns.h"
#include "epilogue.h"

namespace pyconv::PYCONV_ISA {
namespace {

// Count, mean and sum of squared deviations. Merging these (Chan et al.) stays accurate where the
// mean dwarfs the spread, which sums of squares do not.
struct Moments {
  Vec count, mean, squares;

  static Moments at(const float* rows, Index channels) {
    return {load(rows), load(rows + channels), load(rows + 2 * channels)};
  }

  void merge(const Moments& other) {
    const Vec both = count + other.count, share = other.count / both, gap = other.mean - mean;
    squares = fma(gap * (count * share), gap, squares + other.squares);
    mean = fma(gap, share, mean);
    count = both;
  }

  // Of `count` copies, `stride` floats apart. Only the first must not be empty.
  static Moments merged(const float* rows, Index channels, Index count, Index stride) {
    Moments all = at(rows, channels);
    for (Index part = 1; part < count; ++part) all.merge(at(rows + part * stride, channels));
    return all;
  }

  void store_at(float* rows, Index channels, Index lanes) const {
    store(rows, count, lanes);
    store(rows + channels, mean, lanes);
    store(rows + 2 * channels, squares, lanes);
  }
};

// `moments` is a partial result of three rows.
PYCONV_ARGUMENTS(Measure, In x; Out moments; Plane plane;);

PYCONV_LOOP_BODY void batch_norm_measure(const Measure& a, const Slice& slice) {
  const Index channels = a.plane.channels;
  if (slice.fresh) clear(a.moments, 3 * channels);
  for_columns(pixels_of(slice, a.plane), channels, [&](Column pixels, Index c) {
    const float* x = a.x + c;
    const Vec pivot = load(x + pixels.begin * channels), count = splat(float(pixels.size()));
    Vec sums[2];
    sum_over(pixels, sums, [&](Vec(&sum)[2], Index pixel) {
      pixels.fetch(a.x, pixel);
      const Vec deviation = load(x + pixel * channels) - pivot;
      sum[0] = sum[0] + deviation;
      sum[1] = fma(deviation, deviation, sum[1]);
    });
    const Vec offset = sums[0] * splat(1.0f / float(pixels.size()));
    Moments moments = Moments::at(a.moments + c, channels);
    moments.merge({count, pivot + offset, max(zero(), sums[1] - offset * sums[0])});
    moments.store_at(a.moments + c, channels, channels - c);
  });
}

// Merges `count` partial moments of `size` floats into one, to send to other processes.
PYCONV_ARGUMENTS(MergeMoments, In parts; Out sum; Index size, count, stride;);

void merge_moments(const MergeMoments& a, const Slice&) {
  const Index channels = a.size / 3;
  for (Index c = 0; c < channels; c += kLanes)
    Moments::merged(a.parts + c, channels, a.count, a.stride)
        .store_at(a.sum + c, channels, channels - c);
}

// From `count` partial moments to the coefficients, and to `statistics`: the rows mean and
// variance.
PYCONV_ARGUMENTS(FinalizeStats, In parts, gamma, beta; Out coefficients, statistics;
                 Index channels, count, stride; Real epsilon;);

void finalize_stats(const FinalizeStats& a, const Slice&) {
  for (Index c = 0; c < a.channels; c += kLanes) {
    const Moments all = Moments::merged(a.parts + c, a.channels, a.count, a.stride);
    const Vec variance = all.squares / all.count;
    const Vec inverse = splat(1.0f) / root(variance + splat(float(a.epsilon)));
    const Vec rows[] = {all.mean, load(a.gamma + c) * inverse, load(a.beta + c), inverse};
    for (int row = 0; row < 4; ++row)
      store(a.coefficients + row * a.channels + c, rows[row], a.channels - c);
    store(a.statistics + c, all.mean, a.channels - c);
    store(a.statistics + a.channels + c, variance, a.channels - c);
  }
}

// Moves the running statistics towards the batch's. `learned` is the weight, from 0 to 1,
// that the running values have earned so far: a new layer's count for nothing.
PYCONV_ARGUMENTS(UpdateRunningStats, In statistics, fault; InOut mean, variance, learned;
                 Index channels; Real momentum;);

void update_running_stats(const UpdateRunningStats& a, const Slice&) {
  if (*a.fault != 0) return;
  const double learned = a.momentum * *a.learned + (1 - a.momentum);
  const float rate = learned > 0 ? float((1 - a.momentum) / learned) : 0.0f;
  for (Index c = 0; c < a.channels; ++c) {
    a.mean[c] = a.mean[c] * (1 - rate) + a.statistics[c] * rate;
    a.variance[c] = a.variance[c] * (1 - rate) + a.statistics[a.channels + c] * rate;
  }
  *a.learned = float(learned);
}

// One vector of channels of the pixels of x behind one pixel of y: one, or with a pool four.
template <bool Pool>
struct Cell {
  static constexpr int kSize = Pool ? 4 : 1;
  Index at[kSize];
  Vec centered[kSize];
  Pooled y;  // before the activation

  // The gradient that reaches element k, given the one that passed the activation.
  PYCONV_INLINE Vec gradient(int k, Vec passed) const {
    return Pool ? if_won(y.winner, k, passed) : passed;
  }
};

// Walks y's pixels from `first` on. In the arguments, `input` is x's plane and `plane` is y's.
template <bool Pool>
class Walk {
 public:
  template <class Arguments>
  Walk(const Arguments& a, Index first, Index c)
      : scale(load(a.coefficients + a.plane.channels + c)),
        x_(a.x),
        input_(a.input),
        at_(first * input_.channels + c),
        center_(load(a.coefficients + c)),
        shift_(load(a.coefficients + 2 * input_.channels + c)) {
    if (!Pool) return;
    const Index line = first / a.plane.width;
    row_ = line % a.plane.height * 2, column_ = first % a.plane.width * 2;
    at_ = ((line / a.plane.height * input_.height + row_) * input_.width + column_) *
              input_.channels +
          c;
  }

  const Vec scale;

  PYCONV_INLINE Cell<Pool> next() {
    Cell<Pool> cell;
    Vec value[Cell<Pool>::kSize];
    PYCONV_UNROLL for (int k = 0; k < Cell<Pool>::kSize; ++k) {
      cell.at[k] = at_ + (k / 2 * input_.width + k % 2) * input_.channels;
      cell.centered[k] = load(x_ + cell.at[k]) - center_;
      value[k] = fma(cell.centered[k], scale, shift_);
    }
    if constexpr (Pool) {
      cell.y = max_of_four(value[0], value[1], value[2], value[3]);
      at_ += 2 * input_.channels, column_ += 2;
      if (column_ + 1 >= input_.width) next_row();
    } else {
      cell.y.value = value[0];
      at_ += input_.channels;
    }
    return cell;
  }

 private:
  // The pool drops an odd last column and row.
  PYCONV_INLINE void next_row() {
    Index pixels = input_.width + input_.width % 2;
    column_ = 0, row_ += 2;
    if (row_ + 1 >= input_.height) row_ = 0, pixels += input_.height % 2 * input_.width;
    at_ += pixels * input_.channels;
  }

  const float* x_;
  Plane input_;
  Index row_ = 0, column_ = 0, at_;
  Vec center_, shift_;
};

PYCONV_ARGUMENTS(Forward, In x, coefficients; Out y; Plane input, plane; Fused activation;
                 Index pooled;);

template <bool Pool, class Activation>
PYCONV_LOOP_BODY void forward(const Forward a, const Slice& slice, const Activation activation) {
  const Index channels = a.plane.channels;
  for_columns(pixels_of(slice, a.plane), channels, [&](Column pixels, Index c) {
    Walk<Pool> walk(a, pixels.begin, c);
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      if (!Pool) pixels.fetch(a.x, pixel);
      pixels.fetch(a.y, pixel);
      store(a.y + pixel * channels + c, activation(walk.next().y.value), channels - c);
    }
  });
}

void scale_forward(const Forward& a, const Slice& slice) {
  if (a.pooled) return forward<true>(a, slice, Clip(a.activation));
  with_activation(a.activation, [&](auto activation) { forward<false>(a, slice, activation); });
}

// `sums` is a partial result with the rows Σ g and Σ g (x - center), where g is the gradient of
// the scaled value. A smooth activation is dear, so then g is kept in `passed`, which may be dy.
PYCONV_ARGUMENTS(Sums, In x, coefficients, dy; Out sums, passed; Plane input, plane;
                 Fused activation; Index pooled;);

template <bool Pool, class Activation>
PYCONV_LOOP_BODY void gradient_sums(const Sums a, const Slice& slice, const Activation activation) {
  const Index channels = a.plane.channels;
  if (slice.fresh) clear(a.sums, 2 * channels);
  for_columns(pixels_of(slice, a.plane), channels, [&](Column pixels, Index c) {
    Walk<Pool> walk(a, pixels.begin, c);
    Vec sums[2];
    sum_over(pixels, sums, [&](Vec(&sum)[2], Index pixel) {
      if (!Pool) pixels.fetch(a.x, pixel);
      pixels.fetch(a.dy, pixel);
      const Cell<Pool> cell = walk.next();
      const Vec passed = activation.backward(cell.y.value, load(a.dy + pixel * channels + c));
      if (a.passed) store(a.passed + pixel * channels + c, passed, channels - c);
      Vec centered = cell.centered[0];
      PYCONV_UNROLL for (int k = 1; k < Cell<Pool>::kSize; ++k) {
        centered = select(same_bits(cell.y.winner, splat_bits(k)), cell.centered[k], centered);
      }
      sum[0] = sum[0] + passed;
      sum[1] = fma(passed, centered, sum[1]);
    });
    add_to(a.sums + c, sums[0], channels - c);
    add_to(a.sums + channels + c, sums[1], channels - c);
  });
}

void batch_norm_sums(const Sums& a, const Slice& slice) {
  if (a.pooled) return gradient_sums<true>(a, slice, Clip(a.activation));
  with_activation(a.activation,
                  [&](auto activation) { gradient_sums<false>(a, slice, activation); });
}

// Adds up `count` partial sums of the whole batch, of which this process has `pixels` pixels.
// dgamma and dbeta may be null. They are this process's share, like every other gradient.
PYCONV_ARGUMENTS(Correct, In parts, coefficients; Out corrections, dgamma, dbeta;
                 Index channels, count, stride, pixels;);

void batch_norm_correct(const Correct& a, const Slice& slice) {
  const float share = float(slice.controls->share);
  for (Index c = 0; c < a.channels; c += kLanes) {
    Vec dbeta = zero(), centered = zero();
    for (Index part = 0; part < a.count; ++part) {
      dbeta = dbeta + load(a.parts + part * a.stride + c);
      centered = centered + load(a.parts + part * a.stride + a.channels + c);
    }
    const Vec inverse = load(a.coefficients + 3 * a.channels + c), dgamma = centered * inverse;
    const Vec factor = load(a.coefficients + a.channels + c) * splat(-share / float(a.pixels));
    store(a.corrections + c, factor * dbeta, a.channels - c);
    store(a.corrections + a.channels + c, factor * dgamma * inverse, a.channels - c);
    if (a.dgamma) store(a.dgamma + c, dgamma * splat(share), a.channels - c);
    if (a.dbeta) store(a.dbeta + c, dbeta * splat(share), a.channels - c);
  }
}

// dx = g * scale + offset + slope * (x - center). `corrections` is null for fixed coefficients.
PYCONV_ARGUMENTS(Backward, In x, coefficients, corrections, dy; Out dx; Plane input, plane;
                 Fused activation; Index pooled;);

template <bool Pool, class Activation>
PYCONV_LOOP_BODY void backward(const Backward a, const Slice& slice, const Activation activation) {
  const Index channels = a.plane.channels;
  for_columns(pixels_of(slice, a.plane), channels, [&](Column pixels, Index c) {
    Walk<Pool> walk(a, pixels.begin, c);
    const Vec offset = a.corrections ? load(a.corrections + c) : zero();
    const Vec slope = a.corrections ? load(a.corrections + channels + c) : zero();
    for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) {
      if (!Pool) pixels.fetch(a.x, pixel);
      pixels.fetch(a.dy, pixel);
      const Cell<Pool> cell = walk.next();
      const Vec passed = activation.backward(cell.y.value, load(a.dy + pixel * channels + c));
      if (!Pool) pixels.fetch(a.dx, pixel);
      PYCONV_UNROLL for (int k = 0; k < Cell<Pool>::kSize; ++k) {
        const Vec dx =
            fma(cell.gradient(k, passed), walk.scale, fma(cell.centered[k], slope, offset));
        store(a.dx + cell.at[k], dx, channels - c);
      }
    }
  });
}

// The pixels that a pool drops have no g, but they did count towards the statistics.
void dropped_pixels(const Backward& a, const Slice& slice) {
  const auto [height, width, channels] = a.input;
  const auto fill = [&, channels = channels](Index pixel, Index end) {
    for (; pixel < end; ++pixel) {
      for (Index c = 0; c < channels; c += kLanes) {
        const Index at = pixel * channels + c;
        const Vec centered = load(a.x + at) - load(a.coefficients + c);
        const float* row = a.corrections;
        store(a.dx + at, row ? fma(centered, load(row + channels + c), load(row + c)) : zero(),
              channels - c);
      }
    }
  };
  const Range rows = rows_of(slice, a.plane.height);
  for (Index top = 0; top < slice.images * height; top += height) {
    for (Index row = top + 2 * rows.begin; width % 2 && row < top + 2 * rows.end; ++row)
      fill((row + 1) * width - 1, (row + 1) * width);
    if (rows.end == a.plane.height) fill((top + 2 * rows.end) * width, (top + height) * width);
  }
}

void scale_backward(const Backward& a, const Slice& slice) {
  if (a.pooled) dropped_pixels(a, slice);
  if (a.pooled) return backward<true>(a, slice, Clip(a.activation));
  with_activation(a.activation, [&](auto activation) { backward<false>(a, slice, activation); });
}

}  // namespace

extern constexpr Kernel batch_norm_kernels[] = {
    kernel<Measure, batch_norm_measure>("batch_norm_measure"),
    kernel<MergeMoments, merge_moments>("merge_moments"),
    kernel<FinalizeStats, finalize_stats>("finalize_stats"),
    kernel<UpdateRunningStats, update_running_stats>("update_running_stats"),
    kernel<Forward, scale_forward>("scale_forward"),
    kernel<Sums, batch_norm_sums>("batch_norm_sums"),
    kernel<Correct, batch_norm_correct>("batch_norm_correct"),
    kernel<Backward, scale_backward>("scale_backward"),
    {}};

}  // namespace pyconv::PYCONV_ISA
