// Depthwise convolution: each channel has a kernel of its own, in (kernel_h, kernel_w, channels).
// The slice's rows and channels are y's.
#include "product.h"
#include "stencil.h"

namespace pyconv::PYCONV_ISA {
namespace {

// What both kernels do with a strip, once it is filled.
class Filter {
 public:
  template <class Arguments>
  Filter(const Arguments& a, const Slice& slice, Index strip_floats)
      : g(a.geometry),
        rows(rows_of(slice, g.out_h)),
        channels(channels_of(slice, g.out_c)),
        band(band_rows(rows.size(), g.stride_h * (g.in_w + g.kernel_w), strip_floats)),
        down(rows_stencil(g)),
        across_(columns_stencil(g)),
        tiling_(across_, g.out_w),
        kernel_(a.kernel),
        bias_(a.bias),
        y_(a.y),
        activation_(a.activation) {}

  Index strip_rows() const { return min(g.in_h, down.reach({0, band}).size()); }

  Strip new_strip(Scratch& scratch) const {
    return {{g.in_h, g.in_w, g.in_c}, across_.reach({0, g.out_w}), strip_rows(), scratch};
  }

  void operator()(const Strip& x, Index image, Range outputs, Index c) const {
    const Index pitch = g.out_w * g.out_c, lanes = g.out_c - c;
    float* const y = y_ + image * g.out_h * pitch + c;
    const Clip clip(activation_);
    const Stream stream = Stream::after(y_, {g.out_h, g.out_w, g.out_c}, image, outputs, c);
    tiling_({&x, down, across_, kernel_ + c, g.kernel_w, g.out_c, lanes, y, 0, pitch, g.out_c,
             load(bias_ + c), clip.floor, clip.ceiling, stream},
            outputs);
    activate_smoothly(activation_, y + outputs.begin * pitch, outputs.size() * g.out_w, g.out_c,
                      min(kLanes, lanes));
  }

  const Geometry g;
  const Range rows, channels;
  const Index band;
  const Stencil down;

 private:
  Stencil across_;
  Tiling tiling_;
  const float *kernel_, *bias_;
  float* y_;
  Fused activation_;
};

// With `coefficients`, x is first scaled and then gets `x_activation`.
PYCONV_ARGUMENTS(Forward, In x, coefficients, kernel, bias; Out y; Geometry geometry;
                 Fused x_activation, activation;);

class DepthwiseForward {
 public:
  DepthwiseForward(const Forward& a, const Slice& slice, Scratch& scratch)
      : a_(a), slice_(slice), filter_(a, slice, kStripFloats), x_(filter_.new_strip(scratch)) {}

  void run() {
    x_.prepare();
    for_bands(slice_, filter_.rows, filter_.band, [&](Index image, Range rows) {
      x_.hold(filter_.down.reach(rows));
      for (Index c = filter_.channels.begin; c < filter_.channels.end; c += kLanes) {
        x_.read(a_.x, image, c, a_.coefficients, a_.x_activation);
        filter_(x_, image, rows, c);
      }
    });
  }

 private:
  Forward a_;
  const Slice& slice_;
  Filter filter_;
  Strip x_;
};

// Here x has only `narrow` channels. A 1×1 convolution widens it straight onto the strips, as
// conv_forward would with `packed`, `x_bias` and `x_activation`, so the wide tensor never exists.
PYCONV_ARGUMENTS(Widening, In x, packed, x_bias, kernel, bias; Out y; Geometry geometry;
                 Index narrow, strip_floats; Fused x_activation, activation;);

// Puts each vector of a panel on its own strip.
struct OntoStrips {
  static constexpr bool kIsFar = false;
  static constexpr int kRowMultiple = 1;
  float* first;
  Index to_second;
  const Index* cells;
  const float* bias;
  float floor, ceiling;

  PYCONV_INLINE float* row_at(Index row) const { return first + cells[row]; }

  template <int Rows, int Vectors>
  PYCONV_INLINE void operator()(Index row, Vec (&sum)[Rows][Vectors], Index) const {
    PYCONV_UNROLL for (int r = 0; r < Rows; ++r) {
      float* const cell = row_at(row + r);
      PYCONV_UNROLL for (int v = 0; v < Vectors; ++v)
          store(cell + v * to_second,
                clip(sum[r][v] + load(bias + v * kLanes), splat(floor), splat(ceiling)));
    }
  }
};

class WideningDepthwise {
 public:
  WideningDepthwise(const Widening& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        slice_(slice),
        filter_(a, slice, a.strip_floats),
        strips_{filter_.new_strip(scratch), filter_.new_strip(scratch)},
        most_pixels_(filter_.strip_rows() * a.geometry.in_w),
        pixels_(scratch.indices(most_pixels_)),
        cells_(scratch.indices(most_pixels_)) {}

  void run() {
    const Index width = a_.geometry.in_w;
    for (Index row = 0, pixel = 0; pixel < most_pixels_; ++row)
      for (Index column = 0; column < width; ++column, ++pixel)
        pixels_[pixel] = pixel * a_.narrow,
        cells_[pixel] = row * strips_[0].pitch + column * kLanes;
    for (const Strip& strip : strips_) strip.prepare();
    for_bands(slice_, filter_.rows, filter_.band, [&](Index image, Range rows) {
      for (Strip& strip : strips_) strip.hold(filter_.down.reach(rows));
      const Index end = filter_.channels.end;
      for (Index c = filter_.channels.begin; c < end; c += kPanel) {
        widen(image, c);
        for (Index v = 0; v < 2 && c + v * kLanes < end; ++v) {
          strips_[v].activate(a_.x_activation);
          filter_(strips_[v], image, rows, c + v * kLanes);
        }
      }
    });
  }

 private:
  void widen(Index image, Index c) const {
    static constexpr Index kOneRun = 0;
    const Geometry& g = a_.geometry;
    const Range rows = strips_[0].rows;
    if (rows.size() <= 0) return;
    const Index columns = g.in_c - c;
    const Right right{a_.packed + c * a_.narrow, panel_width(columns)};
    const float* const next = right.data + right.stride * a_.narrow;
    const Patches left{a_.x + (image * g.in_h + rows.begin) * g.in_w * a_.narrow,
                       pixels_,
                       &kOneRun,
                       1,
                       a_.narrow,
                       1,
                       &slice_.ahead,
                       {next, next + (columns > kPanel) * kPanel * a_.narrow}};
    float* const first = strips_[0].at(rows.begin, 0);
    const OntoStrips output{
        first,         strips_[1].at(rows.begin, 0) - first, cells_,
        a_.x_bias + c, float(a_.x_activation.floor),         float(a_.x_activation.ceiling)};
    Product<Patches, OntoStrips>(rows.size() * g.in_w, columns)(left, right, output);
  }

  Widening a_;
  const Slice& slice_;
  Filter filter_;
  Strip strips_[2];
  Index most_pixels_;
  Index *pixels_, *cells_;
};

}  // namespace

extern constexpr Kernel depthwise_forward_kernels[] = {
    kernel<Forward, DepthwiseForward>("depthwise_forward"),
    kernel<Widening, WideningDepthwise>("widening_depthwise"),
    {}};

}  // namespace pyconv::PYCONV_ISA
