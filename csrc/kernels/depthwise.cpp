// Depthwise convolution: each channel has a kernel of its own, in (kernel_h, kernel_w, channels).
//
// One vector of channels at a time is copied onto a small canvas with its padding, where its pixels
// lie side by side and stay in the first-level cache. An input that is still to be scaled and
// activated gets that during the copy.
#include "activation.h"
#include "columns.h"

namespace pyconv::PYCONV_ISA {
namespace {

constexpr Index kCanvasFloats = 6144, kMinBandRows = 8;
constexpr int kMaxTile = kRegisters == 32 ? 10 : 6;

// A window along one axis. Output number q is stored at `out_first + q * out_step`. Its tap t reads
// position `q * stride + offset + t * gap`, with kernel entry `entry + t * entry_step`.
struct Stencil {
  Index taps, entry, entry_step, offset, gap, stride, out_first, out_step;

  static Stencil forward(Index size, Index stride, Index dilation, Index before) {
    return {size, 0, 1, -before, dilation, stride, 0, 1};
  }

  // The gradient of the inputs that are `phase` past a multiple of the stride: a window over dy.
  static Stencil backward(Index size, Index stride, Index dilation, Index before, Index phase) {
    Stencil s{0, 0, -1, 0, 1, 1, phase, stride};
    for (Index entry = size - 1; entry >= 0; --entry) {
      const Index distance = phase + before - entry * dilation;
      if (distance % stride != 0) continue;
      if (s.taps == 0) s.entry = entry, s.offset = distance / stride;
      if (s.taps == 1) s.entry_step = entry - s.entry, s.gap = distance / stride - s.offset;
      ++s.taps;
    }
    return s;
  }

  // The outputs that are stored within `range`.
  Range outputs(Range range) const {
    return {ceil_div(range.begin - out_first, out_step), ceil_div(range.end - out_first, out_step)};
  }

  Range reach(Range outputs) const {
    return {outputs.begin * stride + offset,
            (outputs.end - 1) * stride + offset + (taps - 1) * gap + 1};
  }

  // The taps of output q that read within `range`.
  PYCONV_INLINE Range taps_within(Index q, Range range) const {
    const Index start = q * stride + offset;
    if (gap == 1) return {max(0, range.begin - start), min(taps, range.end - start)};
    return {max(0, ceil_div(range.begin - start, gap)),
            min(taps, ceil_div(range.end - start, gap))};
  }

  // How many adjacent taps share their loads.
  int run_length() const {
    if (gap > 1 || stride > 2) return 1;
    return taps % 7 == 0 ? 7 : taps % 5 == 0 ? 5 : taps % 3 == 0 ? 3 : taps % 2 == 0 ? 2 : 1;
  }
};

// Some rows of one vector of channels. Columns outside the image hold zeros.
class Canvas {
 public:
  Canvas(const Plane& plane, Range columns, Index max_rows, Scratch& scratch)
      : plane_(plane),
        columns_{min(0, columns.begin), max(plane.width, columns.end)},
        pitch(columns_.size() * kLanes),
        floats_(min(max_rows, plane.height) * pitch),
        data_(scratch.floats(floats_)) {}

  void prepare() const {
    if (columns_.size() > plane_.width) clear(data_, floats_);
  }

  PYCONV_INLINE float* at(Index row, Index column) const {
    return data_ + (row - rows.begin) * pitch + (column - columns_.begin) * kLanes;
  }

  // `coefficients` is null, or has the rows center, scale and shift.
  void read(const float* x, Index image, Range wanted, Index c, const float* coefficients = nullptr,
            const Fused& activation = {}) {
    rows = {max(0, wanted.begin), min(plane_.height, wanted.end)};
    const Index channels = plane_.channels;
    x += (image * plane_.height + rows.begin) * plane_.width * channels + c;
    if (!coefficients) return fill(x, [](Vec value) { return value; });
    const Vec center = load(coefficients + c), scale = load(coefficients + channels + c);
    const Vec shift = load(coefficients + 2 * channels + c);
    with_activation(activation, [&](auto activate) {
      fill(x, [=](Vec value) { return activate(fma(value - center, scale, shift)); });
    });
  }

 private:
  template <class Change>
  PYCONV_LOOP_BODY void fill(const float* x, const Change change) const {
    const Index width = plane_.width, channels = plane_.channels, step = pitch;
    float* line = at(rows.begin, 0);
    for (Index row = rows.size(); row > 0; --row, line += step)
      for (Index column = 0; column < width; ++column, x += channels)
        store(line + column * kLanes, change(load(x)));
  }

