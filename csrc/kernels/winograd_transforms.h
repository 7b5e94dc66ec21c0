// Moves tiles and kernels into and out of the Winograd domain, a vector of channels at a time.
#pragma once

#include "common.h"

namespace pyconv::PYCONV_ISA {

// A tensor as tiles see it. Element (row, column) of an image lies at `offset` plus the strides;
// outside `rows` and `columns` it reads as zero and is not written.
struct Grid {
  Index offset, image_stride, row_stride, column_stride;
  Range rows, columns;
  Index tile_step;  // from one tile's first element to the next's
};

// Some consecutive tiles, numbered in reading order through a band of tile rows in each image.
struct Tiles {
  Range numbers, rows;
  Index per_row;
};

// Transformed tiles or kernel rows: data[place * place_stride + item * item_stride + channel].
struct Spectrum {
  float* data;
  Index place_stride, item_stride;
};

struct Output {
  float *y, *winners;  // winners may be null
  const float* bias;
  bool relu, pooled;
};

// The taps of some kernel rows: [i * row_stride + j * column_stride + item * item_stride +
// channel]. Taps beyond `rows` and `columns` are zero.
struct Taps {
  Index rows, columns, row_stride, column_stride, item_stride;
};

// Pointers to tensors point at the first of `channels` channels.
struct Transforms {
  void (*input)(const float* x, const Grid&, const Tiles&, Index channels, const Spectrum&);
  void (*output)(const Spectrum&, const Grid&, const Tiles&, Index channels, const Output&);
  void (*kernel)(const float* kernel, const Taps&, Index items, Index channels, const Spectrum&);
  // Their transposes. `winners` is null unless dy is a pool's, and dx is added to.
  void (*input_gradient)(const Spectrum&, const Grid&, const Tiles&, Index channels, float* dx);
  void (*output_gradient)(const float* dy, const float* winners, const Grid&, const Tiles&,
                          Index channels, const Spectrum&);
  void (*kernel_gradient)(const Spectrum&, const Taps&, Index items, Index channels, bool add,
                          float* dkernel);
};

// For F(tile, taps): (2, 3), (4, 3), (6, 3), (2, 5), (4, 5), (2, 7) or (4, 7).
Transforms transforms_for(Index tile, Index taps);

}  // namespace pyconv::PYCONV_ISA
