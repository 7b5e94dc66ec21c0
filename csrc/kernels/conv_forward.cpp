// Direct convolution: x (n, in_h, in_w, in_c) to y (n, out_h, out_w, out_c), with bias, ReLU
// and a `ceiling`.
// With `pooled`, y is the 2×2 max pool of that, and the full-size map is never written.
// With `paired` too, a few filters fill only half a vector, and the other half computes the pixel
// to the right: `packed` then comes from pack_pairs.
// The slice's rows and channels are y's.
#include "canvas.h"
#include "epilogue.h"

namespace pyconv::PYCONV_ISA {
namespace {

PYCONV_ARGUMENTS(Forward, In x, packed, bias; Out y, winners; Geometry geometry;
                 Index relu, pooled, paired; Real ceiling;);

struct Activate {
  static constexpr int kRowMultiple = 1;
  float* y;
  Index stride;
  const float* bias;
  Index relu;
  float ceiling;

  PYCONV_INLINE Vec activate(Vec sum, int vector) const {
    return min(splat(ceiling), max(relu_floor(relu), sum + load(bias + vector * kLanes)));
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
  static constexpr int kRowMultiple = WindowRows;
  Activate output;
  float* winners;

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
        group_(a.pooled ? 2 : 1),
        rows_(rows_of(slice, a.geometry.out_h / group_)),
        channels_(channels_of(slice, a.geometry.out_c)),
        canvas_(a.geometry, slice.images, {rows_.begin * group_, rows_.end * group_}, a.pooled,
                false, scratch),
        runs_(scratch.indices(canvas_.runs())),
        pixels_(scratch.indices(canvas_.block_pixels())),
        corners_(scratch.indices(a.pooled ? 4 * canvas_.block_pixels() : 0)) {}

  void run() const {
    const Index out_c = a_.geometry.out_c,
                depth = canvas_.patch_floats() + a_.paired * canvas_.runs() * canvas_.next_column();
    const Patches left{canvas_.read(a_.x), a_.pooled ? corners_ : pixels_, runs_,
                       canvas_.runs(),     depth / canvas_.runs(),         1};
    for (Index run = 0; run < canvas_.runs(); ++run) runs_[run] = canvas_.run_offset(run);
    for (Index line = 0; line < canvas_.lines(); line += canvas_.block_lines) {
      const Index count = canvas_.pixel_offsets(line, pixels_);
      if (a_.pooled) a_.paired ? spread_to_corners<2>(count) : spread_to_corners<4>(count);
      for (Index c = channels_.begin; c < channels_.end; c += kPanel) {
        const Right right{a_.packed + c * depth, panel_width(out_c - c)};
        const Index at = (rows_.begin + line) * canvas_.line_width * out_c + c;
        const Activate output{a_.y + at, out_c, a_.bias + c, a_.relu, float(a_.ceiling)};
        if (!a_.pooled) {
          Product<Patches, Activate>(count, out_c - c)(left, right, output);
        } else if (a_.paired) {
          pool<2>(left, right, output, count, at, out_c - c);
        } else {
          pool<4>(left, right, output, count, at, out_c - c);
        }
      }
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
