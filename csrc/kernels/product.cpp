// The plain product, and the packing of its right operand.
#include "product.h"

namespace pyconv::PYCONV_ISA {

template class Product<Matrix, Store>;

void transpose(const float* x, Index x_stride, Index rows, Index columns, float* y,
               Index y_stride) {
  for (Index i = 0; i < rows; i += kLanes) {
    for (Index j = 0; j < columns; j += kLanes) {
      Vec square[kLanes];
      const float* from = x + i * x_stride + j;
      PYCONV_UNROLL for (int k = 0; k < kLanes; ++k, from = opaque(from + x_stride)) {
        square[k] = i + k < rows ? load(from) : zero();
      }
      interleave(square);
      float* to = y + j * y_stride + i;
      PYCONV_UNROLL for (int k = 0; k < kLanes; ++k, to = opaque(to + y_stride)) {
        if (j + k < columns) store(to, square[k], rows - i);
      }
    }
  }
}

namespace {

// Copies `matrices` of depth × columns (or their transposes, columns × depth) into panels. Each has
// those of the other `groups` beside it, in its rows: packed[group][matrix][panel][depth][width].
// A column's channel is its number modulo `channels`.
PYCONV_ARGUMENTS(Pack, In kernel; Out packed;
                 Index groups, matrices, depth, columns, channels, transposed;);

void pack_panels(const Pack& a, const Slice& slice) {
  const Range channels = channels_of(slice, a.channels);
  const Index row = a.transposed ? a.depth : a.columns, stride = a.groups * row;
  for (Index index = 0; index < a.groups * a.matrices; ++index) {
    const float* matrix =
        a.kernel + index % a.matrices * a.groups * a.depth * a.columns + index / a.matrices * row;
    for (Index c = 0; c < a.columns; c += kPanel) {
      if (!channels.holds(c % a.channels)) continue;
      const Index width = panel_width(a.columns - c), count = min(kPanel, a.columns - c);
      float* panel = a.packed + (index * round_up(a.columns, kLanes) + c) * a.depth;
      if (a.transposed) {
        transpose(matrix + c * stride, stride, count, a.depth, panel, width);
      } else {
        for (Index k = 0; k < a.depth; ++k) copy(matrix + k * stride + c, panel + k * width, width);
      }
    }
  }
}

}  // namespace

extern constexpr Kernel product_kernels[] = {kernel<Pack, pack_panels>("pack_panels"), {}};

}  // namespace pyconv::PYCONV_ISA
