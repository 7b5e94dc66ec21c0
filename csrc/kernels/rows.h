// Work across the channels of each pixel, such as a softmax. A few pixels at a time are turned on
// their side, one in each lane, so that two channels are as efficient as a thousand.
#pragma once

#include "exponential.h"
#include "product.h"

namespace pyconv::PYCONV_ISA {

// Up to kLanes rows of `width` floats, as one vector for each channel.
class TransposedRows {
 public:
  TransposedRows(Scratch& scratch, Index width)
      : width_(width), data_(scratch.floats(width * kLanes)) {}

  PYCONV_INLINE Vec operator[](Index c) const { return load(data_ + c * kLanes); }
  PYCONV_INLINE void set(Index c, Vec value) const { store(data_ + c * kLanes, value); }

  void read(const float* rows, Index count) const {
    if (width_ == 1) return set(0, load(rows));
    transpose(rows, width_, count, width_, data_, kLanes);
  }

  void write(float* rows, Index count) const {
    if (width_ == 1) return store(rows, (*this)[0], count);
    transpose(data_, kLanes, width_, count, rows, width_);
  }

  struct Peak {
    Vec value, channel;  // the first of equals
  };

  Peak peak() const {
    Peak best{(*this)[0], zero()};
    for (Index c = 1; c < width_; ++c) {
      best.channel = select(greater((*this)[c], best.value), splat(float(c)), best.channel);
      best.value = max((*this)[c], best.value);
    }
    return best;
  }

  // Replaces each value with e^(value - peak), and returns their sum.
  Vec exponentiate(Vec peak) const {
    Vec sum = zero();
    for (Index c = 0; c < width_; ++c) {
      const Vec power = exp((*this)[c] - peak);
      set(c, power);
      sum = sum + power;
    }
    return sum;
  }

 private:
  Index width_;
  float* data_;
};

}  // namespace pyconv::PYCONV_ISA
