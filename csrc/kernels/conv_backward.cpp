// The two gradients of a direct convolution. The input gradient is also the forward pass of a
// transposed convolution.
#include "canvas.h"

namespace pyconv::PYCONV_ISA {
namespace {

// dy behind a 2×2 max pool, where only each window's winner has a gradient. The left operand holds
// the four candidates side by side, and every lane picks its own: one product in place of four.
struct WinnersPanel {
  static constexpr int kRegistersPerVector = 2;
  const float* data;
  Index stride;
  Index to_winners;

  struct Column {
    Vec dy, winner;
    PYCONV_INLINE Vec add_product(const float* candidates, Vec sum) const {
      return fma(pick(candidates, winner), dy, sum);
    }
  };
  PYCONV_INLINE Column column(const float* at) const { return {load(at), load(at + to_winners)}; }
};

// dkernel (kernel_h, kernel_w, in_c / groups, out_c) from x and dy. The slice's rows and channels
// are dy's.
PYCONV_ARGUMENTS(KernelGradient, In x, dy, winners; Out dkernel; Geometry geometry; Index pooled;);

class ConvKernelGradient {
 public:
  ConvKernelGradient(const KernelGradient& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        ahead_(lookahead_for(a.geometry, slice)),
        fresh_(slice.fresh),
        group_(a.pooled ? 2 : 1),
        rows_(rows_of(slice, a.geometry.out_h / group_)),
        channels_(channels_of(slice, a.geometry.out_c)),
        canvas_(a.geometry, slice.images, {rows_.begin * group_, rows_.end * group_}, a.pooled,
                false, scratch),
        patch_(scratch.indices(canvas_.patch_floats())),
        lines_(scratch.indices(canvas_.block_lines)),
        candidates_(scratch.floats(a.pooled ? 4 * round_up(longest_block(), kLanes) : 0)),
        panel_(scratch.floats(kPanel * canvas_.block_pixels())) {}

  void run() const {
    const Geometry& g = a_.geometry;
    const Index out_c = g.out_c, patch = canvas_.patch_floats();
    const float* x = canvas_.read(a_.x);
    canvas_.patch_offsets(patch_);
    if (a_.pooled)
      for (Index i = 0; i < patch; ++i) patch_[i] *= 4;
    for (Index line = 0; line < canvas_.lines(); line += canvas_.block_lines) {
      const Index count = min(canvas_.block_lines, canvas_.lines() - line);
      for (Index i = 0; i < count; ++i) lines_[i] = canvas_.line_offset(line + i);
      if (a_.pooled) interleave_candidates(x, count);
      const Index next_pixel = (a_.pooled ? 8 : 1) * canvas_.next_column();
      for_panels(g, channels_, [&](Index group, Index c, Index columns) {
        const Index first = group * g.group_inputs();
        const Patches left{a_.pooled ? candidates_ + 4 * first : x + first,
                           patch_,
                           lines_,
                           count,
                           canvas_.line_width,
                           next_pixel,
                           ahead_};
        c += group * g.group_outputs();
        const float* dy = a_.dy + (rows_.begin + line) * canvas_.line_width * out_c + c;
        const Store output{a_.dkernel + c, out_c, line > 0 || !fresh_};
        if (a_.pooled) {
          Product<Patches, Store, WinnersPanel>(patch, columns)(
              left, {dy, out_c, a_.winners - a_.dy}, output);
        } else {
          Product<Patches, Store>(patch, columns)(
              left, gathered(dy, count * canvas_.line_width, columns), output);
        }
      });
    }
  }

 private:
  // A panel of dy. Rows that lie far apart would crowd into a few sets of the cache.
  Right gathered(const float* dy, Index pixels, Index columns) const {
    const Index stride = a_.geometry.out_c;
    if (stride <= 64 || canvas_.patch_floats() < 64) return {dy, stride};
    for (Index pixel = 0; pixel < pixels; ++pixel) {
      store(panel_ + pixel * kPanel, load(dy + pixel * stride));
      if (columns > kLanes)
        store(panel_ + pixel * kPanel + kLanes, load(dy + pixel * stride + kLanes));
    }
    return {panel_, kPanel};
  }

  // From the start of a line's first window to the end of its last.
  Index line_reach() const {
    const Geometry& g = a_.geometry;
    return (g.out_w - 2) * canvas_.next_column() +
           canvas_.tap_offset(g.kernel_h - 1, g.kernel_w - 1) + g.in_c;
  }

  Index longest_block() const {
    Index longest = 0;
    for (Index line = 0; line < canvas_.lines(); line += canvas_.block_lines) {
      const Index last = min(line + canvas_.block_lines, canvas_.lines()) - 1;
      longest = max(longest, canvas_.line_offset(last) - canvas_.line_offset(line));
    }
    return longest + line_reach();
  }

  // Fills `candidates_` for one block, and points the block's line offsets into it.
  void interleave_candidates(const float* x, Index count) const {
    const Index first = lines_[0], length = lines_[count - 1] - first + line_reach();
    const float *upper = x + first, *lower = upper + canvas_.next_row();
    float* const candidates = candidates_;
    const Index right = canvas_.next_column();
    for (Index i = 0; i < length; i += kLanes) {
      Vec four[] = {load(upper + i), load(upper + i + right), load(lower + i),
                    load(lower + i + right)};
      interleave(four);
      PYCONV_UNROLL for (int k = 0; k < 4; ++k) store(candidates + 4 * i + k * kLanes, four[k]);
    }
    for (Index i = 0; i < count; ++i) lines_[i] = 4 * (lines_[i] - first);
  }

  KernelGradient a_;
  Lookahead* ahead_;
  bool fresh_;
  Index group_;
  Range rows_, channels_;
  Canvas canvas_;
  Index *patch_, *lines_;
  float *candidates_, *panel_;
};

// Adds each row of sums at its own place. Places may overlap, so the rows go one after another.
struct Scatter {
  static constexpr bool kIsFar = true;
  static constexpr int kRowMultiple = 1;
  float* data;
  const Index* places;

