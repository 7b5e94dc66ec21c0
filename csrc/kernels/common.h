// What every kernel file shares: argument types, slices, scratch memory and registration.
//
// Files in this folder are compiled once per instruction set. They use no template or inline
// function of the standard library, because the linker keeps only one copy of each.
#pragma once

#include <math.h>

#include "../simd.h"

// Declares a kernel's arguments. The planner reads the declarations, so every field has one of
// the types below.
#define PYCONV_ARGUMENTS(Name, ...)                      \
  struct Name {                                          \
    __VA_ARGS__                                          \
    static constexpr const char* kFields = #__VA_ARGS__; \
  }

namespace pyconv::PYCONV_ISA {

using In = const float*;
using Out = float*;
using InOut = float*;
using Flag = float*;             // only ever set to 1, so tasks that run together may share one
using Counters = std::int64_t*;  // read and written
using Table = const std::int32_t*;
using Real = double;

// One image of a channels-last tensor.
struct Plane {
  Index height, width, channels;
};

// A sliding window. `top` and `left` are the padding before the first row and column. The
// channels fall into `groups`, and each group's outputs read only its own inputs.
struct Geometry {
  Index in_h, in_w, in_c, out_h, out_w, out_c;
  Index kernel_h, kernel_w, stride_h, stride_w, dilation_h, dilation_w, top, left, groups;
  // A division would show in the time of a small layer.
  Index group_inputs() const { return groups > 1 ? in_c / groups : in_c; }
  Index group_outputs() const { return groups > 1 ? out_c / groups : out_c; }
};

constexpr Index min(Index a, Index b) { return a < b ? a : b; }
constexpr Index max(Index a, Index b) { return a > b ? a : b; }
constexpr Index clamp(Index x, Index low, Index high) { return min(max(x, low), high); }
constexpr Index ceil_div(Index a, Index b) { return a > 0 ? (a + b - 1) / b : a / b; }
constexpr Index round_up(Index a, Index b) { return ceil_div(a, b) * b; }
constexpr Index kLineFloats = 16;

// The size that cuts `count` into the fewest blocks of at most `most`, as evenly as can be.
constexpr Index even_blocks(Index count, Index most) {
  return count > 0 ? ceil_div(count, ceil_div(count, most)) : 1;
}

PYCONV_INLINE Vec zero() { return splat(0.0f); }

inline void clear(float* y, Index count) { memset(y, 0, count * sizeof(float)); }

// For short runs, where a call to memcpy would cost more than the copy.
PYCONV_INLINE void copy(const float* x, float* y, Index count) {
  for (Index i = 0; i < count; i += kLanes) store(y + i, load(x + i), count - i);
}

struct Range {
  Index begin, end;
  Index size() const { return end - begin; }
  bool holds(Index i) const { return begin <= i && i < end; }
};

inline void clear_channels(float* y, Index pixels, Index stride, Range channels) {
  if (channels.size() == stride) return clear(y, pixels * stride);
  for (Index p = 0; p < pixels; ++p) clear(y + p * stride + channels.begin, channels.size());
}

inline Range rows_of(const Slice& slice, Index height) {
  return {min(slice.row_begin, height), min(slice.row_end, height)};
}

inline Range channels_of(const Slice& slice, Index channels) {
  return {min(slice.channel_begin, channels), min(slice.channel_end, channels)};
}

// A slice's rows, numbered through its images. They are contiguous: a band has only one image.
inline Range lines_of(const Slice& slice, Index height) {
  const Range rows = rows_of(slice, height);
  return {rows.begin, (slice.images - 1) * height + rows.end};
}

inline Range pixels_of(const Slice& slice, const Plane& plane) {
  const Range lines = lines_of(slice, plane.height);
  return {lines.begin * plane.width, lines.end * plane.width};
}

inline Range floats_of(const Slice& slice, const Plane& plane) {
  const Range pixels = pixels_of(slice, plane);
  return {pixels.begin * plane.channels, pixels.end * plane.channels};
}

// Takes up to that many floats from the front of the lookahead. Returns their start, or null.
PYCONV_INLINE const float* take(Lookahead& ahead, Index floats) {
  while (ahead.first < ahead.last && ahead.first->begin >= ahead.first->end) ++ahead.first;
  if (ahead.first >= ahead.last) return nullptr;
  const float* const begin = ahead.first->begin;
  ahead.first->begin += min(floats, ahead.first->end - begin);
  return begin;
}

// Fetches as much of the lookahead as memory can deliver during that many vector multiplications.
PYCONV_INLINE void fetch_ahead(Lookahead& ahead, Index multiplications) {
  constexpr Index kMultiplicationsPerLine = 32;
  Index lines = multiplications / kMultiplicationsPerLine;
  for (; lines > 0 && ahead.first < ahead.last; ++ahead.first) {
    const float *at = ahead.first->begin, *const end = ahead.first->end;
    for (; lines > 0 && at < end; --lines, at += kLineFloats) prefetch(at);
    ahead.first->begin = at;
    if (at < end) return;
  }
}

// Hands out aligned pieces of a slice's scratch memory. Without memory it only adds up their
// sizes, so the code that lays the pieces out also tells the runner how much to provide.
class Scratch {
 public:
  explicit Scratch(float* memory) : memory_(memory) {}
  float* floats(Index count) {
    float* piece = memory_ ? memory_ + used_ : nullptr;
    used_ += round_up(count, kLineFloats) + kLineFloats;
    return piece;
  }
  Index* indices(Index count) { return reinterpret_cast<Index*>(floats(2 * count)); }
  Index used() const { return used_; }

 private:
  float* memory_;
  Index used_ = 0;
};

template <class Arguments>
Arguments unpack(const void* slots) {
  Arguments arguments;
  memcpy(&arguments, slots, sizeof arguments);
  return arguments;
}

// Registers a function as a kernel.
template <class Arguments, void (*Run)(const Arguments&, const Slice&)>
constexpr Kernel kernel(const char* name) {
  return {name, Arguments::kFields, sizeof(Arguments) / sizeof(Index),
          [](const void* slots, const Slice& slice) { Run(unpack<Arguments>(slots), slice); },
          [](const void*, const Slice&) { return Index(0); }};
}

// Registers a kernel that needs scratch memory: a class that takes it in its constructor, touches
// no memory there, and does the work in `run`.
template <class Arguments, class Work>
constexpr Kernel kernel(const char* name) {
  return {name, Arguments::kFields, sizeof(Arguments) / sizeof(Index),
          [](const void* slots, const Slice& slice) {
            Scratch scratch(slice.scratch);
            Work(unpack<Arguments>(slots), slice, scratch).run();
          },
          [](const void* slots, const Slice& slice) {
            Scratch scratch(nullptr);
            Work(unpack<Arguments>(slots), slice, scratch);
            return scratch.used();
          }};
}

}  // namespace pyconv::PYCONV_ISA
