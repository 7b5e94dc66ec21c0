// Sliding a window over one vector of channels, which is all that a depthwise convolution does.
//
// The vector is first copied onto a small strip with its padding, where its pixels lie side by side
// and stay in the first-level cache. An input that is still to be scaled and activated gets that
// during the copy.
#pragma once

#include "activation.h"

namespace pyconv::PYCONV_ISA {

constexpr Index kStripFloats = 6144, kMinBandRows = 8;
constexpr int kMaxTile = kRegisters == 32 ? 10 : 6;

// A window along one axis. Output number q is stored at `out_first + q * out_step`. Its tap t reads
// position `q * stride + offset + t * gap`, with kernel entry `entry + t * entry_step`.
struct Stencil {
  Index taps, entry, entry_step, offset, gap, stride, out_first, out_step;

  static Stencil forward(Index size, Index stride, Index dilation, Index before) {
    return {size, 0, 1, -before, dilation, stride, 0, 1};
  }

  // The gradient of the inputs that are `phase` past a multiple of the stride: a window over dy.
  static Stencil backward(Index size, Index stride, Index dilation, Index before, Index phase) {
    Stencil s{0, 0, -1, 0, 1, 1, phase, stride};
    for (Index entry = size - 1; entry >= 0; --entry) {
      const Index distance = phase + before - entry * dilation;
      if (distance % stride != 0) continue;
      if (s.taps == 0) s.entry = entry, s.offset = distance / stride;
      if (s.taps == 1) s.entry_step = entry - s.entry, s.gap = distance / stride - s.offset;
      ++s.taps;
    }
    return s;
  }

  // The outputs that are stored within `range`.
  Range outputs(Range range) const {
    return {ceil_div(range.begin - out_first, out_step), ceil_div(range.end - out_first, out_step)};
  }

  Range reach(Range outputs) const {
    return {outputs.begin * stride + offset,
            (outputs.end - 1) * stride + offset + (taps - 1) * gap + 1};
  }

  // The taps of output q that read within `range`.
  PYCONV_INLINE Range taps_within(Index q, Range range) const {
    const Index start = q * stride + offset;
    if (gap == 1) return {max(0, range.begin - start), min(taps, range.end - start)};
    return {max(0, ceil_div(range.begin - start, gap)),
            min(taps, ceil_div(range.end - start, gap))};
  }

  // How many adjacent taps share their loads.
  int run_length() const {
    if (gap > 1 || stride > 2) return 1;
    return taps % 7 == 0 ? 7 : taps % 5 == 0 ? 5 : taps % 3 == 0 ? 3 : taps % 2 == 0 ? 2 : 1;
  }
};

// One vector of channels of a scaling's coefficients, which have the rows center, scale and shift.
struct Affine {
  Vec center, scale, shift;

  Affine(const float* rows, Index channels)
      : center(load(rows)), scale(load(rows + channels)), shift(load(rows + 2 * channels)) {}
  PYCONV_INLINE Vec operator()(Vec centered) const { return fma(centered, scale, shift); }
};

// Fills a cell with a scaled and activated value of x.
template <class Activation>
struct Scaled {
  const float* x;
  Affine affine;
  Activation activation;

  PYCONV_INLINE void operator()(float* cell, Index place) const {
    store(cell, activation(affine(load(x + place) - affine.center)));
  }
};

// Memory to fetch during some work, a vector for each pixel.
struct Stream {
  const float* next;
  Index step;

  // What will be read a few vectors after this one: further channels, or the next rows' first.
  static Stream after(const float* tensor, const Plane& plane, Index image, Range rows, Index c) {
    const Index all = round_up(plane.channels, kLanes), later = c + min(all, 2 * kLineFloats);
    const bool wraps = later >= all;
    const Index row = image * plane.height + (wraps ? rows.end : rows.begin);
    return {tensor + row * plane.width * plane.channels + later - wraps * all, plane.channels};
  }

  PYCONV_INLINE void fetch() { prefetch(next), next += step; }
};

// Some rows of one vector of channels. Columns outside the image hold zeros.
class Strip {
 public:
  Strip(const Plane& plane, Range columns, Index max_rows, Scratch& scratch)
      : plane_(plane),
        columns_{min(0, columns.begin), max(plane.width, columns.end)},
        pitch(columns_.size() * kLanes),
        floats_(min(max_rows, plane.height) * pitch),
        data_(scratch.floats(floats_)) {}

