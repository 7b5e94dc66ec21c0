// The gradients of a depthwise convolution.
#include "columns.h"
#include "stencil.h"

namespace pyconv::PYCONV_ISA {
namespace {

// Adds to the kernel's entries the products of some rows of the inputs with the dy that read them.
template <int Run, int Stride>
PYCONV_LOOP_BODY void correlate(const Strip& inputs, const Stencil down, const Stencil across,
                                const Strip& dy, Index width, float* dkernel, Index channels,
                                Index lanes, Stream stream) {
  constexpr int kBlock = 5, kWays = Run <= 3 ? 3 : kRegisters == 32 ? 2 : 1;
  const Index step = (Stride ? Stride : across.stride) * kLanes;
  const Range held = inputs.rows;
  for (Index i = 0; i < down.taps; ++i) {
    const Index offset = down.offset + i * down.gap;
    const Index first = max(dy.rows.begin, ceil_div(held.begin - offset, down.stride));
    const Index end = min(dy.rows.end, ceil_div(held.end - offset, down.stride));
    for (Index j = 0; j < across.taps && first < end; j += Run) {
      Vec sum[kWays][Run];
      PYCONV_UNROLL for (int k = 0; k < kWays * Run; ++k) sum[k / Run][k % Run] = zero();
      for (Index row = first; row < end; ++row) {
        const bool fetches = j == 0 && (row + i) % 3 == 0 && i < 3;
        const float* x = inputs.at(row * down.stride + offset, across.offset + j * across.gap);
        const float* gradient = dy.at(row, 0);
        const auto add = [&](auto block) {
          constexpr int kColumns = decltype(block)::value;
          Vec value[kColumns];
          PYCONV_UNROLL for (int t = 0; t < kColumns; ++t) value[t] = load(gradient + t * kLanes);
          if (fetches) {
            PYCONV_UNROLL for (int t = 0; t < kColumns; ++t) stream.fetch();
          }
          if constexpr (Run == 1) {
            PYCONV_UNROLL for (int t = 0; t < kColumns; ++t) sum[t % kWays][0] =
                fma(load(x + t * step), value[t], sum[t % kWays][0]);
          } else {
            PYCONV_UNROLL for (int n = 0; n < (kColumns - 1) * Stride + Run; ++n) {
              const Vec input = in_register(load(x + n * kLanes));
              PYCONV_UNROLL for (int k = 0; k < Run; ++k) {
                const int t = (n - k) / Stride;
                if (n >= k && (n - k) % Stride == 0 && t < kColumns)
                  sum[t % kWays][k] = fma(input, value[t], sum[t % kWays][k]);
              }
            }
          }
          x += kColumns * step, gradient += kColumns * kLanes;
        };
        Index left = width;
        for (; left >= kBlock; left -= kBlock) add(Constant<kBlock>());
        for (; left >= 2; left -= 2) add(Constant<2>());
        if (left) add(Constant<1>());
      }
      PYCONV_UNROLL for (int k = 0; k < Run; ++k) {
        PYCONV_UNROLL for (int way = 1; way < kWays; ++way) sum[0][k] = sum[0][k] + sum[way][k];
        add_to(dkernel + (i * across.taps + j + k) * channels, sum[0][k], lanes);
      }
    }
  }
}

// Both gradients, of which dx or dkernel may be null. The slice's rows are x's, and x is read as in
// the forward pass. It can also do the backward work of the BatchNorms on either side:
//
// - With `corrections`, dy is still to go through the one after it, as in scale_backward. That one
//   read y, and its `y_activation` is a `Clip`.
// - With `sums`, dx goes on through `x_activation`, and is summed as in batch_norm_sums.
PYCONV_ARGUMENTS(Backward, In x, coefficients, kernel, dy, y, y_coefficients, corrections;
                 Out dx, dkernel, sums; Geometry geometry; Fused x_activation, y_activation;);

// Takes a gradient from a cell through the activation, and leaves there the activation's value.
template <class Activation>
struct ThroughActivation {
  const float* x;
  float* dx;
  Index lanes;
  Affine affine;
  Activation activation;
  Vec sum = zero(), centered_sum = zero();

