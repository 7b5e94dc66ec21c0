// Direct convolution: x (n, in_h, in_w, in_c) to y (n, out_h, out_w, out_c), with a bias and an
// activation.
// With `pooled`, y is the 2×2 max pool of that, and the full-size map is never written.
// With `paired` too, a few filters fill only half a vector, and the other half computes the pixel
// to the right: `packed` then comes from pack_pairs.
// The slice's rows and channels are y's.
#include "activation.h"
#include "canvas.h"
#include "epilogue.h"

namespace pyconv::PYCONV_ISA {
namespace {

PYCONV_ARGUMENTS(Forward, In x, packed, bias; Out y, winners; Geometry geometry; Fused activation;
                 Index pooled, paired;);

constexpr Index kCachedWeights = 1 << 16;

struct Activate {
  static constexpr bool kIsFar = true;
  static constexpr int kRowMultiple = 1;
  float* y;
  Index stride;
  const float* bias;
  float floor, ceiling;

  PYCONV_INLINE float* row_at(Index row) const { return y + row * stride; }

  PYCONV_INLINE Vec activate(Vec sum, int vector) const {
    return clip(sum + load(bias + vector * kLanes), splat(floor), splat(ceiling));
  }

  template <int Rows, int Vectors>
  PYCONV_INLINE void operator()(Index row, Vec (&sum)[Rows][Vectors], Index columns) const {
    PYCONV_UNROLL for (int r = 0; r < Rows; ++r) {
      PYCONV_UNROLL for (int v = 0; v < Vectors; ++v) sum[r][v] = activate(sum[r][v], v);
    }
    Store{y, stride, false}(row, sum, columns);
  }
};

// A window's four values are four rows of sums or, if paired, the halves of two.
template <bool KeepWinners, int WindowRows>
struct PoolAndActivate {
  static constexpr bool kIsFar = true;
  static constexpr int kRowMultiple = WindowRows;
  Activate output;
  float* winners;

  PYCONV_INLINE float* row_at(Index row) const { return output.row_at(row); }

