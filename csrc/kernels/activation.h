// The activation functions of one value. `parameter` is a leaky ReLU's slope or a plain one's
// ceiling. `backward` takes the output, or the input where the planner's table says `needs_input`.
#pragma once

#include "exponential.h"

namespace pyconv::PYCONV_ISA {

PYCONV_INLINE Vec one() { return splat(1.0f); }
PYCONV_INLINE Vec clip(Vec x, Vec floor, Vec ceiling) { return min(ceiling, max(floor, x)); }

// `value` where x lies strictly between the bounds, and zero elsewhere.
PYCONV_INLINE Vec if_between(Vec x, Vec floor, Vec ceiling, Vec value) {
  return select(greater(x, floor), select(greater(ceiling, x), value, zero()), zero());
}

struct Relu {
  static Vec forward(Vec x, Vec top) { return clip(x, zero(), top); }
  static Vec backward(Vec y, Vec dy, Vec top) { return if_between(y, zero(), top, dy); }
};
struct LeakyRelu {
  static Vec forward(Vec x, Vec slope) { return select(greater(x, zero()), x, x * slope); }
  static Vec backward(Vec y, Vec dy, Vec slope) {
    return select(greater(y, zero()), dy, dy * slope);
  }
};
struct Elu {
  static Vec forward(Vec x, Vec) {
    const Exponential e(x);
    return select(greater(x, zero()), x, fma(e.scale, e.rest, e.scale - one()));
  }
  static Vec backward(Vec y, Vec dy, Vec) { return select(greater(y, zero()), dy, fma(dy, y, dy)); }
};
struct Sigmoid {
  static Vec forward(Vec x, Vec) { return sigmoid(x); }
  static Vec backward(Vec y, Vec dy, Vec) { return dy * y * (one() - y); }
};
struct Tanh {
  static Vec forward(Vec x, Vec) { return tanh(x); }
  static Vec backward(Vec y, Vec dy, Vec) { return dy * (one() - y * y); }
};
struct HardSigmoid {
  static Vec forward(Vec x, Vec) {
    return clip(fma(x, splat(1.0f / 6), splat(0.5f)), zero(), one());
  }
  static Vec backward(Vec y, Vec dy, Vec) {
    return if_between(y, zero(), one(), dy * splat(1.0f / 6));
  }
};
struct HardSilu {
  static Vec forward(Vec x, Vec) { return x * HardSigmoid::forward(x, x); }
  static Vec backward(Vec x, Vec dy, Vec) {
    const Vec rising =
        select(greater(x, splat(-3.0f)), fma(x, splat(1.0f / 3), splat(0.5f)), zero());
    return dy * select(greater(splat(3.0f), x), rising, one());
  }
};
struct Silu {
  static Vec forward(Vec x, Vec) { return x / (one() + quick_exp_of_minus(x)); }
  static Vec backward(Vec x, Vec dy, Vec) {
    const Vec gate = one() / (one() + quick_exp_of_minus(x)), y = x * gate;
    return dy * fma(gate, one() - y, y);
  }
};
// x times the normal distribution's Φ(x), by formula 26.2.17 of Abramowitz and Stegun.
struct Gelu {
  Vec cumulative, density;

  PYCONV_INLINE explicit Gelu(Vec x) {
    const Vec t = one() / fma(max(zero() - x, x), splat(0.2316419f), one());
    Vec series = fma(t, splat(1.330274429f), splat(-1.821255978f));
    series = fma(fma(series, t, splat(1.781477937f)), t, splat(-0.356563782f));
    series = fma(series, t, splat(0.319381530f)) * t;
    density = quick_exp_of_minus(fma(x * splat(0.5f), x, splat(0.918938533f)));  // ln √2π
    const Vec tail = density * series;
    cumulative = select(greater(x, zero()), one() - tail, tail);
  }
  static Vec forward(Vec x, Vec) { return x * Gelu(x).cumulative; }
  static Vec backward(Vec x, Vec dy, Vec) {
    const Gelu at(x);
    return dy * fma(x, at.density, at.cumulative);
  }
};

// An activation that rides on another kernel: `function` is an index into `with_activation`'s
// list. Number 0 clips to the bounds, which covers no activation and the ReLU.
// The others have infinite bounds.
struct Fused {
  Index function;
  Real floor, ceiling;
};

struct Clip {
  Vec floor, ceiling;
  explicit Clip(const Fused& a) : floor(splat(float(a.floor))), ceiling(splat(float(a.ceiling))) {}
  PYCONV_INLINE Vec operator()(Vec x) const { return clip(x, floor, ceiling); }
  PYCONV_INLINE Vec backward(Vec x, Vec dy) const { return if_between(x, floor, ceiling, dy); }
};

template <class Function>
struct Smooth {
  explicit Smooth(const Fused&) {}
  PYCONV_INLINE Vec operator()(Vec x) const { return Function::forward(x, x); }
  PYCONV_INLINE Vec backward(Vec x, Vec dy) const { return Function::backward(x, dy, x); }
};

template <class Use>
PYCONV_INLINE void with_activation(const Fused& a, Use use) {
  switch (a.function) {
    case 0:
      return use(Clip(a));
    case 1:
      return use(Smooth<HardSilu>(a));
    case 2:
      return use(Smooth<Silu>(a));
    default:
      return use(Smooth<Gelu>(a));
  }
}

// For results that were clipped as they were stored: applies any other function, in place, to
// `count` channels of some pixels that lie `stride` apart.
void activate_smoothly(const Fused& activation, float* y, Index pixels, Index stride, Index count);

}  // namespace pyconv::PYCONV_ISA
