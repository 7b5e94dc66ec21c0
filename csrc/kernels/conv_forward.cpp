// Direct convolution: x (n, in_h, in_w, in_c) to y (n, out_h, out_w, out_c), with bias and ReLU.
// With `pooled`, y is the 2×2 max pool of that, and the full-size map is never written.
// The slice's rows and channels are y's.
#include "canvas.h"
#include "epilogue.h"

namespace pyconv::PYCONV_ISA {
namespace {

PYCONV_ARGUMENTS(Forward, In x, packed, bias; Out y, winners; Geometry geometry;
                 Index relu, pooled;);

struct Activate {
  static constexpr int kRowMultiple = 1;
  float* y;
  Index stride;
  const float* bias;
  Index relu;

  PYCONV_INLINE Vec activate(Vec sum, int vector) const {
    return max(relu_floor(relu), sum + load(bias + vector * kLanes));
  }

  template <int Rows, int Vectors>
  PYCONV_INLINE void operator()(Index row, Vec (&sum)[Rows][Vectors], Index columns) const {
    PYCONV_UNROLL for (int r = 0; r < Rows; ++r) {
      PYCONV_UNROLL for (int v = 0; v < Vectors; ++v) sum[r][v] = activate(sum[r][v], v);
    }
    Store{y, stride, false}(row, sum, columns);
  }
};

template <bool KeepWinners>
struct PoolAndActivate {
  static constexpr int kRowMultiple = 4;
  Activate output;
  float* winners;

  template <int Rows, int Vectors>
  PYCONV_INLINE void operator()(Index row, Vec (&sum)[Rows][Vectors], Index columns) const {
    Vec value[Rows / 4][Vectors], winner[Rows / 4][Vectors];
    PYCONV_UNROLL for (int r = 0; r < Rows; r += 4) {
      PYCONV_UNROLL for (int v = 0; v < Vectors; ++v) {
        const Pooled pooled = max_of_four(sum[r][v], sum[r + 1][v], sum[r + 2][v], sum[r + 3][v]);
        value[r / 4][v] = pooled.value;
        winner[r / 4][v] = pooled.winner;
      }
    }
    output(row >> 2, value, columns);
    if (KeepWinners) Store{winners, output.stride, false}(row >> 2, winner, columns);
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
    const Index out_c = a_.geometry.out_c, depth = canvas_.patch_floats();
    const Patches left{canvas_.read(a_.x), a_.pooled ? corners_ : pixels_, runs_,
                       canvas_.runs(),     depth / canvas_.runs(),         1};
    for (Index run = 0; run < canvas_.runs(); ++run) runs_[run] = canvas_.run_offset(run);
    for (Index line = 0; line < canvas_.lines(); line += canvas_.block_lines) {
      const Index count = canvas_.pixel_offsets(line, pixels_);
      if (a_.pooled) spread_to_corners(count);
      for (Index c = channels_.begin; c < channels_.end; c += kPanel) {
        const Right right{a_.packed + c * depth, panel_width(out_c - c)};
        const Index at = (rows_.begin + line) * canvas_.line_width * out_c + c;
        const Activate output{a_.y + at, out_c, a_.bias + c, a_.relu};
        if (!a_.pooled) {
          Product<Patches, Activate>(count, out_c - c)(left, right, output);
        } else if (a_.winners) {
          Product<Patches, PoolAndActivate<true>>(4 * count, out_c - c)(left, right,
                                                                        {output, a_.winners + at});
        } else {
          Product<Patches, PoolAndActivate<false>>(4 * count, out_c - c)(left, right,
                                                                         {output, nullptr});
        }
      }
    }
  }

 private:
  void spread_to_corners(Index count) const {
    const Index right = canvas_.next_column(), down = canvas_.next_row();
    const Index corner[4] = {0, right, down, down + right};
    for (Index i = 0; i < count; ++i) {
      const Index start = pixels_[i];
      for (int k = 0; k < 4; ++k) corners_[4 * i + k] = start + corner[k];
    }
  }

  Forward a_;
  Index group_;
  Range rows_, channels_;
  Canvas canvas_;
  Index *runs_, *pixels_, *corners_;
};

}  // namespace

extern constexpr Kernel conv_forward_kernels[] = {kernel<Forward, ConvForward>("conv_forward"), {}};

}  // namespace pyconv::PYCONV_ISA
