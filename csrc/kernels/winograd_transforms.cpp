#include "winograd_transforms.h"

#include "epilogue.h"
#include "winograd_math.h"

namespace pyconv::PYCONV_ISA {
namespace {

// Which elements of a tile exist, and how many lanes of a vector.
struct Whole {
  PYCONV_INLINE bool holds(int, int) const { return true; }
  PYCONV_INLINE Index lanes() const { return kLanes; }
};
struct Narrow {
  Index count;
  PYCONV_INLINE bool holds(int, int) const { return true; }
  PYCONV_INLINE Index lanes() const { return count & (kLanes - 1); }
};
struct Clipped {
  std::uint32_t rows, columns;  // a bit for each
  Index count;
  PYCONV_INLINE bool holds(int i, int j) const { return (rows >> i & 1) && (columns >> j & 1); }
  PYCONV_INLINE Index lanes() const { return count; }
};

// A bit for each of `Side` places from `first` on that lies in `range`.
template <int Side>
PYCONV_INLINE std::uint32_t places_within(Range range, Index first) {
  const auto below = [&](Index place) { return (1u << clamp(place - first, 0, Side)) - 1; };
  return below(range.end) & ~below(range.begin);
}

// Calls body(item, at, channel, part) for each tile and vector of channels. `at` is the offset of
// the tile's first element in the tensor. Only a body that `Stores` there needs to count lanes.
template <int Side, bool Stores, class Body>
PYCONV_INLINE void for_tiles(const Grid grid, const Tiles tiles, Index channels, Body body) {
  if (tiles.numbers.size() == 0) return;
  const Index line = tiles.numbers.begin / tiles.per_row;
  Index column = tiles.numbers.begin % tiles.per_row;
  Index image = line / tiles.rows.size(), row = tiles.rows.begin + line % tiles.rows.size();
  for (Index item = 0; item < tiles.numbers.size(); ++item) {
    const Index top = row * grid.tile_step, left = column * grid.tile_step;
    const Index at =
        grid.offset + image * grid.image_stride + top * grid.row_stride + left * grid.column_stride;
    if (grid.rows.begin <= top && top + Side <= grid.rows.end && grid.columns.begin <= left &&
        left + Side <= grid.columns.end) {
      Index c = 0;
      for (; c < (Stores ? channels - kLanes + 1 : channels); c += kLanes)
        body(item, at + c, c, Whole{});
      if (Stores && c < channels) body(item, at + c, c, Narrow{channels - c});
    } else {
      const std::uint32_t rows = places_within<Side>(grid.rows, top);
      const std::uint32_t columns = places_within<Side>(grid.columns, left);
      for (Index c = 0; c < channels; c += kLanes)
        body(item, at + c, c, Clipped{rows, columns, channels - c});
    }
    if (++column < tiles.per_row) continue;
    column = 0;
    if (++row == tiles.rows.end) row = tiles.rows.begin, ++image;
  }
}

// Steps through a square, one line after another, with one addition for each element.
template <class Pointer>
class Cursor {
 public:
  PYCONV_INLINE Cursor(Pointer first, Index next_line, Index next_element)
      : line_(first), at_(first), next_line_(next_line), next_element_(next_element) {}

  // Call it for each element in turn.
  PYCONV_INLINE Pointer at(int line, int element) {
    if (element > 0) return at_ = opaque(at_ + next_element_);
    return at_ = line_ = opaque(line > 0 ? line_ + next_line_ : line_);
  }

