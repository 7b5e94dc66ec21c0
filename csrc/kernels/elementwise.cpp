// Kernels that work within each pixel: activations, dropout, sums and copies.
// An output may be the same memory as an input.
#include "activation.h"
#include "columns.h"
#include "epilogue.h"
#include "rows.h"

namespace pyconv::PYCONV_ISA {
namespace {

// y[i] = value(i), a vector at a time.
template <class Value>
PYCONV_INLINE void fill(float* y, Range floats, Value value) {
  Index i = floats.begin;
  for (; i + kLanes <= floats.end; i += kLanes) store(y + i, value(i));
  if (i < floats.end) store_part(y + i, value(i), floats.end - i);
}

PYCONV_ARGUMENTS(Forward, In x; Out y; Plane plane; Real parameter;);
PYCONV_ARGUMENTS(Backward, In y, dy; Out dx; Plane plane; Real parameter;);

template <class Function>
PYCONV_LOOP_BODY void forward(const Forward& a, const Slice& slice) {
  fill(a.y, floats_of(slice, a.plane), [x = a.x, parameter = splat(float(a.parameter))](Index i) {
    return Function::forward(load(x + i), parameter);
  });
}

template <class Function>
PYCONV_LOOP_BODY void backward(const Backward& a, const Slice& slice) {
  fill(a.dx, floats_of(slice, a.plane),
       [y = a.y, dy = a.dy, parameter = splat(float(a.parameter))](Index i) {
         return Function::backward(load(y + i), load(dy + i), parameter);
       });
}

// Over the channels.
class SoftmaxForward {
 public:
  SoftmaxForward(const Forward& a, const Slice& slice, Scratch& scratch)
      : a_(a), rows_(pixels_of(slice, a.plane)), values_(scratch, a.plane.channels) {}

  void run() const {
    const Index width = a_.plane.channels;
    for (Index row = rows_.begin; row < rows_.end; row += kLanes) {
      const Index count = min(kLanes, rows_.end - row);
      values_.read(a_.x + row * width, count);
      const Vec scale = splat(1.0f) / values_.exponentiate(values_.peak().value);
      for (Index c = 0; c < width; ++c) values_.set(c, values_[c] * scale);
      values_.write(a_.y + row * width, count);
    }
  }

