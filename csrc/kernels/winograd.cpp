// Convolution by Winograd's algorithm, in all three passes. With V = Bᵀ x B, U = G kernel Gᵀ and
// Z = A dy Aᵀ, each of a tile's places is one matrix product over the channels:
//
//   y = Aᵀ (V U) A        dx += B (Z Uᵀ) Bᵀ        dkernel = Gᵀ (Vᵀ Z) G
//
// The backward pass is the transpose of the forward one, so both gradients share Z and the
// forward tiles. A stride splits the input and the kernel into phases, each of stride 1, which
// count as further input channels. Each group is a convolution of its own.
#include "product.h"
#include "winograd_transforms.h"

namespace pyconv::PYCONV_ISA {
namespace {

Geometry one_group(Geometry g) {
  g.in_c = g.group_inputs(), g.out_c = g.group_outputs();
  return g;
}

// F(tile, taps) laid over one group of a convolution.
struct Layout {
  Layout(const Geometry& geometry, Index tile, Index taps)
      : g(one_group(geometry)),
        x_step(geometry.in_c),
        y_step(geometry.out_c),
        tile(tile),
        side(tile + taps - 1),
        places(side * side),
        phases(g.stride_h * g.stride_w),
        tile_rows(ceil_div(g.out_h, tile)),
        per_row(ceil_div(g.out_w, tile)),
        live_rows(side - (ceil_div(g.kernel_h, g.stride_h) < taps)),
        live_columns(side - (ceil_div(g.kernel_w, g.stride_w) < taps)),
        transform(transforms_for(tile, taps)) {}

  Geometry g;
  Index x_step, y_step;  // from pixel to pixel, past the other groups
  Index tile, side, places, phases, tile_rows, per_row;
  // A kernel with fewer taps than the transform has only zeros in the last row or column of places.
  Index live_rows, live_columns;
  Transforms transform;

  Grid input_grid(Index phase, Range rows) const {
    const Index top = phase / g.stride_w - g.top, left = phase % g.stride_w - g.left;
    return {(top * g.in_w + left) * x_step,
            g.in_h * g.in_w * x_step,
            g.stride_h * g.in_w * x_step,
            g.stride_w * x_step,
            {ceil_div(rows.begin - top, g.stride_h), ceil_div(rows.end - top, g.stride_h)},
            {ceil_div(-left, g.stride_w), ceil_div(g.in_w - left, g.stride_w)},
            tile};
  }

  Grid output_grid(Index pool, Range rows) const {
    const Index width = g.out_w / pool, row_stride = width * y_step;
    return {0, g.out_h / pool * row_stride, row_stride, y_step, rows, {0, width}, tile / pool};
  }

  Taps taps_of(Index phase) const {
    const Index tap = g.in_c * y_step;
    return {ceil_div(g.kernel_h - phase / g.stride_w, g.stride_h),
            ceil_div(g.kernel_w - phase % g.stride_w, g.stride_w), g.stride_h * g.kernel_w * tap,
            g.stride_w * tap, y_step};
  }

  Index first_tap(Index group, Index phase) const {
    return (phase / g.stride_w * g.kernel_w + phase % g.stride_w) * g.in_c * y_step +
           group * g.out_c;
  }

  // In both packed forms a place has an odd number of rows, to spread places over the cache sets.
  // U is [group][panel of out_c][place][phase][in_c][width].
  Spectrum forward_panel(const float* packed, Index group, Index c) const {
    const Index width = panel_width(g.out_c - c), depth = phases * g.in_c | 1;
    const Index column = group * round_up(g.out_c, kLanes) + c;
    return {const_cast<float*>(packed) + column * places * depth, depth * width, width};
  }

  // Uᵀ is [group][phase][panel of in_c][place][out_c][width].
  Spectrum backward_panel(const float* packed, Index group, Index phase, Index c) const {
    const Index width = panel_width(g.in_c - c);
    const Index column = (group * phases + phase) * round_up(g.in_c, kLanes) + c;
    return {const_cast<float*>(packed) + column * places * (g.out_c | 1), (g.out_c | 1) * width,
            width};
  }

