// Walking a tensor one vector of channels at a time, for work with per-channel constants or sums.
#pragma once

#include "common.h"

namespace pyconv::PYCONV_ISA {

// One vector of channels of a block of pixels.
struct Column : Range {
  Index ahead;

  // No prefetcher sees a stream in a walk by columns. So each visit of a pixel fetches a little of
  // the next block of a tensor, in the order of memory.
  PYCONV_INLINE void fetch(const float* tensor, Index pixel) const {
    prefetch(tensor + ahead + pixel * kLanes);
  }
};

// Calls visit(column, channel) for blocks of pixels small enough to stay in the first-level cache
// while their channels are visited in turn. Sums over a block are also short enough for floats.
template <class Visit>
PYCONV_INLINE void for_columns(Range pixels, Index channels, Visit visit) {
  const Index block = clamp(4096 / channels, 16, 256);
  for (Index first = pixels.begin; first < pixels.end; first += block) {
    const Index end = min(first + block, pixels.end);
    for (Index c = 0; c < channels; c += kLanes)
      visit(Column{{first, end}, end * channels + c * (end - first) - first * kLanes}, c);
  }
}

// Calls add(sums, pixel) for each pixel, on four sets of sums in turn, to hide the adder's latency.
template <int Count, class Add>
PYCONV_INLINE void sum_over(Range pixels, Vec (&sums)[Count], Add add) {
  Vec ways[4][Count];
  PYCONV_UNROLL for (int way = 0; way < 4; ++way) {
    PYCONV_UNROLL for (int k = 0; k < Count; ++k) ways[way][k] = zero();
  }
  Index pixel = pixels.begin;
  for (; pixel + 4 <= pixels.end; pixel += 4) {
    PYCONV_UNROLL for (int way = 0; way < 4; ++way) add(ways[way], pixel + way);
  }
  for (; pixel < pixels.end; ++pixel) add(ways[0], pixel);
  PYCONV_UNROLL for (int k = 0; k < Count; ++k) sums[k] =
      (ways[0][k] + ways[1][k]) + (ways[2][k] + ways[3][k]);
}

PYCONV_INLINE void add_to(float* sums, Vec value, Index count) {
  store(sums, load(sums) + value, count);
}

// The first `count` lanes, and zeros in the others.
PYCONV_INLINE Vec first_lanes(Vec value, Index count) {
  static constexpr float kPlaces[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return select(greater(splat(float(count)), load(kPlaces)), value, zero());
}

// The sum of the lanes, in each of them.
PYCONV_INLINE Vec sum_of_lanes(Vec value) {
  PYCONV_UNROLL for (int round = 1; round < kLanes; round *= 2) {
    Vec low, high;
    zip(value, value, low, high);
    value = low + high;
  }
  return value;
}

// Σ value(c) over the vectors of some channels, in each lane.
template <class Value>
PYCONV_INLINE Vec sum_of_channels(Index channels, Value value) {
  Vec sum = zero();
  Index c = 0;
  for (; c + kLanes <= channels; c += kLanes) sum = sum + value(c);
  return sum_of_lanes(c < channels ? sum + first_lanes(value(c), channels - c) : sum);
}

}  // namespace pyconv::PYCONV_ISA
