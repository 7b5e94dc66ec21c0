// Depthwise convolution: each channel has a kernel of its own, in (kernel_h, kernel_w, channels).
#include "columns.h"
#include "stencil.h"

namespace pyconv::PYCONV_ISA {
namespace {

// What the forward pass and the kernel's gradient share: the input, a band of windows at a time.
class Windows {
 public:
  Windows(const Geometry& g, const Slice& slice, Scratch& scratch)
      : down(Stencil::forward(g.kernel_h, g.stride_h, g.dilation_h, g.top)),
        across(Stencil::forward(g.kernel_w, g.stride_w, g.dilation_w, g.left)),
        rows_(rows_of(slice, g.out_h)),
        channels_(channels_of(slice, g.out_c)),
        images_(slice.images),
        band(band_rows(rows_.size(), g.stride_h * (g.in_w + g.kernel_w) * kLanes)),
        strip({g.in_h, g.in_w, g.in_c}, across.reach({0, g.out_w}), down.reach({0, band}).size(),
              scratch) {}

  // Calls visit(image, output rows, channel) with the strip filled for them.
  template <class Arguments, class Visit>
  PYCONV_INLINE void for_each(const Arguments& a, Visit visit) {
    strip.prepare();
    for (Index image = 0; image < images_; ++image) {
      for (Index row = rows_.begin; row < rows_.end; row += band) {
        const Range rows{row, min(row + band, rows_.end)};
        for (Index c = channels_.begin; c < channels_.end; c += kLanes) {
          strip.read(a.x, image, down.reach(rows), c, a.coefficients, a.x_activation);
          visit(image, rows, c);
        }
      }
    }
  }

  const Stencil down, across;

 private:
  Range rows_, channels_;
  Index images_;

 public:
  const Index band;
  Strip strip;
};

// The slice's rows and channels are y's.
PYCONV_ARGUMENTS(Forward, In x, coefficients, kernel, bias; Out y; Geometry geometry;
                 Fused x_activation, activation;);

class DepthwiseForward {
 public:
  DepthwiseForward(const Forward& a, const Slice& slice, Scratch& scratch)
      : a_(a), windows_(a.geometry, slice, scratch) {}

  void run() {
    const Geometry& g = a_.geometry;
    const Tiling tiling(windows_.across, g.out_w);
    const Clip clip(a_.activation);
    Sweep sweep{
        &windows_.strip, windows_.down, windows_.across, nullptr,    g.kernel_w,  g.out_c, 0,
        nullptr,         g.out_w,       zero(),          clip.floor, clip.ceiling};
    windows_.for_each(a_, [&](Index image, Range rows, Index c) {
      sweep.kernel = a_.kernel + c, sweep.bias = load(a_.bias + c), sweep.lanes = g.out_c - c;
      sweep.y = a_.y + image * g.out_h * g.out_w * g.out_c + c;
      tiling(sweep, rows);
      activate_smoothly(a_.activation, sweep.y + rows.begin * g.out_w * g.out_c,
                        rows.size() * g.out_w, g.out_c, min(kLanes, sweep.lanes));
    });
  }

