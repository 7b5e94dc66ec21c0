// Reading a batch from the caller's arrays, in their stored type. These are the only kernels that
// touch that memory, and they never read past its end.
#include "common.h"

namespace pyconv::PYCONV_ISA {
namespace {

// Calls visit(pointer to one image of the batch in its stored type, its place in the slice).
template <class Visit>
void for_images(const Slice& slice, Index source_index, Index image_size, Visit visit) {
  const Source& source = slice.controls->sources[source_index];
  const auto visit_all = [&](const auto* data) {
    for (Index image = 0; image < slice.images; ++image) {
      const Index place = slice.first_image + image;
      visit(data + (slice.controls->samples ? slice.controls->samples[place] : place) * image_size,
            image);
    }
  };
  switch (source.element) {
    case Element::kUint8:
      return visit_all(static_cast<const std::uint8_t*>(source.data));
    case Element::kUint16:
      return visit_all(static_cast<const std::uint16_t*>(source.data));
    case Element::kInt32:
      return visit_all(static_cast<const std::int32_t*>(source.data));
    case Element::kInt64:
      return visit_all(static_cast<const std::int64_t*>(source.data));
    case Element::kFloat32:
      return visit_all(static_cast<const float*>(source.data));
    case Element::kFloat64:
      return visit_all(static_cast<const double*>(source.data));
  }
}

// `coefficients` is null, or the rows center, scale and shift, each as long as a row of pixels.
PYCONV_ARGUMENTS(Read, In coefficients; Out y; Plane plane; Index source;);

void read_source(const Read& a, const Slice& slice) {
  const Index row = a.plane.width * a.plane.channels, image_size = a.plane.height * row;
  const Range rows = rows_of(slice, a.plane.height);
  for_images(slice, a.source, image_size, [&](const auto* image, Index place) {
    const auto* __restrict x = image + rows.begin * row;
    float* __restrict y = a.y + place * image_size + rows.begin * row;
    const Index count = rows.size() * row;
    for (Index i = 0; i < count; ++i) y[i] = float(x[i]);
  });
  if (!a.coefficients) return;
  const Range lines = lines_of(slice, a.plane.height);
  for (Index i = 0; i < row; i += kLanes) {
    const Vec center = load(a.coefficients + i), scale = load(a.coefficients + row + i);
    const Vec shift = load(a.coefficients + 2 * row + i);
    for (float* y = a.y + lines.begin * row + i; y < a.y + lines.end * row; y += row)
      store(y, fma(load(y) - center, scale, shift), row - i);
  }
}

// A 64-bit hash of each sample's `bytes` bytes, stored as the bits of two floats. The source is
// given as bytes. Saved models hold these hashes, so the arithmetic must never change.
PYCONV_ARGUMENTS(Fingerprint, Out hashes; Index bytes;);

// The NH hash of UMAC: a sum of products of keyed 32-bit halves.
PYCONV_INLINE std::uint64_t keyed_product(std::uint64_t word, std::uint32_t place) {
  std::uint32_t key = (place + 1) * 0x9e3779b1;
  key = (key ^ key >> 15) * 0x85ebca6b;
  const std::uint32_t low = std::uint32_t(word) + (key ^ key >> 13),
                      high = std::uint32_t(word >> 32) + key;
  return std::uint64_t(low) * high;
}

void fingerprint(const Fingerprint& a, const Slice& slice) {
  const auto* data = static_cast<const std::uint8_t*>(slice.controls->sources[0].data);
  const Index words = a.bytes / 8;
  for (Index image = 0; image < slice.images; ++image) {
    const std::uint8_t* bytes = data + (slice.first_image + image) * a.bytes;
    std::uint64_t rest = 0;
    memcpy(&rest, bytes + 8 * words, a.bytes % 8);
    std::uint64_t sum = keyed_product(rest, std::uint32_t(words));
    for (Index i = 0; i < words; ++i) {
      std::uint64_t word;
      memcpy(&word, bytes + 8 * i, sizeof word);
      sum += keyed_product(word, std::uint32_t(i));
    }
    memcpy(a.hashes + 2 * image, &sum, sizeof sum);
  }
}

// Folds a pixel's index into [0, size) as mirrors on the image's edges would.
PYCONV_INLINE Index reflect(Index i, Index size) {
  if (0 <= i && i < size) return i;
  i = i < 0 ? -1 - i : i;
  if (i >= 2 * size) i %= 2 * size;
  return i < size ? i : 2 * size - 1 - i;
}

// An affine warp with reflected borders. `maps` has seven floats for each image: output pixel
// (r, c) comes from row m0 r + m1 c + m2 and column m3 r + m4 c + m5, and is multiplied by m6.
// Sampling is bilinear or, for masks, `nearest`, which also ignores m6.
PYCONV_ARGUMENTS(Warp, In maps; Out y; Plane input, output; Index source, nearest;);

constexpr int kFractionBits = 16;
constexpr int kRun = 32, kLargestRunSide = 1 << 13;

// Small grey images train so fast that warping them shows. This blends a run of their pixels, none
// over one reflection away, in loops without branches, which the compiler vectorises.
template <class Stored>
PYCONV_INLINE void warp_grey_run(const Stored* __restrict x, int height, int width, unsigned row,
                                 unsigned column, unsigned row_step, unsigned column_step,
                                 float gain, Index count, float* __restrict y) {
  constexpr int kOne = 1 << kFractionBits;
  const auto fold = [](int i, int size) {
    i ^= i >> 31;
    return i < 2 * size - 1 - i ? i : 2 * size - 1 - i;
  };
  int places[4][kRun];
  float downs[kRun], rights[kRun], values[kRun];
  for (int i = 0; i < kRun; ++i) {
    const int r = int(row + i * row_step), c = int(column + i * column_step);
    const int top = r >> kFractionBits, left = c >> kFractionBits;
    const int upper = fold(top, height) * width, lower = fold(top + 1, height) * width;
    const int near = fold(left, width), far = fold(left + 1, width);
    places[0][i] = upper + near, places[1][i] = lower + near;
    places[2][i] = upper + far, places[3][i] = lower + far;
    downs[i] = float(r & (kOne - 1)) * (gain / kOne), rights[i] = float(c & (kOne - 1)) / kOne;
  }
  Stored corners[4][kRun] = {};
  for (Index i = 0; i < count; ++i)
    for (int corner = 0; corner < 4; ++corner) corners[corner][i] = x[places[corner][i]];
  for (int i = 0; i < kRun; ++i) {
    const float down = downs[i], up = gain - down;
    const float at_near = float(corners[0][i]) * up + float(corners[1][i]) * down;
    const float at_far = float(corners[2][i]) * up + float(corners[3][i]) * down;
    values[i] = at_near + (at_far - at_near) * rights[i];
  }
  copy(values, y, count);
}

template <int Channels, class Stored>
void warp_image(const Warp& a, const Stored* __restrict x, const float* map, Range rows,
                float* __restrict y) {
  const Index channels = Channels ? Channels : a.input.channels;
  const Index height = a.input.height, width = a.input.width, out_width = a.output.width;
  constexpr Index kOne = Index(1) << kFractionBits;
  // The clamp keeps any map, even one with a NaN, inside the integers.
  const auto fixed = [](double value) { return Index(fmin(fmax(value, -1e7), 1e7) * kOne); };
  const Index row_step = fixed(map[1]), column_step = fixed(map[4]),
              rounding = a.nearest ? kOne / 2 : 0;
  const float gain = a.nearest ? 1.0f : map[6];
  y += rows.begin * out_width * channels;
  for (Index r = rows.begin; r < rows.end; ++r) {
    Index row = fixed(double(map[0]) * double(r) + map[2]) + rounding;
    Index column = fixed(double(map[3]) * double(r) + map[5]) + rounding;
    if constexpr (Channels == 1 && kLanes > 4) {
      const auto stays_near = [&](Index first, Index step, Index size) {
        const Range near{-size * kOne, (2 * size - 1) * kOne};
        return size <= kLargestRunSide && near.holds(first) &&
               near.holds(first + step * (out_width - 1));
      };
      const bool blends = !a.nearest && ((row | column | row_step | column_step) & (kOne - 1));
      if (blends && stays_near(row, row_step, height) && stays_near(column, column_step, width)) {
        for (Index c = 0; c < out_width; c += kRun)
          warp_grey_run(x, int(height), int(width), unsigned(row + c * row_step),
                        unsigned(column + c * column_step), unsigned(row_step),
                        unsigned(column_step), gain, min(kRun, out_width - c), y + c);
        y += out_width;
        continue;
      }
    }
    for (Index c = 0; c < out_width; ++c, row += row_step, column += column_step, y += channels) {
      const Index top = row >> kFractionBits, left = column >> kFractionBits;
      const Stored* upper = x + reflect(top, height) * width * channels;
      const Index near = reflect(left, width) * channels;
      if (a.nearest || ((row | column) & (kOne - 1)) == 0) {
        for (Index k = 0; k < channels; ++k) y[k] = float(upper[near + k]) * gain;
        continue;
      }
      const Stored* lower = x + reflect(top + 1, height) * width * channels;
      const Index far = reflect(left + 1, width) * channels;
      const float down = float(row & (kOne - 1)) * (gain / kOne),
                  right = float(column & (kOne - 1)) / kOne;
      const float up = gain - down;
      for (Index k = 0; k < channels; ++k) {
        const float at_near = float(upper[near + k]) * up + float(lower[near + k]) * down;
        const float at_far = float(upper[far + k]) * up + float(lower[far + k]) * down;
        y[k] = at_near + (at_far - at_near) * right;
      }
    }
  }
}

void warp(const Warp& a, const Slice& slice) {
  const Index channels = a.input.channels, out_size = a.output.height * a.output.width * channels;
  const Range rows = rows_of(slice, a.output.height);
  for_images(slice, a.source, a.input.height * a.input.width * channels,
             [&](const auto* x, Index place) {
               const float* map = a.maps + 7 * place;
               float* y = a.y + place * out_size;
               if (channels == 1) return warp_image<1>(a, x, map, rows, y);
               if (channels == 3) return warp_image<3>(a, x, map, rows, y);
               warp_image<0>(a, x, map, rows, y);
             });
}

}  // namespace

extern constexpr Kernel source_kernels[] = {kernel<Read, read_source>("read_source"),
                                            kernel<Fingerprint, fingerprint>("fingerprint"),
                                            kernel<Warp, warp>("warp"),
                                            {}};

}  // namespace pyconv::PYCONV_ISA