  // Both strides avoid large powers of two, which would put a tile's vectors in one cache set.
  Spectrum take(Scratch& scratch, Index items, Index channels) const {
    Index item_stride = round_up(channels, kLanes);
    if (item_stride % 128 == 0) item_stride += kLineFloats;
    const Index place_stride = (ceil_div(items * item_stride, kLineFloats) | 1) * kLineFloats;
    return {scratch.floats(places * place_stride), place_stride, item_stride};
  }

  // to[place] = left[place] × right[place]; `left` starts at place 0.
  void multiply(Matrix left, Index left_stride, const Spectrum& right, Index rows, Index columns,
                const Spectrum& to, Lookahead& ahead) const {
    constexpr Index kCachedWeights = 1 << 18;
    const bool right_is_weights = left.step_stride == 1;
    const bool streams = right_is_weights && places * phases * g.in_c * y_step > kCachedWeights;
    const Product<Matrix, Store> product(rows, round_up(columns, kLanes));
    const Product<StreamedMatrix, Store> streamed(rows, round_up(columns, kLanes));
    for (Index place = 0, column = 0; place < places; ++place, left.data += left_stride) {
      const bool live = place < live_rows * side && column < live_columns;
      column = column + 1 < side ? column + 1 : 0;
      const Right panel{right.data + place * right.place_stride, right.item_stride};
      const Store output{to.data + place * to.place_stride, to.item_stride, false};
      if (!live) {
        clear(output.data, rows * output.stride);
      } else if (streams) {
        streamed({left, panel.data + right.place_stride, double(panel.stride) / double(rows)},
                 panel, output);
      } else {
        fetch_ahead(ahead, rows * left.depth * ceil_div(columns, kLanes));
        product(left, panel, output);
      }
    }
  }
};

Spectrum shifted(Spectrum spectrum, Index floats) {
  spectrum.data += floats;
  return spectrum;
}

// U, or with `transposed` Uᵀ. The slice's channels are the packed matrix's columns.
PYCONV_ARGUMENTS(Pack, In kernel; Out packed; Geometry geometry; Index tile, taps, transposed;);

class WinogradPack {
 public:
  WinogradPack(const Pack& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        layout_(a.geometry, a.tile, a.taps),
        channels_(channels_of(slice, a.transposed ? layout_.g.in_c : layout_.g.out_c)),
        turned_(scratch.floats(a.transposed ? a.taps * a.taps * kTurnedTap : 0)) {}

  void run() const {
    for (Index group = 0; group < layout_.g.groups; ++group) pack(group);
  }

 private:
  void pack(Index group) const {
    const Geometry& g = layout_.g;
    for (Index c = channels_.begin; c < channels_.end; c += kPanel) {
      const Index count = min(kPanel, channels_.end - c);
      for (Index phase = 0; phase < layout_.phases; ++phase) {
        if (a_.transposed) {
          pack_transposed(group, phase, c, count);
        } else {
          const Spectrum panel = layout_.forward_panel(a_.packed, group, c);
          layout_.transform.kernel(a_.kernel + layout_.first_tap(group, phase) + c,
                                   layout_.taps_of(phase), g.in_c, count,
                                   shifted(panel, phase * g.in_c * panel.item_stride));
        }
      }
    }
  }

  static constexpr Index kTurnedRows = 16, kTurnedTap = kTurnedRows * kPanel;

  void pack_transposed(Index group, Index phase, Index c, Index count) const {
    const Index out_c = layout_.g.out_c;
    const Taps taps = layout_.taps_of(phase);
    const Taps turned{taps.rows, taps.columns, taps.columns * kTurnedTap, kTurnedTap, kPanel};
    const Spectrum panel = layout_.backward_panel(a_.packed, group, phase, c);
    for (Index row = 0; row < out_c; row += kTurnedRows) {
      const Index rows = min(kTurnedRows, out_c - row);
      const float* corner = a_.kernel + layout_.first_tap(group, phase) + c * layout_.y_step + row;
      for (Index i = 0; i < taps.rows; ++i)
        for (Index j = 0; j < taps.columns; ++j)
          transpose(corner + i * taps.row_stride + j * taps.column_stride, layout_.y_step, count,
                    rows, turned_ + i * turned.row_stride + j * turned.column_stride, kPanel);
      layout_.transform.kernel(turned_, turned, rows, count,
                               shifted(panel, row * panel.item_stride));
    }
  }

  Pack a_;
  Layout layout_;
  Range channels_;
  float* turned_;
};

// As conv_forward. At most `block` tiles are in the Winograd domain at a time.
PYCONV_ARGUMENTS(Forward, In x, packed, bias; Out y, winners; Geometry geometry;
                 Index tile, taps, block, relu, pooled;);

class WinogradForward {
 public:
  WinogradForward(const Forward& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        layout_(a.geometry, a.tile, a.taps),
        ahead_(slice.ahead),
        pool_(a.pooled ? 2 : 1),
        grid_(layout_.output_grid(pool_, rows_of(slice, a.geometry.out_h / pool_))),
        channels_(channels_of(slice, layout_.g.out_c)),
        tile_rows_{grid_.rows.begin / grid_.tile_step, ceil_div(grid_.rows.end, grid_.tile_step)},
        tiles_(slice.images * tile_rows_.size() * layout_.per_row),
        block_(even_blocks(tiles_, a.block)),
        v_(layout_.take(scratch, block_,
                        (layout_.phases - 1) * layout_.g.in_c + round_up(layout_.g.in_c, kLanes))),
        products_(layout_.take(scratch, block_, min(kPanel, layout_.g.out_c))) {}

  void run() const {
    const Geometry& g = layout_.g;
    for (Index first = 0; first < tiles_; first += block_) {
      const Tiles tiles{{first, min(first + block_, tiles_)}, tile_rows_, layout_.per_row};
      for (Index group = 0; group < g.groups; ++group) convolve(tiles, group);
    }
  }

 private:
  void convolve(const Tiles& tiles, Index group) const {
    const Geometry& g = layout_.g;
    // Each phase overwrites the unused lanes of the one before.
    for (Index phase = 0; phase < layout_.phases; ++phase)
      layout_.transform.input(a_.x + group * g.in_c, layout_.input_grid(phase, {0, g.in_h}), tiles,
                              g.in_c, shifted(v_, phase * g.in_c));
    for (Index c = channels_.begin; c < channels_.end; c += kPanel) {
      const Index count = min(kPanel, channels_.end - c);
      layout_.multiply({v_.data, v_.item_stride, 1, layout_.phases * g.in_c}, v_.place_stride,
                       layout_.forward_panel(a_.packed, group, c), tiles.numbers.size(), count,
                       products_, ahead_);
      const Index at = group * g.out_c + c;
      float* winners = a_.winners ? a_.winners + at : nullptr;
      layout_.transform.output(products_, grid_, tiles, count,
                               {a_.y + at, winners, a_.bias + at, a_.relu != 0, a_.pooled != 0});
    }
  }

  Forward a_;
  Layout layout_;
  Lookahead& ahead_;
  Index pool_;
  Grid grid_;
  Range channels_, tile_rows_;
  Index tiles_, block_;
  Spectrum v_, products_;
};

// dx and dkernel, either of which may be null. The slice's rows and channels are x's.
PYCONV_ARGUMENTS(Backward, In x, packed, dy, winners; Out dx, dkernel; Geometry geometry;
                 Index tile, taps, block, pooled;);

class WinogradBackward {
 public:
  WinogradBackward(const Backward& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        layout_(a.geometry, a.tile, a.taps),
        ahead_(slice.ahead),
        images_(slice.images),
        fresh_(slice.fresh),
        rows_(rows_of(slice, a.geometry.in_h)),
        channels_(channels_of(slice, layout_.g.in_c)),
        owned_{first_tile_row(rows_.begin), first_tile_row(rows_.end)},
        block_(even_blocks(images_ * owned_.size() * layout_.per_row, a.block)),
        panel_rows_(min(kPanel, layout_.g.in_c)),
        z_(layout_.take(scratch, block_, layout_.g.out_c)),
        v_(layout_.take(scratch, block_, panel_rows_)),
        du_(layout_.take(scratch, panel_rows_, min(kPanel, layout_.g.out_c))) {}

  void run() const {
    const Geometry& g = layout_.g;
    if (a_.dx) {
      const Index pixels = ((images_ - 1) * g.in_h + rows_.size()) * g.in_w;
      const Range all{channels_.begin, (g.groups - 1) * g.in_c + channels_.end};
      clear_channels(a_.dx + rows_.begin * g.in_w * layout_.x_step, pixels, layout_.x_step, all);
      // Tiles of the band above reach into these rows.
      const Index overlap = (layout_.side - layout_.tile) * g.stride_h;
      const Index reaching = max(0, rows_.begin + g.top - overlap) / (layout_.tile * g.stride_h);
      if (reaching < owned_.begin) run_tile_rows({reaching, owned_.begin}, nullptr);
    }
    run_tile_rows(owned_, a_.dkernel);
  }

 private:
  // A tile counts towards dkernel in the band that holds its first row.
  Index first_tile_row(Index row) const {
    const Geometry& g = layout_.g;
    if (row == 0) return 0;
    if (row == g.in_h) return layout_.tile_rows;
    return min(layout_.tile_rows, ceil_div(row + g.top, layout_.tile * g.stride_h));
  }

  void run_tile_rows(Range tile_rows, float* dkernel) const {
    const Index total = images_ * tile_rows.size() * layout_.per_row, pool = a_.pooled ? 2 : 1;
    const Grid dy_grid = layout_.output_grid(pool, {0, a_.geometry.out_h / pool});
    // A band without tiles still runs once, to write its zeros.
    for (Index first = 0; first < max(total, 1); first += block_) {
      const Tiles tiles{{first, min(first + block_, total)}, tile_rows, layout_.per_row};
      for (Index group = 0; group < layout_.g.groups; ++group) {
        const Index outputs = layout_.g.out_c, at = group * outputs;
        layout_.transform.output_gradient(a_.dy + at, a_.winners ? a_.winners + at : nullptr,
                                          dy_grid, tiles, outputs, z_);
        for (Index phase = 0; phase < layout_.phases; ++phase) {
          for (Index c = channels_.begin; c < channels_.end; c += kPanel) {
            const Range panel{c, min(c + kPanel, channels_.end)};
            if (dkernel) kernel_gradient(tiles, group, phase, panel, first > 0 || !fresh_);
            if (a_.dx) input_gradient(tiles, group, phase, panel);
          }
        }
      }
    }
  }

  void kernel_gradient(const Tiles& tiles, Index group, Index phase, Range panel, bool add) const {
    const Geometry& g = layout_.g;
    layout_.transform.input(a_.x + group * g.in_c + panel.begin,
                            layout_.input_grid(phase, {0, g.in_h}), tiles, panel.size(), v_);
    float* const dkernel =
        a_.dkernel + layout_.first_tap(group, phase) + panel.begin * layout_.y_step;
    for (Index c = 0; c < g.out_c; c += kPanel) {
      const Index count = min(kPanel, g.out_c - c);
      layout_.multiply({v_.data, 1, v_.item_stride, tiles.numbers.size()}, v_.place_stride,
                       shifted(z_, c), panel.size(), count, du_, ahead_);
      layout_.transform.kernel_gradient(du_, layout_.taps_of(phase), panel.size(), count, add,
                                        dkernel + c);
    }
  }

  void input_gradient(const Tiles& tiles, Index group, Index phase, Range panel) const {
    layout_.multiply({z_.data, z_.item_stride, 1, layout_.g.out_c}, z_.place_stride,
                     layout_.backward_panel(a_.packed, group, phase, panel.begin),
                     tiles.numbers.size(), panel.size(), v_, ahead_);
    layout_.transform.input_gradient(v_, layout_.input_grid(phase, rows_), tiles, panel.size(),
                                     a_.dx + group * layout_.g.in_c + panel.begin);
  }

  Backward a_;
  Layout layout_;
  Lookahead& ahead_;
  Index images_;
  bool fresh_;
  Range rows_, channels_, owned_;
  Index block_, panel_rows_;
  Spectrum z_, v_, du_;
};

}  // namespace

extern constexpr Kernel winograd_kernels[] = {
    kernel<Pack, WinogradPack>("winograd_pack"),
    kernel<Forward, WinogradForward>("winograd_forward"),
    kernel<Backward, WinogradBackward>("winograd_backward"),
    {}};

}  // namespace pyconv::PYCONV_ISA
