// The input of a direct convolution as its windows see it, with the padding in place.
#pragma once

#include "product.h"

namespace pyconv::PYCONV_ISA {

// Calls visit(group, first column within the group, columns left in it) for each panel of a
// convolution's outputs. Only a convolution of one group is ever cut into blocks of `channels`.
template <class Visit>
PYCONV_INLINE void for_panels(const Geometry& g, Range channels, Visit visit) {
  const Index outputs = g.group_outputs(), end = min(outputs, channels.end);
  for (Index group = 0; group < g.groups; ++group)
    for (Index c = channels.begin; c < end; c += kPanel) visit(group, c, outputs - c);
}

// Covers the windows of some output rows. Where they all lie inside the tensor it is the tensor
// itself; otherwise it is a padded copy in scratch memory.
class Canvas {
 public:
  // With `pooled`, a line is two output rows, and its pixels come in 2×2 groups.
  Canvas(const Geometry& g, Index images, Range out_rows, bool pooled, bool force_copy,
         Scratch& scratch)
      : g_(g), images_(images), group_(pooled ? 2 : 1), lines_per_image_(out_rows.size() / group_) {
    rows_.begin = out_rows.begin * g.stride_h - g.top;
    rows_.end = (out_rows.end - 1) * g.stride_h - g.top + (g.kernel_h - 1) * g.dilation_h + 1;
    rows_.end = max(rows_.begin, rows_.end);
    width_ = (g.out_w - 1) * g.stride_w + (g.kernel_w - 1) * g.dilation_w + 1;
    copied_ = force_copy || rows_.begin < 0 || rows_.end > g.in_h || g.left > 0 || width_ > g.in_w;
    row_stride = (copied_ ? width_ : g.in_w) * g.in_c;
    image_stride_ = (copied_ ? rows_.size() : g.in_h) * row_stride;
    copy_ = scratch.floats(copied_ ? images * image_stride_ : 0);
    line_width = g.out_w / group_;
    // Blocks of about this many pixels keep their operands in the first-level cache.
    constexpr Index kBlockPixels = 256;
    block_lines = even_blocks(lines(), max(1, kBlockPixels / line_width));
  }

  Index row_stride, line_width, block_lines;
  Index lines() const { return images_ * lines_per_image_; }
  Index block_pixels() const { return block_lines * line_width; }
  Index patch_floats() const { return g_.kernel_h * g_.kernel_w * g_.group_inputs(); }
  Index next_column() const { return g_.stride_w * g_.in_c; }
  Index next_row() const { return g_.stride_h * row_stride; }

  // How many taps of a kernel row lie side by side.
  Index run_taps() const { return g_.dilation_w == 1 && g_.groups == 1 ? g_.kernel_w : 1; }
  Index runs() const { return g_.kernel_h * g_.kernel_w / run_taps(); }
  Index run_offset(Index run) const {
    return tap_offset(run * run_taps() / g_.kernel_w, run * run_taps() % g_.kernel_w);
  }

  // Where each element of a window lies, from the window's start, in the kernel's order.
  void patch_offsets(Index* table) const {
    for (Index i = 0; i < g_.kernel_h; ++i)
      for (Index j = 0; j < g_.kernel_w; ++j)
        for (Index c = 0; c < g_.group_inputs(); ++c) *table++ = tap_offset(i, j) + c;
  }

  Index tap_offset(Index i, Index j) const {
    return i * g_.dilation_h * row_stride + j * g_.dilation_w * g_.in_c;
  }

  Index line_offset(Index line) const {
    return line / lines_per_image_ * image_stride_ + line % lines_per_image_ * group_ * next_row();
  }

  // Where the window of each pixel (or the first of each group) starts, for the block of lines
  // at `first`. Returns their number.
  Index pixel_offsets(Index first, Index* table) const {
    const Index count = min(block_lines, lines() - first);
    const Index width = line_width, step = group_ * next_column();
    for (Index line = 0; line < count; ++line) {
      const Index start = line_offset(first + line);
      for (Index column = 0; column < width; ++column) *table++ = start + column * step;
    }
    return count * width;
  }

  const float* read(const float* x) const {
    if (!copied_) return x + rows_.begin * row_stride;
    clear(copy_, images_ * image_stride_);
    for_shared_rows({0, g_.in_h}, [&](Index tensor, float* canvas, Index pixels) {
      copy(x + tensor, canvas, pixels * g_.in_c);
    });
    return copy_;
  }

  // Zeros to add gradients to. `write_back` then completes the tensor.
  float* blank(float* dx) const {
    clear(copied_ ? copy_ : dx, images_ * image_stride_);
    return copied_ ? copy_ : dx + rows_.begin * row_stride;
  }

  void write_back(float* dx, Range rows, Range channels) const {
    if (!copied_) return;
    const bool covered =
        rows_.begin <= rows.begin && rows.end <= rows_.end && shared_width() == g_.in_w;
    if (!covered) {
      const Index pixels = ((images_ - 1) * g_.in_h + rows.size()) * g_.in_w;
      clear_channels(dx + rows.begin * g_.in_w * g_.in_c, pixels, g_.in_c, channels);
    }
    for_shared_rows(rows, [&](Index tensor, float* canvas, Index pixels) {
      if (channels.size() == g_.in_c) return copy(canvas, dx + tensor, pixels * g_.in_c);
      for (Index at = channels.begin; at < pixels * g_.in_c; at += g_.in_c)
        copy(canvas + at, dx + tensor + at, channels.size());
    });
  }

 private:
  Index shared_width() const { return min(g_.in_w, width_ - g_.left); }

  template <class Visit>
  void for_shared_rows(Range rows, Visit visit) const {
    if (shared_width() <= 0) return;
    for (Index image = 0; image < images_; ++image)
      for (Index row = max(rows.begin, rows_.begin); row < min(rows.end, rows_.end); ++row)
        visit((image * g_.in_h + row) * g_.in_w * g_.in_c,
              copy_ + image * image_stride_ + (row - rows_.begin) * row_stride + g_.left * g_.in_c,
              shared_width());
  }

  Geometry g_;
  Index images_, group_, lines_per_image_, width_, image_stride_;
  Range rows_;
  bool copied_;
  float* copy_;
};

}  // namespace pyconv::PYCONV_ISA
