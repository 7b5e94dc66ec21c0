// The exponential and what is built on it. A NaN stays a NaN.
#pragma once

#include "common.h"

namespace pyconv::PYCONV_ISA {

// e^x = scale * (1 + rest), with x clamped so that the result is a normal float.
struct Exponential {
  Vec scale, rest;

  PYCONV_INLINE explicit Exponential(Vec x) {
    x = min(splat(88.0f), max(splat(-87.0f), x));
    // Adding 1.5 * 2^23 rounds to an integer, and leaves it, with the exponent's bias, in the low
    // bits.
    const Vec shifter = splat(12582912.0f + 127.0f);
    const Vec shifted = fma(x, splat(1.44269504f), shifter), n = shifted - shifter;
    const Vec r = fma(n, splat(2.12194440e-4f), fma(n, splat(-0.693359375f), x));  // x - n ln 2
    Vec series = fma(r, splat(1.0f / 5040), splat(1.0f / 720));
    series = fma(fma(series, r, splat(1.0f / 120)), r, splat(1.0f / 24));
    series = fma(fma(series, r, splat(1.0f / 6)), r, splat(0.5f));
    rest = fma(series, r * r, r);
    scale = low_bits_as_exponent(shifted);
  }
};

PYCONV_INLINE Vec exp(Vec x) {
  const Exponential e(x);
  return fma(e.scale, e.rest, e.scale);
}

PYCONV_INLINE Vec sigmoid(Vec x) { return splat(1.0f) / (splat(1.0f) + exp(zero() - x)); }

// Through e^2x - 1, which keeps its precision near zero.
PYCONV_INLINE Vec tanh(Vec x) {
  const Exponential e(min(splat(40.0f), x + x));
  const Vec less_one = fma(e.scale, e.rest, e.scale - splat(1.0f));
  return less_one / (less_one + splat(2.0f));
}

// Folds `count` floats with an associative operation, given for vectors and for floats.
template <class Operation>
PYCONV_INLINE float fold(const float* x, Index count, Operation operation) {
  float result = x[0];
  Index i = 1;
  if (count >= 2 * kLanes) {
    Vec partial = load(x);
    for (i = kLanes; i + kLanes <= count; i += kLanes) partial = operation(partial, load(x + i));
    float lanes[kLanes];
    store(lanes, partial);
    result = lanes[0];
    for (int lane = 1; lane < kLanes; ++lane) result = operation(result, lanes[lane]);
  }
  for (; i < count; ++i) result = operation(result, x[i]);
  return result;
}

struct Larger {
  PYCONV_INLINE Vec operator()(Vec a, Vec b) const { return max(a, b); }
  PYCONV_INLINE float operator()(float a, float b) const { return a > b ? a : b; }
};

PYCONV_INLINE float largest(const float* x, Index count) { return fold(x, count, Larger{}); }

PYCONV_INLINE float total(const float* x, Index count) {
  return fold(x, count, [](auto a, auto b) { return a + b; });
}

// y = e^(x - the largest of its row), for rows of `width` floats.
inline void shifted_exponentials(const float* x, Index rows, Index width, float* y) {
  for (Index row = 0; row < rows * width; row += width) {
    const Vec peak = splat(largest(x + row, width));
    for (Index c = 0; c < width; c += kLanes)
      store(y + row + c, load(x + row + c) - peak, width - c);
  }
  for (Index i = 0; i < rows * width; i += kLanes) store(y + i, exp(load(y + i)), rows * width - i);
}

}  // namespace pyconv::PYCONV_ISA