  PYCONV_INLINE void operator()(float* cell, Index place) {
    const Vec centered = load(x + place) - affine.center, scaled = affine(centered);
    const Vec passed = activation.backward(scaled, load(cell)), value = activation(scaled);
    store(cell, value);
    store(dx + place, passed, lanes);
    sum = sum + passed, centered_sum = fma(passed, centered, centered_sum);
  }
};

class DepthwiseBackward {
 public:
  DepthwiseBackward(const Backward& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        g_(a.geometry),
        slice_(slice),
        rows_(rows_of(slice, g_.in_h)),
        band_(band_rows(rows_.size(), g_.in_w + g_.kernel_w)),
        x_({g_.in_h, g_.in_w, g_.in_c}, columns_stencil(g_).reach({0, g_.out_w}), band_, scratch),
        dy_({g_.out_h, g_.out_w, g_.out_c},
            touching({0, g_.in_w}, g_.kernel_w, g_.stride_w, g_.dilation_w, g_.left),
            band_ + g_.kernel_h * g_.dilation_h, scratch),
        phases_{min(g_.stride_h, g_.in_h), min(g_.stride_w, g_.in_w)},
        down_(reinterpret_cast<Stencil*>(
            scratch.indices(phases_[0] * sizeof(Stencil) / sizeof(Index)))),
        across_(reinterpret_cast<Across*>(
            scratch.indices(phases_[1] * sizeof(Across) / sizeof(Index)))) {}

  void run() {
    const Index channels = g_.in_c;
    for (Index phase = 0; phase < phases_[0]; ++phase)
      down_[phase] = Stencil::backward(g_.kernel_h, g_.stride_h, g_.dilation_h, g_.top, phase);
    for (Index phase = 0; phase < phases_[1]; ++phase) {
      const Stencil s = Stencil::backward(g_.kernel_w, g_.stride_w, g_.dilation_w, g_.left, phase);
      across_[phase] = {s, Tiling(s, s.outputs({0, g_.in_w}).end)};
    }
    const Stencil down = rows_stencil(g_), across = columns_stencil(g_);
    decltype(&correlate<1, 0>) add_products = nullptr;
    with_run(across, [&](auto run, auto stride) {
      add_products = correlate<decltype(run)::value, decltype(stride)::value>;
    });
    if (slice_.fresh && a_.dkernel) clear(a_.dkernel, g_.kernel_h * g_.kernel_w * channels);
    if (slice_.fresh && a_.sums) clear(a_.sums, 2 * channels);
    x_.prepare(), dy_.prepare();
    for_bands(slice_, rows_, band_, [&](Index image, Range rows) {
      x_.hold(rows);
      dy_.hold(touching(rows, g_.kernel_h, g_.stride_h, g_.dilation_h, g_.top));
      for (Index c = 0; c < channels; c += kLanes) {
        read_dy(image, c);
        if (a_.dx) spread(image, c), write_dx(image, c);
        if (!a_.dkernel) continue;
        if (!a_.sums) x_.read(a_.x, image, c, a_.coefficients, a_.x_activation);
        add_products(x_, down, across, dy_, g_.out_w, a_.dkernel + c, channels, channels - c,
                     dy_.ahead(a_.y ? a_.y : a_.dy, image, c));
      }
    });
  }

 private:
  struct Across {
    Stencil stencil;
    Tiling tiling;
  };

  // The windows that cover some inputs.
  static Range touching(Range inputs, Index size, Index stride, Index dilation, Index before) {
    return {ceil_div(inputs.begin + before - (size - 1) * dilation, stride),
            ceil_div(inputs.end + before, stride)};
  }

  void read_dy(Index image, Index c) const {
    if (!a_.corrections) return dy_.read(a_.dy, image, c);
    const Affine affine(a_.y_coefficients + c, g_.out_c);
    const Vec offset = load(a_.corrections + c), slope = load(a_.corrections + g_.out_c + c);
    const Clip clip(a_.y_activation);
    dy_.for_cells(image, c, dy_.ahead(a_.dy, image, c),
                  [=, y = a_.y, dy = a_.dy](float* cell, Index place) {
                    const Vec centered = load(y + place) - affine.center;
                    const Vec passed = clip.backward(affine(centered), load(dy + place));
                    store(cell, fma(passed, affine.scale, fma(centered, slope, offset)));
                  });
  }

  // Puts the input's gradient on the input's strip.
  void spread(Index image, Index c) const {
    Sweep sweep{&dy_,
                {},
                {},
                a_.kernel + c,
                g_.kernel_w,
                g_.in_c,
                kLanes,
                x_.at(x_.rows.begin, 0),
                x_.rows.begin,
                x_.pitch,
                kLanes,
                zero(),
                splat(-INFINITY),
                splat(INFINITY),
                x_.ahead(a_.dx, image, c)};
    for (Index i = 0; i < phases_[0]; ++i) {
      sweep.down = down_[i];
      const Range outputs = sweep.down.outputs(x_.rows);
      for (Index j = 0; j < phases_[1]; ++j) {
        sweep.across = across_[j].stencil;
        across_[j].tiling(sweep, outputs);
      }
    }
  }

  void write_dx(Index image, Index c) const {
    const Index channels = g_.in_c, lanes = channels - c;
    if (!a_.sums) {
      x_.for_cells(image, c, x_.ahead(a_.x, image, c), [=, dx = a_.dx](float* cell, Index place) {
        store(dx + place, load(cell), lanes);
      });
      return;
    }
    with_activation(a_.x_activation, [&](auto activation) {
      const auto done =
          x_.for_cells(image, c, x_.ahead(a_.x, image, c),
                       ThroughActivation<decltype(activation)>{
                           a_.x, a_.dx, lanes, Affine(a_.coefficients + c, channels), activation});
      add_to(a_.sums + c, done.sum, lanes);
      add_to(a_.sums + channels + c, done.centered_sum, lanes);
    });
  }

  Backward a_;
  Geometry g_;
  const Slice& slice_;
  Range rows_;
  Index band_;
  Strip x_, dy_;
  Index phases_[2];
  Stencil* down_;
  Across* across_;
};

}  // namespace

extern constexpr Kernel depthwise_backward_kernels[] = {
    kernel<Backward, DepthwiseBackward>("depthwise_backward"), {}};

}  // namespace pyconv::PYCONV_ISA