 private:
  Pointer line_, at_;
  Index next_line_, next_element_;
};

template <int N>
PYCONV_INLINE auto reader(const Spectrum& spectrum, Index item, Index c) {
  const float* first = spectrum.data + item * spectrum.item_stride + c;
  return [place = Cursor(first, spectrum.place_stride, N * spectrum.place_stride)](
             int i, int j) mutable { return load(place.at(j, i)); };
}

template <int N>
PYCONV_INLINE auto writer(const Spectrum& spectrum, Index item, Index c) {
  float* first = spectrum.data + item * spectrum.item_stride + c;
  return [place = Cursor(first, 0, spectrum.place_stride)](int i, int j, Vec value) mutable {
    store(place.at(0, i * N + j), value);
  };
}

template <int N>
PYCONV_LOOP_BODY void input(const float* x, const Grid& grid, const Tiles& tiles, Index channels,
                            const Spectrum& to) {
  const Spectrum spectrum = to;
  const Index down = grid.row_stride, right = grid.column_stride;
  for_tiles<N, false>(grid, tiles, channels, [&](Index item, Index at, Index c, auto part) {
    Cursor pixel(x + at, right, down);
    const auto read = [&](int i, int j) {
      const float* from = pixel.at(j, i);
      return part.holds(i, j) ? load(from) : zero();
    };
    transform_square<Spread<InputMatrix<N>>>(read, writer<N>(spectrum, item, c));
  });
}

template <int N>
PYCONV_LOOP_BODY void input_gradient(const Spectrum& from, const Grid& grid, const Tiles& tiles,
                                     Index channels, float* dx) {
  const Spectrum spectrum = from;
  const Index down = grid.row_stride, right = grid.column_stride;
  for_tiles<N, true>(grid, tiles, channels, [&](Index item, Index at, Index c, auto part) {
    // A row is read whole before it is written: a vector may reach into the next pixel, and a load
    // that partly overlaps a recent store stalls.
    Cursor pixel(dx + at, down, right);
    Vec row[N];
    float* places[N];
    const auto write = [&](int i, int j, Vec value) {
      places[j] = pixel.at(i, j);
      row[j] = part.holds(i, j) ? value + load(places[j]) : value;
      if (j < N - 1) return;
      PYCONV_UNROLL for (int k = 0; k < N; ++k) {
        if (part.holds(i, k)) store(places[k], row[k], part.lanes());
      }
    };
    transform_square<Gather<InputMatrix<N>>>(reader<N>(spectrum, item, c), write);
  });
}

template <int N, int M, bool Pool>
PYCONV_LOOP_BODY void finish_tiles(const Spectrum spectrum, const Grid& grid, const Tiles& tiles,
                                   Index channels, const Output out) {
  const Index down = grid.row_stride, right = grid.column_stride;
  const Index to_winners = out.winners ? out.winners - out.y : 0;
  const Vec floor = relu_floor(out.relu);
  const auto finish = [&](Index item, Index at, Index c, auto part) {
    const Vec bias = load(out.bias + c);
    Cursor pixel(out.y + at, down, right);
    Vec square[M][M];
    const auto write = [&](int i, int j, Vec value) {
      if constexpr (Pool) {
        square[i][j] = value;
        if (i % 2 == 0 || j % 2 == 0) return;
        float* y = pixel.at(i / 2, j / 2);
        if (!part.holds(i / 2, j / 2)) return;
        const Pooled pooled =
            max_of_four(square[i - 1][j - 1], square[i - 1][j], square[i][j - 1], value);
        if (to_winners) store(y + to_winners, pooled.winner, part.lanes());
        store(y, max(floor, pooled.value + bias), part.lanes());
      } else {
        float* y = pixel.at(i, j);
        if (part.holds(i, j)) store(y, max(floor, value + bias), part.lanes());
      }
    };
    transform_square<Gather<OutputMatrix<N, M>>>(reader<N>(spectrum, item, c), write);
  };
  for_tiles<Pool ? M / 2 : M, true>(grid, tiles, channels, finish);
}

template <int N, int M>
void output(const Spectrum& spectrum, const Grid& grid, const Tiles& tiles, Index channels,
            const Output& out) {
  const auto finish = out.pooled ? finish_tiles<N, M, true> : finish_tiles<N, M, false>;
  finish(spectrum, grid, tiles, channels, out);
}

template <int N, int M, bool Pool>
PYCONV_LOOP_BODY void spread_gradient(const float* dy, const float* winners, const Grid& grid,
                                      const Tiles& tiles, Index channels, const Spectrum spectrum) {
  constexpr int kGroup = Pool ? 2 : 1, kSide = M / kGroup;
  const Index down = grid.row_stride, right = grid.column_stride;
  for_tiles<kSide, false>(grid, tiles, channels, [&](Index item, Index at, Index c, auto part) {
    Cursor pixel(dy + at, right, down);
    Vec values[kSide], won[kSide];  // of the column in hand
    const auto read = [&](int i, int j) {
      const int row = i / kGroup, column = j / kGroup;
      if (i % kGroup == 0 && j % kGroup == 0) {
        const float* from = pixel.at(column, row);
        values[row] = part.holds(row, column) ? load(from) : zero();
        if (Pool) won[row] = part.holds(row, column) ? load(from + (winners - dy)) : zero();
      }
      return Pool ? if_won(won[row], i % 2 * 2 + j % 2, values[row]) : values[row];
    };
    transform_square<Spread<OutputMatrix<N, M>>>(read, writer<N>(spectrum, item, c));
  });
}

template <int N, int M>
void output_gradient(const float* dy, const float* winners, const Grid& grid, const Tiles& tiles,
                     Index channels, const Spectrum& spectrum) {
  const auto spread = winners ? spread_gradient<N, M, true> : spread_gradient<N, M, false>;
  spread(dy, winners, grid, tiles, channels, spectrum);
}

template <int N, int R>
PYCONV_LOOP_BODY void spread_kernel(const float* kernel, const Taps& kernel_taps, Index items,
                                    Index channels, const Spectrum& to) {
  const Taps taps = kernel_taps;
  const Spectrum spectrum = to;
  for (Index item = 0; item < items; ++item) {
    for (Index c = 0; c < channels; c += kLanes) {
      Cursor tap(kernel + item * taps.item_stride + c, taps.column_stride, taps.row_stride);
      const auto read = [&](int i, int j) {
        const float* from = tap.at(j, i);
        return i < taps.rows && j < taps.columns ? load(from) : zero();
      };
      transform_square<Spread<KernelMatrix<N, R>>>(read, writer<N>(spectrum, item, c));
    }
  }
}

template <int N, int R>
PYCONV_LOOP_BODY void kernel_gradient(const Spectrum& from, const Taps& kernel_taps, Index items,
                                      Index channels, bool add, float* dkernel) {
  const Taps taps = kernel_taps;
  const Spectrum spectrum = from;
  for (Index c = 0; c < channels; c += kLanes) {
    for (Index item = 0; item < items; ++item) {
      Cursor tap(dkernel + item * taps.item_stride + c, taps.row_stride, taps.column_stride);
      const auto write = [&](int i, int j, Vec value) {
        float* to = tap.at(i, j);
        if (i < taps.rows && j < taps.columns)
          store(to, add ? value + load(to) : value, channels - c);
      };
      transform_square<Gather<KernelMatrix<N, R>>>(reader<N>(spectrum, item, c), write);
    }
  }
}

template <int M, int R, int N = M + R - 1>
constexpr Transforms kTransforms{input<N>,          output<N, M>,          spread_kernel<N, R>,
                                 input_gradient<N>, output_gradient<N, M>, kernel_gradient<N, R>};

}  // namespace

Transforms transforms_for(Index tile, Index taps) {
  if (taps == 7) return tile == 2 ? kTransforms<2, 7> : kTransforms<4, 7>;
  if (taps == 5) return tile == 2 ? kTransforms<2, 5> : kTransforms<4, 5>;
  return tile == 2 ? kTransforms<2, 3> : tile == 4 ? kTransforms<4, 3> : kTransforms<6, 3>;
}

}  // namespace pyconv::PYCONV_ISA
