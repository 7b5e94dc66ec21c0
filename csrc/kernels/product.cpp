// The plain product, and the packing of its right operand.
#include "product.h"

namespace pyconv::PYCONV_ISA {

template class Product<Store>;

void count_by(Index stride, Index* table, Index count) {
  for (Index i = 0; i < count; ++i) table[i] = i * stride;
}

void transpose(const float* x, Index x_stride, Index rows, Index columns, float* y,
               Index y_stride) {
  constexpr Index kSide = 4;  // compilers turn a block of this size into shuffles
  Index i = 0;
  for (; i + kSide <= rows; i += kSide) {
    for (Index j = 0; j < columns; ++j) {
      float column[kSide];
      PYCONV_UNROLL for (Index k = 0; k < kSide; ++k) column[k] = x[(i + k) * x_stride + j];
      memcpy(y + j * y_stride + i, column, sizeof column);
    }
  }
  for (; i < rows; ++i)
    for (Index j = 0; j < columns; ++j) y[j * y_stride + i] = x[i * x_stride + j];
}

namespace {

// Copies `groups` matrices of depth × columns (or their transposes, columns × depth) into panels:
// packed[group][panel][depth][width]. The slice's channels are columns.
PYCONV_ARGUMENTS(Pack, In kernel; Out packed; Index groups, depth, columns, transposed;);

void pack_panels(const Pack& a, const Slice& slice) {
  const Range columns = channels_of(slice, a.columns);
  for (Index group = 0; group < a.groups; ++group) {
    const float* matrix = a.kernel + group * a.depth * a.columns;
    for (Index c = columns.begin; c < columns.end; c += kPanel) {
      const Index width = panel_width(a.columns - c), count = min(kPanel, a.columns - c);
      float* panel = a.packed + (group * round_up(a.columns, kLanes) + c) * a.depth;
      if (a.transposed) {
        transpose(matrix + c * a.depth, a.depth, count, a.depth, panel, width);
      } else {
        for (Index k = 0; k < a.depth; ++k)
          copy(matrix + k * a.columns + c, panel + k * width, width);
      }
    }
  }
}

}  // namespace

extern constexpr Kernel product_kernels[] = {kernel<Pack, pack_panels>("pack_panels"), {}};

}  // namespace pyconv::PYCONV_ISA