  Plane plane_;
  Range columns_;

 public:
  Range rows{};
  const Index pitch;

 private:
  Index floats_;
  float* data_;
};

// How many output rows share a canvas, at `floats` for each.
Index band_rows(Index rows, Index floats) {
  return even_blocks(rows, max(kMinBandRows, kCanvasFloats / floats));
}

// Slides a window over a canvas. Pointers are at the vector's first channel.
struct Sweep {
  const Canvas* canvas;
  Stencil down, across;
  const float* kernel;
  Index kernel_w, channels, lanes;
  float* y;  // of the image
  Index y_width;
  Vec bias, floor, ceiling;
};

// `Columns` outputs at a time, from runs of `Run` taps. A `Stride` of 0 is the stencil's own.
template <int Run, int Stride, int Columns>
PYCONV_LOOP_BODY void sweep_tiles(const Sweep& sweep, Range rows, Range columns) {
  const Stencil down = sweep.down, across = sweep.across;
  const Index channels = sweep.channels, lanes = sweep.lanes, runs = across.taps / Run;
  const Index step = (Stride ? Stride : across.stride) * kLanes,
              pitch = sweep.canvas->pitch * down.gap;
  const Index next_entry = across.entry_step * channels, next_run = Run * across.gap * kLanes;
  const Index next_kernel_row = down.entry_step * sweep.kernel_w * channels;
  const Index next_output = across.out_step * channels;
  const Vec bias = sweep.bias, floor = sweep.floor, ceiling = sweep.ceiling;
  for (Index row = rows.begin; row < rows.end; ++row) {
    const Range taps = down.taps_within(row, sweep.canvas->rows);
    const float* x = sweep.canvas->at(row * down.stride + down.offset + taps.begin * down.gap,
                                      columns.begin * across.stride + across.offset);
    const float* const kernel = sweep.kernel + taps.begin * next_kernel_row +
                                (down.entry * sweep.kernel_w + across.entry) * channels;
    float* y =
        sweep.y +
        ((down.out_first + row * down.out_step) * sweep.y_width + across.out_first) * channels +
        columns.begin * next_output;
    for (Index column = columns.begin; column < columns.end;
         column += Columns, x += Columns * step) {
      Vec sum[Columns];
      PYCONV_UNROLL for (int t = 0; t < Columns; ++t) sum[t] = bias;
      const auto add_run = [&](const float* from, const float* entry) {
        Vec weight[Run];
        PYCONV_UNROLL for (int k = 0; k < Run; ++k, entry = opaque(entry + next_entry)) weight[k] =
            load(entry);
        if constexpr (Run == 1) {
          PYCONV_UNROLL for (int t = 0; t < Columns; ++t, from = opaque(from + step)) sum[t] =
              fma(load(from), weight[0], sum[t]);
        } else {
          PYCONV_UNROLL for (int i = 0; i < (Columns - 1) * Stride + Run; ++i) {
            const Vec value = in_register(load(from + i * kLanes));
            PYCONV_UNROLL for (int k = 0; k < Run; ++k) {
              const int t = (i - k) / Stride;
              if (i >= k && (i - k) % Stride == 0 && t < Columns)
                sum[t] = fma(value, weight[k], sum[t]);
            }
          }
        }
      };
      for (Index run = 0; run < runs; ++run) {
        const float *from = x + run * next_run, *entry = kernel + run * Run * next_entry;
        for (Index i = taps.size(); i > 0; --i, from += pitch, entry += next_kernel_row)
          add_run(from, entry);
      }
      const auto write = [&](Index count) {
        PYCONV_UNROLL for (int t = 0; t < Columns; ++t, y = opaque(y + next_output))
            store(y, clip(sum[t], floor, ceiling), count);
      };
      lanes >= kLanes ? write(kLanes) : write(lanes & (kLanes - 1));
    }
  }
}

// Calls use(run, stride) with the two as types, whose `value` is a template's argument.
template <int Value>
struct Constant {
  static constexpr int value = Value;
};

template <class Use>
void with_run(const Stencil& across, Use use) {
  const auto strided = [&](auto run) {
    across.stride == 1 ? use(run, Constant<1>()) : use(run, Constant<2>());
  };
  switch (across.taps ? across.run_length() : 1) {
    case 7:
      return strided(Constant<7>());
    case 5:
      return strided(Constant<5>());
    case 3:
      return strided(Constant<3>());
    case 2:
      return strided(Constant<2>());
    default:
      return use(Constant<1>(), Constant<0>());
  }
}

// A row's outputs, cut into register tiles of nearly equal width.
class Tiling {
 public:
  Tiling() = default;
  Tiling(const Stencil& across, Index columns) : columns_(columns) {
    const Index tiles = max(1, ceil_div(columns, kMaxTile)), width = columns / tiles;
    wide_columns_ = columns % tiles * (width + 1);
    with_run(across, [&](auto run, auto stride) {
      wide_ = tiles_of<decltype(run)::value, decltype(stride)::value, kMaxTile>(width + 1);
      narrow_ = tiles_of<decltype(run)::value, decltype(stride)::value, kMaxTile>(width);
    });
  }