  void prepare() const {
    if (columns_.size() > plane_.width) clear(data_, floats_);
  }

  PYCONV_INLINE float* at(Index row, Index column) const {
    return data_ + (row - rows.begin) * pitch + (column - columns_.begin) * kLanes;
  }

  // From now on it holds these rows, as far as the image has them.
  void hold(Range wanted) { rows = {max(0, wanted.begin), min(plane_.height, wanted.end)}; }

  // Calls visit(cell, its place in a tensor) for each pixel, and returns `visit`.
  template <class Visit>
  PYCONV_LOOP_BODY Visit for_cells(Index image, Index c, Stream stream, Visit visit) const {
    const Index width = plane_.width, channels = plane_.channels, step = pitch;
    Index place = (image * plane_.height + rows.begin) * width * channels + c;
    float* line = at(rows.begin, 0);
    Visit own = visit;  // which no store can reach, so that it stays in registers
    for (Index row = rows.size(); row > 0; --row, line += step)
      for (Index column = 0; column < width; ++column, place += channels)
        stream.fetch(), own(line + column * kLanes, place);
    return own;
  }

  Stream ahead(const float* tensor, Index image, Index c) const {
    return Stream::after(tensor, plane_, image, rows, c);
  }

  // `coefficients` is null, or scales x before the activation.
  void read(const float* x, Index image, Index c, const float* coefficients = nullptr,
            const Fused& activation = {}) const {
    if (!coefficients) {
      for_cells(image, c, ahead(x, image, c),
                [=](float* cell, Index place) { store(cell, load(x + place)); });
      return;
    }
    with_activation(activation, [&](auto activate) {
      for_cells(image, c, ahead(x, image, c),
                Scaled<decltype(activate)>{x, Affine(coefficients + c, plane_.channels), activate});
    });
  }

  void activate(const Fused& activation) const {
    if (rows.size() > 0)
      activate_smoothly(activation, at(rows.begin, 0), rows.size(), pitch, plane_.width * kLanes);
  }

 private:
  Plane plane_;
  Range columns_;

 public:
  Range rows{};
  const Index pitch;

 private:
  Index floats_;
  float* data_;
};

// How many rows go together, if each takes so many `cells` of a strip.
inline Index band_rows(Index rows, Index cells, Index strip_floats = kStripFloats) {
  return even_blocks(rows, max(kMinBandRows, strip_floats / kLanes / cells));
}

// Slides a window over a strip. Pointers are at the vector's first channel.
struct Sweep {
  const Strip* strip;
  Stencil down, across;
  const float* kernel;
  Index kernel_w, channels, lanes;
  float* y;  // the first pixel of row `y_row`
  Index y_row, y_pitch, y_step;
  Vec bias, floor, ceiling;
  mutable Stream stream;
};

// `Columns` outputs at a time, from runs of `Run` taps. A `Stride` of 0 is the stencil's own.
template <int Run, int Stride, int Columns>
PYCONV_LOOP_BODY void sweep_tiles(const Sweep& sweep, Range rows, Range columns) {
  const Stencil down = sweep.down, across = sweep.across;
  const Index channels = sweep.channels, lanes = sweep.lanes, runs = across.taps / Run;
  const Index step = (Stride ? Stride : across.stride) * kLanes,
              pitch = sweep.strip->pitch * down.gap;
  const Index next_entry = across.entry_step * channels, next_run = Run * across.gap * kLanes;
  const Index next_kernel_row = down.entry_step * sweep.kernel_w * channels;
  const Index next_output = across.out_step * sweep.y_step;
  const Vec bias = sweep.bias, floor = sweep.floor, ceiling = sweep.ceiling;
  Stream stream = sweep.stream;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Range taps = down.taps_within(row, sweep.strip->rows);
    const float* x = sweep.strip->at(row * down.stride + down.offset + taps.begin * down.gap,
                                     columns.begin * across.stride + across.offset);
    const float* const kernel = sweep.kernel + taps.begin * next_kernel_row +
                                (down.entry * sweep.kernel_w + across.entry) * channels;
    float* y = sweep.y + (down.out_first + row * down.out_step - sweep.y_row) * sweep.y_pitch +
               across.out_first * sweep.y_step + columns.begin * next_output;
    for (Index column = columns.begin; column < columns.end;
         column += Columns, x += Columns * step) {
      Vec sum[Columns];
      PYCONV_UNROLL for (int t = 0; t < Columns; ++t) sum[t] = bias, stream.fetch();
      const auto add_run = [&](const float* from, const float* entry) {
        Vec weight[Run];
        PYCONV_UNROLL for (int k = 0; k < Run; ++k, entry = opaque(entry + next_entry)) weight[k] =
            load(entry);
        if constexpr (Run == 1) {
          PYCONV_UNROLL for (int t = 0; t < Columns; ++t, from = opaque(from + step)) sum[t] =
              fma(load(from), weight[0], sum[t]);
        } else {
          PYCONV_UNROLL for (int i = 0; i < (Columns - 1) * Stride + Run; ++i) {
            const Vec value = in_register(load(from + i * kLanes));
            PYCONV_UNROLL for (int k = 0; k < Run; ++k) {
              const int t = (i - k) / Stride;
              if (i >= k && (i - k) % Stride == 0 && t < Columns)
                sum[t] = fma(value, weight[k], sum[t]);
            }
          }
        }
      };
      for (Index run = 0; run < runs; ++run) {
        const float *from = x + run * next_run, *entry = kernel + run * Run * next_entry;
        for (Index i = taps.size(); i > 0; --i, from += pitch, entry += next_kernel_row)
          add_run(from, entry);
      }
      const auto write = [&](Index count) {
        PYCONV_UNROLL for (int t = 0; t < Columns; ++t, y = opaque(y + next_output))
            store(y, clip(sum[t], floor, ceiling), count);
      };
      lanes >= kLanes ? write(kLanes) : write(lanes & (kLanes - 1));
    }
  }
  sweep.stream = stream;
}

