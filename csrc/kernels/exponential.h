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

// e^-x as a power of two, in two thirds of the operations. Its error is about 1e-7 × (2 + |x|).
PYCONV_INLINE Vec quick_exp_of_minus(Vec x) {
  const Vec power = min(splat(126.0f), max(splat(-126.0f), x * splat(-1.44269504f)));
  const Vec shifter = splat(12582912.0f + 127.0f), shifted = power + shifter;
  const Vec r = power - (shifted - shifter);
  Vec series = fma(fma(r, splat(0.00132186725f), splat(0.00967169794f)), r, splat(0.0555089295f));
  series = fma(fma(fma(series, r, splat(0.24022238f)), r, splat(0.693146856f)), r, splat(1.0f));
  return series * low_bits_as_exponent(shifted);
}

PYCONV_INLINE Vec sigmoid(Vec x) { return splat(1.0f) / (splat(1.0f) + exp(zero() - x)); }

// Through e^2x - 1, which keeps its precision near zero.
PYCONV_INLINE Vec tanh(Vec x) {
  const Exponential e(min(splat(40.0f), x + x));
  const Vec less_one = fma(e.scale, e.rest, e.scale - splat(1.0f));
  return less_one / (less_one + splat(2.0f));
}

// log(1 + x) for x from 0 to 1, as 2 atanh(x / (2 + x)).
PYCONV_INLINE Vec log_one_plus(Vec x) {
  const Vec z = x / (splat(2.0f) + x), square = z * z;
  Vec series = splat(2.0f / 15);
  PYCONV_UNROLL for (int k = 13; k > 0; k -= 2) series =
      fma(series, square, splat(2.0f / float(k)));
  return series * z;
}

}  // namespace pyconv::PYCONV_ISA
