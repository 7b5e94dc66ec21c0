// Max pooling. A winner is the place of a window's largest value, in reading order: the first of
// equals, or a NaN. Padding never wins, and every window holds at least one pixel.
#include "epilogue.h"

namespace pyconv::PYCONV_ISA {
namespace {

// The part of one window that lies inside the image.
struct Window {
  Window(const Geometry& g, Index image, Index row, Index column) : g(g) {
    const Index top = row * g.stride_h - g.top, left = column * g.stride_w - g.left;
    start = ((image * g.in_h + top) * g.in_w + left) * g.in_c;
    rows = {max(0, -top), min(g.kernel_h, g.in_h - top)};
    columns = {max(0, -left), min(g.kernel_w, g.in_w - left)};
  }

  // Calls visit(offset in x, place in the window).
  template <class Visit>
  PYCONV_INLINE void for_pixels(Visit visit) const {
    for (Index i = rows.begin; i < rows.end; ++i)
      for (Index j = columns.begin; j < columns.end; ++j)
        visit(start + (i * g.in_w + j) * g.in_c, splat_bits(int(i * g.kernel_w + j)));
  }

  const Geometry& g;
  Index start;
  Range rows, columns;
};

// Calls visit(window, offset in y, channel) for each vector of the slice's rows of y.
template <class Visit>
PYCONV_INLINE void for_windows(const Geometry g, const Slice& slice, Visit visit) {
  const Range lines = lines_of(slice, g.out_h);
  for (Index line = lines.begin; line < lines.end; ++line) {
    const Index image = line / g.out_h, row = line % g.out_h;
    for (Index column = 0; column < g.out_w; ++column) {
      const Window window(g, image, row, column);
      for (Index c = 0; c < g.in_c; c += kLanes)
        visit(window, (line * g.out_w + column) * g.in_c + c, c);
    }
  }
}

// `winners` may be null.
PYCONV_ARGUMENTS(Forward, In x; Out y, winners; Geometry geometry;);

PYCONV_LOOP_BODY void max_pool_forward(const Forward& arguments, const Slice& slice) {
  const Forward a = arguments;
  const Index channels = a.geometry.in_c, down = a.geometry.in_w * channels;
  const bool two_by_two = a.geometry.kernel_h == 2 && a.geometry.kernel_w == 2;
  for_windows(a.geometry, slice, [&](const Window& window, Index at, Index c) {
    Pooled best{splat(-INFINITY),
                splat_bits(int(window.rows.begin * a.geometry.kernel_w + window.columns.begin))};
    if (two_by_two && window.rows.size() == 2 && window.columns.size() == 2) {
      const float* x = a.x + window.start + c;
      best = max_of_four(load(x), load(x + channels), load(x + down), load(x + down + channels));
    } else {
      window.for_pixels([&](Index from, Vec place) {
        const Vec value = load(a.x + from + c);
        const Mask wins = either(greater(value, best.value), any_nan(value, value));
        best = {select(wins, value, best.value), select(wins, place, best.winner)};
      });
    }
    store(a.y + at, best.value, channels - c);
    if (a.winners) store(a.winners + at, best.winner, channels - c);
  });
}

// y holds each window's value at its winner: the gradient of unpooling.
PYCONV_ARGUMENTS(Pick, In x, winners; Out y; Geometry geometry;);

void pick_winners(const Pick& a, const Slice& slice) {
  for_windows(a.geometry, slice, [&](const Window& window, Index at, Index c) {
    const Vec winner = load(a.winners + at);
    Vec picked = zero();
    window.for_pixels([&](Index from, Vec place) {
      picked = select(same_bits(winner, place), load(a.x + from + c), picked);
    });
    store(a.y + at, picked, a.geometry.in_c - c);
  });
}

// Each pixel of dx collects dy from the windows that it won. This is also unpooling.
// The slice's rows are dx's.
PYCONV_ARGUMENTS(Backward, In dy, winners; Out dx; Geometry geometry;);

class MaxPoolBackward {
 public:
  MaxPoolBackward(const Backward& a, const Slice& slice, Scratch& scratch)
      : a_(a),
        lines_(lines_of(slice, a.geometry.in_h)),
        columns_(reinterpret_cast<Range*>(scratch.indices(2 * a.geometry.in_w))) {}

  PYCONV_LOOP_BODY void run() const {
    const Backward a = a_;
    const Geometry& g = a.geometry;
    for (Index column = 0; column < g.in_w; ++column)
      columns_[column] = windows_over(column + g.left, g.kernel_w, g.stride_w, g.out_w);
    for (Index line = lines_.begin; line < lines_.end; ++line) {
      const Index image = line / g.in_h, row = line % g.in_h + g.top;
      const Range rows = windows_over(row, g.kernel_h, g.stride_h, g.out_h);
      float* dx = a.dx + line * g.in_w * g.in_c;
      for (Index column = 0; column < g.in_w; ++column, dx += g.in_c) {
        const Range columns = columns_[column];
        const auto at = [&](Index i, Index j) {
          return ((image * g.out_h + i) * g.out_w + j) * g.in_c;
        };
        const auto won = [&](Index i, Index j, Index c) {
          const Index place =
              (row - i * g.stride_h) * g.kernel_w + column + g.left - j * g.stride_w;
          return if_won(load(a.winners + at(i, j) + c), place, load(a.dy + at(i, j) + c));
        };
        if (rows.size() == 1 && columns.size() == 1) {
          for (Index c = 0; c < g.in_c; c += kLanes)
            store(dx + c, won(rows.begin, columns.begin, c), g.in_c - c);
          continue;
        }
        for (Index c = 0; c < g.in_c; c += kLanes) {
          Vec sum = zero();
          for (Index i = rows.begin; i < rows.end; ++i)
            for (Index j = columns.begin; j < columns.end; ++j) sum = sum + won(i, j, c);
          store(dx + c, sum, g.in_c - c);
        }
      }
    }
  }

 private:
  static Range windows_over(Index place, Index size, Index stride, Index windows) {
    return {max(0, ceil_div(place - size + 1, stride)), min(windows, place / stride + 1)};
  }

  Backward a_;
  Range lines_;
  Range* columns_;
};

}  // namespace

extern constexpr Kernel pool_kernels[] = {kernel<Forward, max_pool_forward>("max_pool_forward"),
                                          kernel<Backward, MaxPoolBackward>("max_pool_backward"),
                                          kernel<Pick, pick_winners>("pick_winners"),
                                          {}};

}  // namespace pyconv::PYCONV_ISA