  void operator()(const Sweep& sweep, Range rows) const {
    if (wide_columns_ > 0) wide_(sweep, rows, {0, wide_columns_});
    if (wide_columns_ < columns_) narrow_(sweep, rows, {wide_columns_, columns_});
  }

 private:
  using Tiles = void (*)(const Sweep&, Range, Range);

  template <int Run, int Stride, int Columns>
  static Tiles tiles_of(Index columns) {
    if constexpr (Columns > 1)
      if (columns < Columns) return tiles_of<Run, Stride, Columns - 1>(columns);
    return sweep_tiles<Run, Stride, Columns>;
  }

  Index columns_, wide_columns_;
  Tiles wide_, narrow_;
};

// What the forward pass and the kernel's gradient share: the input, a band of windows at a time.
class Windows {
 public:
  Windows(const Geometry& g, const Slice& slice, Scratch& scratch)
      : down(Stencil::forward(g.kernel_h, g.stride_h, g.dilation_h, g.top)),
        across(Stencil::forward(g.kernel_w, g.stride_w, g.dilation_w, g.left)),
        rows_(rows_of(slice, g.out_h)),
        channels_(channels_of(slice, g.out_c)),
        images_(slice.images),
        band(band_rows(rows_.size(), g.stride_h * (g.in_w + g.kernel_w) * kLanes)),
        canvas({g.in_h, g.in_w, g.in_c}, across.reach({0, g.out_w}), down.reach({0, band}).size(),
               scratch) {}

  // Calls visit(image, output rows, channel) with the canvas filled for them.
  template <class Arguments, class Visit>
  PYCONV_INLINE void for_each(const Arguments& a, Visit visit) {
    canvas.prepare();
    for (Index image = 0; image < images_; ++image) {
      for (Index row = rows_.begin; row < rows_.end; row += band) {
        const Range rows{row, min(row + band, rows_.end)};
        for (Index c = channels_.begin; c < channels_.end; c += kLanes) {
          canvas.read(a.x, image, down.reach(rows), c, a.coefficients, a.x_activation);
          visit(image, rows, c);
        }
      }
    }
  }

  const Stencil down, across;

 private:
  Range rows_, channels_;
  Index images_;

 public:
  const Index band;
  Canvas canvas;
};

// The slice's rows and channels are y's. `activation` is a `Clip`.
PYCONV_ARGUMENTS(Forward, In x, coefficients, kernel, bias; Out y; Geometry geometry;
                 Fused x_activation, activation;);

class DepthwiseForward {
 public:
  DepthwiseForward(const Forward& a, const Slice& slice, Scratch& scratch)
      : a_(a), windows_(a.geometry, slice, scratch) {}

  void run() {
    const Geometry& g = a_.geometry;
    const Tiling tiling(windows_.across, g.out_w);
    const Clip clip(a_.activation);
    Sweep sweep{
        &windows_.canvas, windows_.down, windows_.across, nullptr,    g.kernel_w,  g.out_c, 0,
        nullptr,          g.out_w,       zero(),          clip.floor, clip.ceiling};
    windows_.for_each(a_, [&](Index image, Range rows, Index c) {
      sweep.kernel = a_.kernel + c, sweep.bias = load(a_.bias + c), sweep.lanes = g.out_c - c;
      sweep.y = a_.y + image * g.out_h * g.out_w * g.out_c + c;
      tiling(sweep, rows);
    });
  }

