// Normalisation within one sample: y = gamma * (x - mean) / √(variance + epsilon) + beta.
// The backward passes measure x again, so nothing is stored. dx, dgamma and dbeta may be null; the
// last two are partial sums.
#include "columns.h"

namespace pyconv::PYCONV_ISA {
namespace {

PYCONV_ARGUMENTS(Forward, In x, gamma, beta; Out y; Plane plane; Index groups; Real epsilon;);
PYCONV_ARGUMENTS(Backward, In x, gamma, dy; Out dx, dgamma, dbeta; Plane plane; Index groups;
                 Real epsilon;);

void start_sums(const Backward& a, const Slice& slice) {
  if (slice.fresh && a.dgamma) clear(a.dgamma, a.plane.channels);
  if (slice.fresh && a.dbeta) clear(a.dbeta, a.plane.channels);
}

// The statistics of one pixel's channels.
struct Pixel {
  const float* x;
  Vec share, mean, inverse;

  PYCONV_INLINE Pixel(const float* x, Index channels, double epsilon)
      : x(x), share(splat(1.0f / float(channels))) {
    mean = sum_of_channels(channels, [&](Index c) { return load(x + c); }) * share;
    const Vec squares = sum_of_channels(
        channels, [&](Index c) { return (load(x + c) - mean) * (load(x + c) - mean); });
    inverse = splat(1.0f) / root(fma(squares, share, splat(float(epsilon))));
  }

  PYCONV_INLINE Vec unit(Index c) const { return (load(x + c) - mean) * inverse; }
};

PYCONV_LOOP_BODY void layer_norm_forward(const Forward& arguments, const Slice& slice) {
  const Forward a = arguments;
  const Index channels = a.plane.channels;
  const Range floats = floats_of(slice, a.plane);
  for (Index at = floats.begin; at < floats.end; at += channels) {
    const Pixel pixel(a.x + at, channels, a.epsilon);
    for (Index c = 0; c < channels; c += kLanes)
      store(a.y + at + c, fma(pixel.unit(c), load(a.gamma + c), load(a.beta + c)), channels - c);
  }
}

PYCONV_LOOP_BODY void layer_norm_backward(const Backward& arguments, const Slice& slice) {
  const Backward a = arguments;
  const Index channels = a.plane.channels;
  const Range floats = floats_of(slice, a.plane);
  start_sums(a, slice);
  for (Index at = floats.begin; at < floats.end; at += channels) {
    const Pixel pixel(a.x + at, channels, a.epsilon);
    const auto scaled = [&](Index c) { return load(a.dy + at + c) * load(a.gamma + c); };
    const Vec offset = sum_of_channels(channels, scaled) * pixel.share;
    const Vec slope =
        sum_of_channels(channels, [&](Index c) { return scaled(c) * pixel.unit(c); }) * pixel.share;
    for (Index c = 0; c < channels; c += kLanes) {
      const Vec dy = load(a.dy + at + c), unit = pixel.unit(c);
      if (a.dx)
        store(a.dx + at + c, (scaled(c) - fma(unit, slope, offset)) * pixel.inverse, channels - c);
      if (a.dgamma) add_to(a.dgamma + c, dy * unit, channels - c);
      if (a.dbeta) add_to(a.dbeta + c, dy, channels - c);
    }
  }
}

// The statistics of each group of channels over one image, with a copy for each channel. A slice
// is whole images, and a block of channels is whole groups.
class Groups {
 public:
  template <class Arguments>
  Groups(const Arguments& a, const Slice& slice, Scratch& scratch)
      : channels(channels_of(slice, a.plane.channels)),
        stride(a.plane.channels),
        pixels_(a.plane.height * a.plane.width),
        size_(stride / a.groups),
        epsilon_(float(a.epsilon)),
        mean(scratch.floats(stride)),
        inverse(scratch.floats(stride)) {}

  Index image_floats() const { return pixels_ * stride; }

  // Calls visit(place in the image, channel) for each vector.
  template <class Visit>
  PYCONV_INLINE void for_vectors(Visit visit) const {
    for (Index at = 0; at < image_floats(); at += stride)
      for (Index c = channels.begin; c < channels.end; c += kLanes) visit(at + c, c);
  }