 private:
  Forward a_;
  Range rows_;
  TransposedRows values_;
};

class SoftmaxBackward {
 public:
  SoftmaxBackward(const Backward& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        rows_(pixels_of(slice, a.plane)),
        y_(scratch, a.plane.channels),
        dy_(scratch, a.plane.channels) {}

  void run() const {
    const Index width = a_.plane.channels;
    for (Index row = rows_.begin; row < rows_.end; row += kLanes) {
      const Index count = min(kLanes, rows_.end - row);
      y_.read(a_.y + row * width, count);
      dy_.read(a_.dy + row * width, count);
      Vec mean = zero();
      for (Index c = 0; c < width; ++c) mean = fma(y_[c], dy_[c], mean);
      for (Index c = 0; c < width; ++c) dy_.set(c, y_[c] * (dy_[c] - mean));
      dy_.write(a_.dx + row * width, count);
    }
  }

 private:
  Backward a_;
  Range rows_;
  TransposedRows y_, dy_;
};

PYCONV_ARGUMENTS(Add, In x, other; Out y; Plane plane; Index relu;);

void add(const Add& a, const Slice& slice) {
  fill(a.y, floats_of(slice, a.plane),
       [x = a.x, other = a.other, floor = relu_floor(a.relu)](Index i) {
         return max(floor, load(x + i) + load(other + i));
       });
}

// The mask is a hash of the seed, the step, the layer's `salt` and the element's place in the
// batch. So the backward pass is the same call, and nothing is stored. A null x is all ones.
PYCONV_ARGUMENTS(Dropout, In x; Out y; Plane plane; Index salt; Real rate;);

// The finaliser of SplitMix64.
std::uint64_t mix(std::uint64_t state, std::uint64_t value) {
  state += (value + 1) * 0x9e3779b97f4a7c15;
  state = (state ^ state >> 30) * 0xbf58476d1ce4e5b9;
  state = (state ^ state >> 27) * 0x94d049bb133111eb;
  return state ^ state >> 31;
}

void dropout(const Dropout& a, const Slice& slice) {
  const Index row = a.plane.width * a.plane.channels;
  const Range rows = rows_of(slice, a.plane.height);
  const std::uint64_t key = mix(mix(slice.controls->seed, slice.controls->step), a.salt);
  const std::uint32_t threshold = std::uint32_t(a.rate * 4294967296.0);
  const Vec scale = splat(float(1 / (1 - a.rate)));
  for (Index image = 0; image < slice.images; ++image) {
    const std::uint64_t image_key =
        mix(key, slice.controls->first_sample + slice.first_image + image);
    const std::uint32_t first_key = std::uint32_t(image_key),
                        second_key = std::uint32_t(image_key >> 32);
    const float* x = a.x ? a.x + image * a.plane.height * row : nullptr;
    float* y = a.y + image * a.plane.height * row;
    constexpr Index kBlock = 256;
    for (Index first = rows.begin * row; first < rows.end * row; first += kBlock) {
      const Index count = min(kBlock, rows.end * row - first);
      float kept[kBlock];
      for (std::uint32_t i = 0; i < std::uint32_t(round_up(count, kLanes)); ++i) {
        std::uint32_t hash = (std::uint32_t(first) + i + first_key) * 0x9e3779b1;
        hash = ((hash ^ hash >> 16) + second_key) * 0x85ebca6b;
        hash = (hash ^ hash >> 13) * 0xc2b2ae35;
        kept[i] = float(std::int32_t((hash ^ hash >> 16) >= threshold));
      }
      fill(y + first, {0, count}, [&](Index i) {
        return select(greater(load(kept + i), zero()), a.x ? load(x + first + i) * scale : scale,
                      zero());
      });
    }
  }
}

// Copies `plane.channels` channels between tensors that have more: concatenation and its gradient.
PYCONV_ARGUMENTS(CopyChannels, In x; Out y; Plane plane;
                 Index x_channels, x_first, y_channels, y_first;);

void copy_channels(const CopyChannels& arguments, const Slice& slice) {
  const CopyChannels a = arguments;
  const Range pixels = pixels_of(slice, a.plane);
  for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel)
    copy(a.x + pixel * a.x_channels + a.x_first, a.y + pixel * a.y_channels + a.y_first,
         a.plane.channels);
}

PYCONV_ARGUMENTS(AddBias, In x, bias; Out y; Plane plane; Index relu;);

PYCONV_LOOP_BODY void add_bias(const AddBias& arguments, const Slice& slice) {
  const AddBias a = arguments;
  const Index channels = a.plane.channels;
  for_columns(pixels_of(slice, a.plane), channels, [&](Range pixels, Index c) {
    const Vec bias = load(a.bias + c), floor = relu_floor(a.relu);
    for (Index at = pixels.begin * channels + c; at < pixels.end * channels; at += channels)
      store(a.y + at, max(floor, load(a.x + at) + bias), channels - c);
  });
}

// The sum of each channel of dy, as a partial sum: a bias's gradient.
PYCONV_ARGUMENTS(BiasGradient, In dy; Out dbias; Plane plane;);

PYCONV_LOOP_BODY void bias_gradient(const BiasGradient& a, const Slice& slice) {
  const Index channels = a.plane.channels;
  if (slice.fresh) clear(a.dbias, channels);
  for_columns(pixels_of(slice, a.plane), channels, [&](Range pixels, Index c) {
    Vec sums[1];
    sum_over(pixels, sums, [&](Vec(&sum)[1], Index pixel) {
      sum[0] = sum[0] + load(a.dy + pixel * channels + c);
    });
    add_to(a.dbias + c, sums[0], channels - c);
  });
}

template <class Activation>
PYCONV_LOOP_BODY void activate_all(const Activation activation, const float* x, float* y,
                                   Index pixels, Index stride, Index count) {
  for (Index at = 0; at < pixels * stride; at += stride)
    fill(y, {at, at + count}, [=](Index i) { return activation(load(x + i)); });
}

PYCONV_ARGUMENTS(Activate, In x; Out y; Plane plane; Fused activation;);

void activate(const Activate& a, const Slice& slice) {
  const Range all = floats_of(slice, a.plane);
  with_activation(a.activation, [&](auto function) {
    activate_all(function, a.x + all.begin, a.y + all.begin, 1, all.size(), all.size());
  });
}

}  // namespace

void activate_smoothly(const Fused& activation, float* y, Index pixels, Index stride, Index count) {
  if (!activation.function) return;
  with_activation(activation,
                  [&](auto function) { activate_all(function, y, y, pixels, stride, count); });
}

#define PYCONV_BOTH_PASSES(Function, name)             \
  kernel<Forward, forward<Function>>(name "_forward"), \
      kernel<Backward, backward<Function>>(name "_backward")

extern constexpr Kernel elementwise_kernels[] = {
    PYCONV_BOTH_PASSES(Relu, "relu"),
    PYCONV_BOTH_PASSES(LeakyRelu, "leaky_relu"),
    PYCONV_BOTH_PASSES(Elu, "elu"),
    PYCONV_BOTH_PASSES(Sigmoid, "sigmoid"),
    PYCONV_BOTH_PASSES(Tanh, "tanh"),
    PYCONV_BOTH_PASSES(HardSigmoid, "hard_sigmoid"),
    PYCONV_BOTH_PASSES(HardSilu, "hard_silu"),
    PYCONV_BOTH_PASSES(Silu, "silu"),
    PYCONV_BOTH_PASSES(Gelu, "gelu"),
    kernel<Forward, SoftmaxForward>("softmax_forward"),
    kernel<Backward, SoftmaxBackward>("softmax_backward"),
    kernel<Activate, activate>("activate"),
    kernel<Add, add>("add"),
    kernel<Dropout, dropout>("dropout"),
    kernel<CopyChannels, copy_channels>("copy_channels"),
    kernel<AddBias, add_bias>("add_bias"),
    kernel<BiasGradient, bias_gradient>("bias_gradient"),
    {}};

}  // namespace pyconv::PYCONV_ISA
