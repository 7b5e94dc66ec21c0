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

// Between a kernel of (taps, inputs, groups × outputs) and the same with `merged` groups at a time
// made one, (taps, merged × inputs, groups × outputs), which is zero off its diagonals.
PYCONV_ARGUMENTS(Regroup, In x; Out y; Index taps, inputs, groups, outputs, merged;);

template <bool Merge>
void regroup(const Regroup& a, const Slice& slice) {
  const Index width = a.groups * a.outputs;
  const Range taps = channels_of(slice, a.taps);
  const Index tap_floats = a.merged * a.inputs * width;
  if (Merge) clear(a.y + taps.begin * tap_floats, taps.size() * tap_floats);
  for (Index row = taps.begin * a.inputs; row < taps.end * a.inputs; ++row) {
    const Index start = row / a.inputs * tap_floats + row % a.inputs * width;
    for (Index c = 0, place = 0; c < width; c += a.outputs) {
      const Index own = row * width + c, merged = start + place * a.inputs * width + c;
      copy(a.x + (Merge ? own : merged), a.y + (Merge ? merged : own), a.outputs);
      place = place + 1 < a.merged ? place + 1 : 0;
    }
  }
}

}  // namespace

extern constexpr Kernel product_kernels[] = {kernel<Pack, pack_panels>("pack_panels"),
                                             kernel<Regroup, regroup<true>>("merge_groups"),
                                             kernel<Regroup, regroup<false>>("split_groups"),
                                             {}};

}  // namespace pyconv::PYCONV_ISA
