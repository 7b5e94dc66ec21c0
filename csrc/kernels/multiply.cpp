// The product of two tensors, where a side of 1 is broadcast, and the sums that its gradient needs.
#include "columns.h"

namespace pyconv::PYCONV_ISA {
namespace {

// x and `other` are broadcast to `plane`, and their product is summed over each axis on which y has
// a side of 1. A slice is whole images if rows are summed. y may be x.
PYCONV_ARGUMENTS(Arguments, In x, other; Out y; Plane plane, x_plane, other_plane, y_plane;);

bool same(const Plane& a, const Plane& b) {
  return a.height == b.height && a.width == b.width && a.channels == b.channels;
}

// Whether it has one value for each channel of an image.
bool is_gate(const Plane& a, const Plane& full) { return same(a, {1, 1, full.channels}); }

Index offset(const Plane& p, Index image, Index row, Index column) {
  return ((image * p.height + min(row, p.height - 1)) * p.width + min(column, p.width - 1)) *
         p.channels;
}

PYCONV_LOOP_BODY void in_general(const Arguments a, Index image, Range rows) {
  const Index channels = a.plane.channels;
  const bool adds = a.y_plane.height < a.plane.height || a.y_plane.width < a.plane.width;
  for (Index row = rows.begin; row < rows.end; ++row) {
    if (adds && (row == 0 || a.y_plane.height > 1))
      clear(a.y + offset(a.y_plane, image, row, 0), a.y_plane.width * a.y_plane.channels);
    for (Index column = 0; column < a.plane.width; ++column) {
      const float* x = a.x + offset(a.x_plane, image, row, column);
      const float* other = a.other + offset(a.other_plane, image, row, column);
      float* y = a.y + offset(a.y_plane, image, row, column);
      const auto product = [&](Index c) {
        return (a.x_plane.channels > 1 ? load(x + c) : splat(*x)) *
               (a.other_plane.channels > 1 ? load(other + c) : splat(*other));
      };
      const auto put = [&](Index c, Vec value) {
        store(y + c, adds ? load(y + c) + value : value, a.y_plane.channels - c);
      };
      if (a.y_plane.channels < channels) {
        put(0, sum_of_channels(channels, product));
      } else {
        for (Index c = 0; c < channels; c += kLanes) put(c, product(c));
      }
    }
  }
}

PYCONV_LOOP_BODY void multiply(const Arguments& arguments, const Slice& slice) {
  const Arguments a = arguments;
  const auto [height, width, channels] = a.plane;
  const Range rows =
      same(a.y_plane, a.plane) || a.y_plane.height > 1 ? rows_of(slice, height) : Range{0, height};
  const bool whole_x = same(a.x_plane, a.plane);
  const bool gates = whole_x && is_gate(a.other_plane, a.plane) && same(a.y_plane, a.plane);
  const bool sums = whole_x && same(a.other_plane, a.plane) && is_gate(a.y_plane, a.plane);
  for (Index image = 0, n = channels; image < slice.images; ++image) {
    const Range pixels{(image * height + rows.begin) * width, (image * height + rows.end) * width};
    if (gates) {
      for (Index at = pixels.begin * n; at < pixels.end * n; at += n)
        for (Index c = 0; c < n; c += kLanes)
          store(a.y + at + c, load(a.x + at + c) * load(a.other + image * n + c), n - c);
    } else if (sums) {
      clear(a.y + image * n, n);
      for_columns(pixels, n, [&](Range block, Index c) {
        Vec total[1];
        sum_over(block, total, [&](Vec(&sum)[1], Index pixel) {
          sum[0] = fma(load(a.x + pixel * n + c), load(a.other + pixel * n + c), sum[0]);
        });
        add_to(a.y + image * n + c, total[0], n - c);
      });
    } else {
      in_general(a, image, rows);
    }
  }
}

}  // namespace

extern constexpr Kernel multiply_kernels[] = {kernel<Arguments, multiply>("multiply"), {}};

}  // namespace pyconv::PYCONV_ISA