 private:
  Forward a_;
  Windows windows_;
};

// Adds to the kernel's entries the products of some rows of dy with the inputs that they read.
template <int Run, int Stride>
PYCONV_LOOP_BODY void correlate(const Windows& windows, const Strip& dy, Index width,
                                float* dkernel, Index channels, Index lanes) {
  constexpr int kBlock = 5, kWays = Run <= 3 ? 3 : kRegisters == 32 ? 2 : 1;
  const Stencil down = windows.down, across = windows.across;
  const Index step = (Stride ? Stride : across.stride) * kLanes;
  const Range held = windows.strip.rows;
  for (Index i = 0; i < down.taps; ++i) {
    const Index offset = down.offset + i * down.gap;
    const Index first = max(dy.rows.begin, ceil_div(held.begin - offset, down.stride));
    const Index end = min(dy.rows.end, ceil_div(held.end - offset, down.stride));
    for (Index j = 0; j < across.taps && first < end; j += Run) {
      Vec sum[kWays][Run];
      PYCONV_UNROLL for (int k = 0; k < kWays * Run; ++k) sum[k / Run][k % Run] = zero();
      for (Index row = first; row < end; ++row) {
        const float* x =
            windows.strip.at(row * down.stride + offset, across.offset + j * across.gap);
        const float* gradient = dy.at(row, 0);
        const auto add = [&](auto block) {
          constexpr int kColumns = decltype(block)::value;
          Vec value[kColumns];
          PYCONV_UNROLL for (int t = 0; t < kColumns; ++t) value[t] = load(gradient + t * kLanes);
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

// The slice's rows and channels are dy's.
PYCONV_ARGUMENTS(KernelGradient, In x, coefficients, dy; Out dkernel; Geometry geometry;
                 Fused x_activation;);

class DepthwiseKernelGradient {
 public:
  DepthwiseKernelGradient(const KernelGradient& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        slice_(slice),
        windows_(a.geometry, slice, scratch),
        dy_({a.geometry.out_h, a.geometry.out_w, a.geometry.out_c}, {}, windows_.band, scratch) {}

  void run() {
    const Geometry& g = a_.geometry;
    if (slice_.fresh)
      clear_channels(a_.dkernel, g.kernel_h * g.kernel_w, g.out_c, channels_of(slice_, g.out_c));
    decltype(&correlate<1, 0>) add = nullptr;
    with_run(windows_.across, [&](auto run, auto stride) {
      add = correlate<decltype(run)::value, decltype(stride)::value>;
    });
    windows_.for_each(a_, [&](Index image, Range rows, Index c) {
      dy_.read(a_.dy, image, rows, c);
      add(windows_, dy_, g.out_w, a_.dkernel + c, g.out_c, g.out_c - c);
    });
  }

 private:
  KernelGradient a_;
  const Slice& slice_;
  Windows windows_;
  Strip dy_;
};

// The slice's rows and channels are dx's.
PYCONV_ARGUMENTS(InputGradient, In dy, kernel; Out dx; Geometry geometry;);

class DepthwiseInputGradient {
 public:
  DepthwiseInputGradient(const InputGradient& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        g_(a.geometry),
        slice_(slice),
        rows_(rows_of(slice, g_.in_h)),
        band_(band_rows(rows_.size(), (g_.in_w + g_.kernel_w) * kLanes / g_.stride_h + 1)),
        strip_({g_.out_h, g_.out_w, g_.out_c},
               touching({0, g_.in_w}, g_.kernel_w, g_.stride_w, g_.dilation_w, g_.left),
               band_ + g_.kernel_h * g_.dilation_h, scratch),
        phases_{min(g_.stride_h, g_.in_h), min(g_.stride_w, g_.in_w)},
        down_(reinterpret_cast<Stencil*>(
            scratch.indices(phases_[0] * sizeof(Stencil) / sizeof(Index)))),
        across_(reinterpret_cast<Across*>(
            scratch.indices(phases_[1] * sizeof(Across) / sizeof(Index)))) {}

  void run() {
    for (Index phase = 0; phase < phases_[0]; ++phase)
      down_[phase] = Stencil::backward(g_.kernel_h, g_.stride_h, g_.dilation_h, g_.top, phase);
    for (Index phase = 0; phase < phases_[1]; ++phase) {
      const Stencil s = Stencil::backward(g_.kernel_w, g_.stride_w, g_.dilation_w, g_.left, phase);
      across_[phase] = {s, Tiling(s, s.outputs({0, g_.in_w}).end)};
    }
    const Range channels = channels_of(slice_, g_.in_c);
    strip_.prepare();
    for (Index image = 0; image < slice_.images; ++image)
      for (Index row = rows_.begin; row < rows_.end; row += band_)
        for (Index c = channels.begin; c < channels.end; c += kLanes)
          spread(image, {row, min(row + band_, rows_.end)}, c);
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

  void spread(Index image, Range rows, Index c) {
    strip_.read(a_.dy, image, touching(rows, g_.kernel_h, g_.stride_h, g_.dilation_h, g_.top), c);
    float* const dx = a_.dx + image * g_.in_h * g_.in_w * g_.in_c + c;
    Sweep sweep{&strip_,     {}, {},      a_.kernel + c, g_.kernel_w,      g_.in_c,
                g_.in_c - c, dx, g_.in_w, zero(),        splat(-INFINITY), splat(INFINITY)};
    for (Index i = 0; i < phases_[0]; ++i) {
      sweep.down = down_[i];
      const Range outputs = sweep.down.outputs(rows);
      for (Index j = 0; j < phases_[1]; ++j) {
        sweep.across = across_[j].stencil;
        across_[j].tiling(sweep, outputs);
      }
    }
  }

  InputGradient a_;
  Geometry g_;
  const Slice& slice_;
  Range rows_;
  Index band_;
  Strip strip_;
  Index phases_[2];
  Stencil* down_;
  Across* across_;
};

}  // namespace

extern constexpr Kernel depthwise_kernels[] = {
    kernel<Forward, DepthwiseForward>("depthwise_forward"),
    kernel<KernelGradient, DepthwiseKernelGradient>("depthwise_kernel_gradient"),
    kernel<InputGradient, DepthwiseInputGradient>("depthwise_input_gradient"),
    {}};

}  // namespace pyconv::PYCONV_ISA