 private:
  Forward a_;
  Windows windows_;
};

// Adds to the kernel's entries the products of some rows of dy with the inputs that they read.
template <int Run, int Stride>
PYCONV_LOOP_BODY void correlate(const Windows& windows, const Canvas& dy, Index width,
                                float* dkernel, Index channels, Index lanes) {
  constexpr int kBlock = 5, kWays = Run <= 3 ? 3 : kRegisters == 32 ? 2 : 1;
  const Stencil down = windows.down, across = windows.across;
  const Index step = (Stride ? Stride : across.stride) * kLanes;
  const Range held = windows.canvas.rows;
  for (Index i = 0; i < down.taps; ++i) {
    const Index offset = down.offset + i * down.gap;
    const Index first = max(dy.rows.begin, ceil_div(held.begin - offset, down.stride));
    const Index end = min(dy.rows.end, ceil_div(held.end - offset, down.stride));
    for (Index j = 0; j < across.taps && first < end; j += Run) {
      Vec sum[kWays][Run];
      PYCONV_UNROLL for (int k = 0; k < kWays * Run; ++k) sum[k / Run][k % Run] = zero();
      for (Index row = first; row < end; ++row) {
        const float* x =
            windows.canvas.at(row * down.stride + offset, across.offset + j * across.gap);
        const float* gradient = dy.at(row, 0);
        const auto add = [&](auto block) {
          constexpr int kColumns = decltype(block)::value;
          Vec value[kColumns];
          PYCONV_UNROLL for (int t = 0; t < kColumns; ++t) value[t] = load(gradient + t * kLanes);
          if constexpr (Run == 1) {
            PYCONV_UNROLL for (int t = 0; t < kColumns; ++t) sum[t % kWays][0] =
                fma(load(x + t * step), value[t], sum[t % kWays][0]);
          } else {
            PYCONV_UNROLL for (int n = 0; n < (kColumns - 1) * Stride + Run; ++n) {
              const Vec input = in_register(load(x + n * kLanes));
              PYCONV_UNROLL for (int k = 0; k < Run; ++k) {
                const int t = (n - k) / Stride;
                if (n >= k && (n - k) % Stride == 0 && t < kColumns)
                  sum[t % kWays][k] = fma(input, value[t], sum[t % kWays][k]);
              }
            }
          }
          x += kColumns * step, gradient += kColumns * kLanes;
        };
        Index left = width;
        for (; left >= kBlock; left -= kBlock) add(Constant<kBlock>());
        for (; left >= 2; left -= 2) add(Constant<2>());
        if (left) add(Constant<1>());
      }
      PYCONV_UNROLL for (int k = 0; k < Run; ++k) {
        PYCONV_UNROLL for (int way = 1; way < kWays; ++way) sum[0][k] = sum[0][k] + sum[way][k];
        add_to(dkernel + (i * across.taps + j + k) * channels, sum[0][k], lanes);
      }
    }
  }
}

// The slice's rows and channels are dy's.
PYCONV_ARGUMENTS(KernelGradient, In x, coefficients, dy; Out dkernel; Geometry geometry;
                 Fused x_activation;);

class DepthwiseKernelGradient {
 public:
  DepthwiseKernelGradient(const KernelGradient& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        slice_(slice),
        windows_(a.geometry, slice, scratch),
        dy_({a.geometry.out_h, a.geometry.out_w, a.geometry.out_c}, {}, windows_.band, scratch) {}

  void run() {
    const Geometry& g = a_.geometry;
    if (slice_.fresh)
      clear_channels(a_.dkernel, g.kernel_h * g.kernel_w, g.out_c, channels_of(slice_, g.out_c));
    decltype(&correlate<1, 0>) add = nullptr;
    with_run(windows_.across, [&](auto run, auto stride) {
      add = correlate<decltype(run)::value, decltype(stride)::value>;
    });
    windows_.for_each(a_, [&](Index image, Range rows, Index c) {
      dy_.read(a_.dy, image, rows, c);
      add(windows_, dy_, g.out_w, a_.dkernel + c, g.out_c, g.out_c - c);
    });
  }

 private:
  KernelGradient a_;
  const Slice& slice_;
  Windows windows_;
  Canvas dy_;
};

// The slice's rows and channels are dx's.
PYCONV_ARGUMENTS(InputGradient, In dy, kernel; Out dx; Geometry geometry;);

class DepthwiseInputGradient {
 public:
  DepthwiseInputGradient(const InputGradient& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        g_(a.geometry),
        slice_(slice),
        rows_(rows_of(slice, g_.in_h)),
        band_(band_rows(rows_.size(), (g_.in_w + g_.kernel_w) * kLanes / g_.stride_h + 1)),
        canvas_({g_.out_h, g_.out_w, g_.out_c},
                touching({0, g_.in_w}, g_.kernel_w, g_.stride_w, g_.dilation_w, g_.left),
                band_ + g_.kernel_h * g_.dilation_h, scratch),
        phases_{min(g_.stride_h, g_.in_h), min(g_.stride_w, g_.in_w)},
        down_(reinterpret_cast<Stencil*>(
            scratch.indices(phases_[0] * sizeof(Stencil) / sizeof(Index)))),
        across_(reinterpret_cast<Across*>(
            scratch.indices(phases_[1] * sizeof(Across) / sizeof(Index)))) {}

  void run() {
    for (Index phase = 0; phase < phases_[0]; ++phase)
      down_[phase] = Stencil::backward(g_.kernel_h, g_.stride_h, g_.dilation_h, g_.top, phase);
    for (Index phase = 0; phase < phases_[1]; ++phase) {
      const Stencil s = Stencil::backward(g_.kernel_w, g_.stride_w, g_.dilation_w, g_.left, phase);
      across_[phase] = {s, Tiling(s, s.outputs({0, g_.in_w}).end)};
    }
    const Range channels = channels_of(slice_, g_.in_c);
    canvas_.prepare();
    for (Index image = 0; image < slice_.images; ++image)
      for (Index row = rows_.begin; row < rows_.end; row += band_)
        for (Index c = channels.begin; c < channels.end; c += kLanes)
          spread(image, {row, min(row + band_, rows_.end)}, c);
  }

 private:
  struct Across {
    Stencil stencil;
    Tiling tiling;
  };

  // The windows that cover some inputs.
  static Range touching(Range inputs, Index size, Index stride, Index dilation, Index before) {
    return {ceil_div(inputs.begin + before - (size - 1) * dilation, stride),
            ceil_div(inputs.end + before, stride)};
  }

  void spread(Index image, Range rows, Index c) {
    canvas_.read(a_.dy, image, touching(rows, g_.kernel_h, g_.stride_h, g_.dilation_h, g_.top), c);
    float* const dx = a_.dx + image * g_.in_h * g_.in_w * g_.in_c + c;
    Sweep sweep{&canvas_,    {}, {},      a_.kernel + c, g_.kernel_w,      g_.in_c,
                g_.in_c - c, dx, g_.in_w, zero(),        splat(-INFINITY), splat(INFINITY)};
    for (Index i = 0; i < phases_[0]; ++i) {
      sweep.down = down_[i];
      const Range outputs = sweep.down.outputs(rows);
      for (Index j = 0; j < phases_[1]; ++j) {
        sweep.across = across_[j].stencil;
        across_[j].tiling(sweep, outputs);
      }
    }
  }

  InputGradient a_;
  Geometry g_;
  const Slice& slice_;
  Range rows_;
  Index band_;
  Canvas canvas_;
  Index phases_[2];
  Stencil* down_;
  Across* across_;
};

// The gradient of a grouped kernel (taps, inputs, blocks × groups × outputs), from the diagonals of
// those of its dense blocks (blocks, taps, groups × inputs, groups × outputs).
PYCONV_ARGUMENTS(Diagonals, In dense; Out dkernel; Index blocks, taps, groups, inputs, outputs;);

void take_diagonals(const Diagonals& a, const Slice& slice) {
  const Index width = a.groups * a.outputs;
  const Range blocks = channels_of(slice, a.blocks);
  for (Index block = blocks.begin; block < blocks.end; ++block) {
    const float* row = a.dense + block * a.taps * a.groups * a.inputs * width;
    for (Index tap = 0; tap < a.taps; ++tap)
      for (Index first = 0; first < width; first += a.outputs)
        for (Index k = tap * a.inputs; k < (tap + 1) * a.inputs; ++k, row += width)
          copy(row + first, a.dkernel + (k * a.blocks + block) * width + first, a.outputs);
  }
}

}  // namespace

extern constexpr Kernel depthwise_kernels[] = {
    kernel<Forward, DepthwiseForward>("depthwise_forward"),
    kernel<KernelGradient, DepthwiseKernelGradient>("depthwise_kernel_gradient"),
    kernel<InputGradient, DepthwiseInputGradient>("depthwise_input_gradient"),
    kernel<Diagonals, take_diagonals>("take_diagonals"),
    {}};

}  // namespace pyconv::PYCONV_ISA
