// The steps that ride on the end of another kernel: ReLU and 2×2 max pooling.
#pragma once

#include "common.h"

namespace pyconv::PYCONV_ISA {

// max(relu_floor(relu), x) is the ReLU of x, or x itself.
PYCONV_INLINE Vec relu_floor(Index relu) { return splat(relu ? 0.0f : -INFINITY); }

struct Pooled {
  Vec value;
  Vec winner;  // 0 to 3, in reading order; the first of equals
};

PYCONV_INLINE Pooled max_of_four(Vec a, Vec b, Vec c, Vec d) {
  const Vec upper = max(a, b), lower = max(c, d);
  const Vec upper_winner = select(greater(b, a), splat_bits(1), splat_bits(0));
  const Vec lower_winner = select(greater(d, c), splat_bits(3), splat_bits(2));
  return {select(either(any_nan(a, b), any_nan(c, d)), splat(NAN), max(upper, lower)),
          select(greater(lower, upper), lower_winner, upper_winner)};
}

// The gradient that reaches one place of a pool's window.
PYCONV_INLINE Vec if_won(Vec winner, Index place, Vec dy) {
  return select(same_bits(winner, splat_bits(int(place))), dy, zero());
}

}  // namespace pyconv::PYCONV_ISA