// Calls use(run, stride) with the two as types, whose `value` is a template's argument.
template <int Value>
struct Constant {
  static constexpr int value = Value;
};

template <class Use>
void with_run(const Stencil& across, Use use) {
  const auto strided = [&](auto run) {
    across.stride == 1 ? use(run, Constant<1>()) : use(run, Constant<2>());
  };
  switch (across.taps ? across.run_length() : 1) {
    case 7:
      return strided(Constant<7>());
    case 5:
      return strided(Constant<5>());
    case 3:
      return strided(Constant<3>());
    case 2:
      return strided(Constant<2>());
    default:
      return use(Constant<1>(), Constant<0>());
  }
}

// A row's outputs, cut into register tiles of nearly equal width.
class Tiling {
 public:
  Tiling() = default;
  Tiling(const Stencil& across, Index columns) : columns_(columns) {
    const Index tiles = max(1, ceil_div(columns, kMaxTile)), width = columns / tiles;
    wide_columns_ = columns % tiles * (width + 1);
    with_run(across, [&](auto run, auto stride) {
      wide_ = tiles_of<decltype(run)::value, decltype(stride)::value, kMaxTile>(width + 1);
      narrow_ = tiles_of<decltype(run)::value, decltype(stride)::value, kMaxTile>(width);
    });
  }

  void operator()(const Sweep& sweep, Range rows) const {
    if (wide_columns_ > 0) wide_(sweep, rows, {0, wide_columns_});
    if (wide_columns_ < columns_) narrow_(sweep, rows, {wide_columns_, columns_});
  }

 private:
  using Tiles = void (*)(const Sweep&, Range, Range);

  template <int Run, int Stride, int Columns>
  static Tiles tiles_of(Index columns) {
    if constexpr (Columns > 1)
      if (columns < Columns) return tiles_of<Run, Stride, Columns - 1>(columns);
    return sweep_tiles<Run, Stride, Columns>;
  }

  Index columns_, wide_columns_;
  Tiles wide_, narrow_;
};

inline Stencil rows_stencil(const Geometry& g) {
  return Stencil::forward(g.kernel_h, g.stride_h, g.dilation_h, g.top);
}

inline Stencil columns_stencil(const Geometry& g) {
  return Stencil::forward(g.kernel_w, g.stride_w, g.dilation_w, g.left);
}

// Calls visit(image, rows) for each band of some rows.
template <class Visit>
void for_bands(const Slice& slice, Range rows, Index band, Visit visit) {
  for (Index image = 0; image < slice.images; ++image)
    for (Index row = rows.begin; row < rows.end; row += band)
      visit(image, Range{row, min(row + band, rows.end)});
}

}  // namespace pyconv::PYCONV_ISA
