// A separable linear map between image sizes: average pooling, upsampling, padding and cropping,
// and with the transposed tables their gradients. The slice's rows are y's.
#include "common.h"

namespace pyconv::PYCONV_ISA {
namespace {

// For each output row or column, `spans` holds its first input and how many follow, and `weights`
// holds `taps` floats.
PYCONV_ARGUMENTS(Arguments, In x, row_weights, column_weights; Table row_spans, column_spans; Out y;
                 Plane input, output; Index row_taps, column_taps;);

class Resample {
 public:
  Resample(const Arguments& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        lines_(lines_of(slice, a.output.height)),
        row_floats_(a.input.width * a.input.channels),
        blend_(scratch.floats(row_floats_)) {}

  void run() const {
    const Index out_floats = a_.output.width * a_.output.channels;
    for (Index line = lines_.begin; line < lines_.end; ++line) {
      const Index image = line / a_.output.height, row = line % a_.output.height;
      const Index first = a_.row_spans[2 * row], count = a_.row_spans[2 * row + 1];
      const float* weights = a_.row_weights + row * a_.row_taps;
      const float* x = a_.x + (image * a_.input.height + first) * row_floats_;
      float* y = a_.y + line * out_floats;
      if (count == 0) {
        clear(y, out_floats);
      } else if (count == 1) {
        blend_columns(x, weights[0], y);
      } else {
        blend_rows(x, weights, count);
        blend_columns(blend_, 1.0f, y);
      }
    }
  }

 private:
  void blend_rows(const float* x, const float* weights, Index count) const {
    float* const blend = blend_;
    const Index floats = row_floats_;
    const Vec first = splat(weights[0]), second = splat(weights[1]);
    for (Index i = 0; i < floats; i += kLanes)
      store(blend + i, fma(load(x + i), first, load(x + floats + i) * second));
    for (Index tap = 2; tap < count; ++tap) {
      const Vec weight = splat(weights[tap]);
      for (Index i = 0; i < floats; i += kLanes)
        store(blend + i, fma(load(x + tap * floats + i), weight, load(blend + i)));
    }
  }

  PYCONV_LOOP_BODY void blend_columns(const float* row, float scale, float* y) const {
    const Arguments a = a_;
    const Index channels = a.input.channels;
    for (Index column = 0; column < a.output.width; ++column, y += channels) {
      const float* x = row + a.column_spans[2 * column] * channels;
      const Index count = a.column_spans[2 * column + 1];
      const float* weights = a.column_weights + column * a.column_taps;
      const Vec first = splat(weights[0] * scale);
      if (count == 1) {
        for (Index c = 0; c < channels; c += kLanes)
          store(y + c, load(x + c) * first, channels - c);
      } else if (count == 2) {
        const Vec second = splat(weights[1] * scale);
        for (Index c = 0; c < channels; c += kLanes)
          store(y + c, fma(load(x + c), first, load(x + channels + c) * second), channels - c);
      } else {
        for (Index c = 0; c < channels; c += kLanes) {
          Vec sum = zero();
          for (Index tap = 0; tap < count; ++tap)
            sum = fma(load(x + tap * channels + c), splat(weights[tap]), sum);
          store(y + c, sum * splat(scale), channels - c);
        }
      }
    }
  }

  Arguments a_;
  Range lines_;
  Index row_floats_;
  float* blend_;
};

}  // namespace

extern constexpr Kernel resample_kernels[] = {kernel<Arguments, Resample>("resample"), {}};

}  // namespace pyconv::PYCONV_ISA