  template <int Rows, int Vectors>
  PYCONV_INLINE void operator()(Index row, Vec (&sum)[Rows][Vectors], Index columns) const {
    constexpr int kWindows = Rows / WindowRows;
    Vec value[kWindows][Vectors], winner[kWindows][Vectors];
    PYCONV_UNROLL for (int w = 0; w < kWindows; ++w) {
      PYCONV_UNROLL for (int v = 0; v < Vectors; ++v) {
        const auto corner = [&](int k) {
          if constexpr (WindowRows == 4) return sum[4 * w + k][v];
          return k % 2 ? second_half(sum[2 * w + k / 2][v]) : sum[2 * w + k / 2][v];
        };
        const Pooled pooled = max_of_four(corner(0), corner(1), corner(2), corner(3));
        value[w][v] = pooled.value;
        winner[w][v] = pooled.winner;
      }
    }
    output(row / WindowRows, value, columns);
    if (KeepWinners) Store{winners, output.stride, false}(row / WindowRows, winner, columns);
  }
};

class ConvForward {
 public:
  ConvForward(const Forward& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        ahead_(lookahead_for(a.geometry, slice)),
        fresh_(slice.fresh),
        group_(a.pooled ? 2 : 1),
        rows_(rows_of(slice, a.geometry.out_h / group_)),
        channels_(channels_of(slice, a.geometry.out_c)),
        canvas_(a.geometry, slice.images, {rows_.begin * group_, rows_.end * group_}, a.pooled,
                false, scratch),
        runs_(scratch.indices(canvas_.runs())),
        pixels_(scratch.indices(canvas_.block_pixels())),
        corners_(scratch.indices(a.pooled ? 4 * canvas_.block_pixels() : 0)) {}

  void run() const {
    const Geometry& g = a_.geometry;
    const Index run_count = canvas_.runs();
    const Index depth = canvas_.patch_floats() + a_.paired * run_count * canvas_.next_column();
    const Index inputs = g.group_inputs(), outputs = g.group_outputs();
    const float* const x = canvas_.read(a_.x);
    for (Index run = 0; run < run_count; ++run) runs_[run] = canvas_.run_offset(run);
    Patches left{x, a_.pooled ? corners_ : pixels_, runs_, run_count, depth / run_count, 1, ahead_};
    for (Index line = 0; line < canvas_.lines(); line += canvas_.block_lines) {
      const Index count = canvas_.pixel_offsets(line, pixels_);
      if (a_.pooled) a_.paired ? spread_to_corners<2>(count) : spread_to_corners<4>(count);
      for_panels(g, channels_, [&](Index group, Index c, Index columns) {
        left.data = x + group * inputs;
        const Right right{a_.packed + (group * round_up(outputs, kLanes) + c) * depth,
                          panel_width(columns)};
        // The weights are not in the cache if they are new to this thread, or too many.
        if ((fresh_ && line == 0) || depth * g.out_c > kCachedWeights) {
          const float* next = right.data + right.stride * depth;
          left.weights = {next, next + (columns > kPanel || group + 1 < g.groups) * kPanel * depth};
        }
        c += group * outputs;
        const Index at = (rows_.begin + line) * canvas_.line_width * g.out_c + c;
        const Activate output{a_.y + at, g.out_c, a_.bias + c, float(a_.activation.floor),
                              float(a_.activation.ceiling)};
        if (!a_.pooled) {
          Product<Patches, Activate>(count, columns)(left, right, output);
        } else if (a_.paired) {
          pool<2>(left, right, output, count, at, columns);
        } else {
          pool<4>(left, right, output, count, at, columns);
        }
        activate_smoothly(a_.activation, output.y, count, g.out_c, min(columns, kPanel));
      });
    }
  }

 private:
  template <int WindowRows>
  void pool(const Patches& left, const Right& right, const Activate& output, Index windows,
            Index at, Index columns) const {
    const Index rows = WindowRows * windows;
    if (a_.winners) {
      Product<Patches, PoolAndActivate<true, WindowRows>>(rows, columns)(left, right,
                                                                         {output, a_.winners + at});
    } else {
      Product<Patches, PoolAndActivate<false, WindowRows>>(rows, columns)(left, right,
                                                                          {output, nullptr});
    }
  }

  template <int WindowRows>
  void spread_to_corners(Index count) const {
    const Index right = canvas_.next_column(), down = canvas_.next_row();
    const Index corner[4] = {0, WindowRows == 4 ? right : down, down, down + right};
    for (Index i = 0; i < count; ++i) {
      const Index start = pixels_[i];
      for (int k = 0; k < WindowRows; ++k) corners_[WindowRows * i + k] = start + corner[k];
    }
  }

  Forward a_;
  Lookahead* ahead_;
  bool fresh_;
  Index group_;
  Range rows_, channels_;
  Canvas canvas_;
  Index *runs_, *pixels_, *corners_;
};

// One panel for a kernel row that is a stride wider: the filters in the first half of each vector,
// and again, a stride later, in the second.
PYCONV_ARGUMENTS(PackPairs, In kernel; Out packed; Index rows, run, shift, filters;);

void pack_pairs(const PackPairs& a, const Slice&) {
  clear(a.packed, a.rows * (a.run + a.shift) * kLanes);
  for (Index row = 0; row < a.rows; ++row) {
    for (Index k = 0; k < a.run; ++k) {
      const float* filters = a.kernel + (row * a.run + k) * a.filters;
      float* const place = a.packed + (row * (a.run + a.shift) + k) * kLanes;
      copy(filters, place, a.filters);
      copy(filters, place + a.shift * kLanes + kLanes / 2, a.filters);
    }
  }
}

}  // namespace

extern constexpr Kernel conv_forward_kernels[] = {
    kernel<Forward, ConvForward>("conv_forward"), kernel<PackPairs, pack_pairs>("pack_pairs"), {}};

}  // namespace pyconv::PYCONV_ISA