  PYCONV_INLINE float* row_at(Index row) const { return data + places[row]; }

  template <int Rows, int Vectors>
  PYCONV_INLINE void operator()(Index row, Vec (&sum)[Rows][Vectors], Index columns) const {
    PYCONV_UNROLL for (int r = 0; r < Rows; ++r) {
      float* const place = data + places[row + r];
      Vec total[1][Vectors];
      PYCONV_UNROLL for (int v = 0; v < Vectors; ++v) total[0][v] =
          sum[r][v] + load(place + v * kLanes);
      Store{place, 0, false}(0, total, columns);
    }
  }
};

// dx from dy: each pixel of dy times the transposed kernel is a patch, added where its window lies.
// `packed` has panels for each group and each run of adjacent taps. The slice's rows and
// channels are dx's; channels can be cut only where in_c is a multiple of the panel width.
PYCONV_ARGUMENTS(InputGradient, In dy, packed; Out dx; Geometry geometry;);

class ConvInputGradient {
 public:
  ConvInputGradient(const InputGradient& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        ahead_(lookahead_for(a.geometry, slice)),
        rows_(rows_of(slice, a.geometry.in_h)),
        channels_(channels_of(slice, a.geometry.in_c)),
        out_rows_(windows_touching(a.geometry, rows_)),
        canvas_(a.geometry, slice.images, out_rows_, false,
                rows_.size() < a.geometry.in_h || channels_.size() < a.geometry.in_c, scratch),
        pixels_(scratch.indices(canvas_.block_pixels())),
        sources_(scratch.indices(canvas_.block_pixels())),
        places_(scratch.indices(canvas_.block_pixels())) {}

  void run() const {
    const Geometry& g = a_.geometry;
    static constexpr Index kOneRun = 0;
    const Index inputs = g.group_inputs(), outputs = g.group_outputs();
    const Index run = canvas_.run_taps() * inputs;
    float* const canvas = canvas_.blank(a_.dx);
    for (Index line = 0; line < canvas_.lines(); line += canvas_.block_lines) {
      const Index count = canvas_.pixel_offsets(line, pixels_);
      deal_pixels(count);
      const float* dy = a_.dy + (out_rows_.begin + line) * g.out_w * g.out_c;
      const float* panels = a_.packed;
      for (Index group = 0; group < g.groups; ++group) {
        const Patches left{dy + group * outputs, sources_, &kOneRun, 1, outputs, 1, ahead_};
        for (Index index = 0; index < canvas_.runs(); ++index) {
          float* const start = canvas + canvas_.run_offset(index) + group * inputs;
          for (Index c = 0; c < run; c += kPanel) {
            if (!channels_.holds(c % g.in_c)) continue;
            const Right right{panels + c * outputs, panel_width(run - c)};
            Product<Patches, Scatter>(count, run - c)(left, right, {start + c, places_});
          }
          panels += round_up(run, kLanes) * outputs;
        }
      }
    }
    canvas_.write_back(a_.dx, rows_, channels_);
  }

 private:
  // A slice of whole images takes every window, so that its lines of dy are contiguous.
  static Range windows_touching(const Geometry& g, Range rows) {
    if (rows.size() == g.in_h) return {0, g.out_h};
    const Index reach = (g.kernel_h - 1) * g.dilation_h;
    const Index begin = clamp(ceil_div(rows.begin + g.top - reach, g.stride_h), 0, g.out_h);
    return {begin, clamp(ceil_div(rows.end + g.top, g.stride_h), begin, g.out_h)};
  }

  // Neighbours' patches overlap, and a load that partly overlaps a recent store stalls. This
  // order keeps neighbours a register tile apart.
  void deal_pixels(Index count) const {
    const Index hands = ceil_div(count, 12);
    Index next = 0;
    for (Index hand = 0; hand < hands; ++hand) {
      for (Index pixel = hand; pixel < count; pixel += hands, ++next) {
        sources_[next] = pixel * a_.geometry.out_c;
        places_[next] = pixels_[pixel];
      }
    }
  }

  InputGradient a_;
  Lookahead* ahead_;
  Range rows_, channels_, out_rows_;
  Canvas canvas_;
  Index *pixels_, *sources_, *places_;
};

}  // namespace

extern constexpr Kernel conv_backward_kernels[] = {
    kernel<KernelGradient, ConvKernelGradient>("conv_kernel_gradient"),
    kernel<InputGradient, ConvInputGradient>("conv_input_gradient"),
    {}};

}  // namespace pyconv::PYCONV_ISA