  // sums[c] = Σ value(place, c) over the pixels.
  template <class Value>
  PYCONV_INLINE void sum(float* sums, Value value) const {
    clear(sums, stride);
    for_columns({0, pixels_}, channels.size(), [&](Range block, Index c) {
      c += channels.begin;
      Vec total[1];
      sum_over(block, total,
               [&](Vec(&sum)[1], Index pixel) { sum[0] = sum[0] + value(pixel * stride + c, c); });
      add_to(sums + c, total[0], channels.end - c);
    });
  }

  // Replaces each channel's sum, times any `weights`, with the mean over its group's values.
  void average(float* sums, const float* weights = nullptr) const {
    for (Index first = channels.begin; first < channels.end; first += size_) {
      double total = 0;
      for (Index c = first; c < first + size_; ++c) total += sums[c] * (weights ? weights[c] : 1);
      for (Index c = first; c < first + size_; ++c)
        sums[c] = float(total / double(size_ * pixels_));
    }
  }

  PYCONV_LOOP_BODY void measure(const float* x) const {
    sum(mean, [&](Index at, Index) { return load(x + at); });
    average(mean);
    sum(inverse, [&](Index at, Index c) {
      const Vec deviation = load(x + at) - load(mean + c);
      return deviation * deviation;
    });
    average(inverse);
    for (Index c = channels.begin; c < channels.end; ++c)
      inverse[c] = 1 / sqrtf(inverse[c] + epsilon_);
  }

  PYCONV_INLINE Vec unit(const float* value, Index c) const {
    return (load(value) - load(mean + c)) * load(inverse + c);
  }

  const Range channels;
  const Index stride;

 private:
  Index pixels_, size_;
  float epsilon_;

 public:
  float *const mean, *const inverse;
};

class GroupNormForward {
 public:
  GroupNormForward(const Forward& a, const Slice& slice, Scratch& scratch)
      : a_(a), images_(slice.images), groups_(a, slice, scratch) {}

  PYCONV_LOOP_BODY void run() const {
    const Forward a = a_;
    const Groups groups = groups_;
    for (Index start = 0; start < images_ * groups.image_floats(); start += groups.image_floats()) {
      groups.measure(a.x + start);
      groups.for_vectors([&](Index at, Index c) {
        const Vec y = fma(groups.unit(a.x + start + at, c), load(a.gamma + c), load(a.beta + c));
        store(a.y + start + at, y, groups.channels.end - c);
      });
    }
  }

 private:
  Forward a_;
  Index images_;
  Groups groups_;
};

class GroupNormBackward {
 public:
  GroupNormBackward(const Backward& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        slice_(slice),
        groups_(a, slice, scratch),
        offset_(scratch.floats(a.plane.channels)),
        slope_(scratch.floats(a.plane.channels)) {}

  PYCONV_LOOP_BODY void run() const {
    const Backward a = a_;
    const Groups groups = groups_;
    const Index end = groups.channels.end;
    for (Index image = 0; image < slice_.images; ++image) {
      const Index start = image * groups.image_floats();
      const float *x = a.x + start, *dy = a.dy + start;
      groups.measure(x);
      groups.sum(offset_, [&](Index at, Index) { return load(dy + at); });
      groups.sum(slope_, [&](Index at, Index c) { return load(dy + at) * groups.unit(x + at, c); });
      const bool first = slice_.fresh && image == 0;
      for (Index c = groups.channels.begin; c < end; ++c) {
        if (a.dbeta) a.dbeta[c] = (first ? 0 : a.dbeta[c]) + offset_[c];
        if (a.dgamma) a.dgamma[c] = (first ? 0 : a.dgamma[c]) + slope_[c];
      }
      if (!a.dx) continue;
      groups.average(offset_, a.gamma);
      groups.average(slope_, a.gamma);
      groups.for_vectors([&](Index at, Index c) {
        const Vec own = fma(groups.unit(x + at, c), load(slope_ + c), load(offset_ + c));
        store(a.dx + start + at,
              (load(dy + at) * load(a.gamma + c) - own) * load(groups.inverse + c), end - c);
      });
    }
  }

 private:
  Backward a_;
  const Slice& slice_;
  Groups groups_;
  float *offset_, *slope_;
};

}  // namespace

extern constexpr Kernel sample_norm_kernels[] = {
    kernel<Forward, layer_norm_forward>("layer_norm_forward"),
    kernel<Backward, layer_norm_backward>("layer_norm_backward"),
    kernel<Forward, GroupNormForward>("group_norm_forward"),
    kernel<Backward, GroupNormBackward>("group_norm_backward"),
    {}};

}  // namespace pyconv::PYCONV_ISA
