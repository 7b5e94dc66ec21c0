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
  std::uint64_t bits;
  Index count;
  PYCONV_INLINE bool holds(int i, int j) const { return bits >> (8 * i + j) & 1; }
  PYCONV_INLINE Index lanes() const { return count; }
};

// One bit, `Spacing` apart, for each of `Side` places from `first` on that lies in `range`.
template <int Side, int Spacing>
PYCONV_INLINE std::uint64_t places_within(Range range, Index first) {
  constexpr std::uint64_t kAll = Spacing == 1 ? 0xff : 0x0101010101010101;
  const Index begin = clamp(range.begin - first, 0, Side), end = clamp(range.end - first, 0, Side);
  return begin < end ? kAll >> (8 - (end - begin)) * Spacing << begin * Spacing : 0;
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
      const std::uint64_t bits =
          places_within<Side, 8>(grid.rows, top) * places_within<Side, 1>(grid.columns, left);
      for (Index c = 0; c < channels; c += kLanes)
        body(item, at + c, c, Clipped{bits, channels - c});
    }
    if (++column < tiles.per_row) continue;
    column = 0;
    if (++row == tiles.rows.end) row = tiles.rows.begin, ++image;
  }
}

template <int N>
PYCONV_INLINE auto reader(const Spectrum& spectrum, Index item, Index c) {
  const float* at = spectrum.data + item * spectrum.item_stride + c;
  return [at, stride = spectrum.place_stride](int i, int j) {
    return load(at + (i * N + j) * stride);
  };
}

template <int N>
PYCONV_INLINE auto writer(const Spectrum& spectrum, Index item, Index c) {
  float* at = spectrum.data + item * spectrum.item_stride + c;
  return [at, stride = spectrum.place_stride](int i, int j, Vec value) {
    store(at + (i * N + j) * stride, value);
  };
}

template <int N>
PYCONV_LOOP_BODY void input(const float* x, const Grid& grid, const Tiles& tiles, Index channels,
                            const Spectrum& to) {
  const Spectrum spectrum = to;
  const Index down = grid.row_stride, right = grid.column_stride;
  for_tiles<N, false>(grid, tiles, channels, [&](Index item, Index at, Index c, auto part) {
    transform_square<Spread<InputMatrix<N>>>(
        [&](int i, int j) {
          return part.holds(i, j) ? load(x + (at + i * down + j * right)) : zero();
        },
        writer<N>(spectrum, item, c));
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
    Vec row[N];
    transform_square<Gather<InputMatrix<N>>>(
        reader<N>(spectrum, item, c), [&](int i, int j, Vec value) {
          row[j] = part.holds(i, j) ? value + load(dx + (at + i * down + j * right)) : value;
          if (j < N - 1) return;
          PYCONV_UNROLL for (int k = 0; k < N; ++k) {
            if (part.holds(i, k)) store(dx + (at + i * down + k * right), row[k], part.lanes());
          }
        });
  });
}

template <int N, int M, bool Pool>
PYCONV_LOOP_BODY void finish_tiles(const Spectrum spectrum, const Grid& grid, const Tiles& tiles,
                                   Index channels, const Output out) {
  const Index down = grid.row_stride, right = grid.column_stride;
  const Vec floor = relu_floor(out.relu);
  for_tiles<Pool ? M / 2 : M, true>(
      grid, tiles, channels, [&](Index item, Index at, Index c, auto part) {
        const Vec bias = load(out.bias + c);
        Vec square[M][M];
        transform_square<Gather<OutputMatrix<N, M>>>(
            reader<N>(spectrum, item, c), [&](int i, int j, Vec value) {
              if constexpr (Pool) {
                square[i][j] = value;
                if (i % 2 == 0 || j % 2 == 0 || !part.holds(i / 2, j / 2)) return;
                const Pooled pooled =
                    max_of_four(square[i - 1][j - 1], square[i - 1][j], square[i][j - 1], value);
                const Index place = at + i / 2 * down + j / 2 * right;
                store(out.y + place, max(floor, pooled.value + bias), part.lanes());
                if (out.winners) store(out.winners + place, pooled.winner, part.lanes());
              } else if (part.holds(i, j)) {
                store(out.y + (at + i * down + j * right), max(floor, value + bias), part.lanes());
              }
            });
      });
}

template <int N, int M>
void output(const Spectrum& spectrum, const Grid& grid, const Tiles& tiles, Index channels,
            const Output& out) {
  (out.pooled ? finish_tiles<N, M, true> : finish_tiles<N, M, false>)(spectrum, grid, tiles,
                                                                      channels, out);
}

template <int N, int M, bool Pool>
PYCONV_LOOP_BODY void spread_gradient(const float* dy, const float* winners, const Grid& grid,
                                      const Tiles& tiles, Index channels, const Spectrum spectrum) {
  constexpr int kGroup = Pool ? 2 : 1;
  const Index down = grid.row_stride, right = grid.column_stride;
  for_tiles<M / kGroup, false>(
      grid, tiles, channels, [&](Index item, Index at, Index c, auto part) {
        const auto read = [&](int i, int j) {
          if (!part.holds(i / kGroup, j / kGroup)) return zero();
          const Index place = at + i / kGroup * down + j / kGroup * right;
          return Pool ? if_won(load(winners + place), i % 2 * 2 + j % 2, load(dy + place))
                      : load(dy + place);
        };
        transform_square<Spread<OutputMatrix<N, M>>>(read, writer<N>(spectrum, item, c));
      });
}

template <int N, int M>
void output_gradient(const float* dy, const float* winners, const Grid& grid, const Tiles& tiles,
                     Index channels, const Spectrum& spectrum) {
  (winners ? spread_gradient<N, M, true> : spread_gradient<N, M, false>)(dy, winners, grid, tiles,
                                                                         channels, spectrum);
}

template <int N, int R>
PYCONV_LOOP_BODY void spread_kernel(const float* kernel, const Taps& kernel_taps, Index items,
                                    Index channels, const Spectrum& to) {
  const Taps taps = kernel_taps;
  const Spectrum spectrum = to;
  for (Index item = 0; item < items; ++item) {
    for (Index c = 0; c < channels; c += kLanes) {
      const float* at = kernel + item * taps.item_stride + c;
      const auto read = [&](int i, int j) {
        if (i >= taps.rows || j >= taps.columns) return zero();
        return load(at + i * taps.row_stride + j * taps.column_stride);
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
      transform_square<Gather<KernelMatrix<N, R>>>(
          reader<N>(spectrum, item, c), [&](int i, int j, Vec value) {
            if (i >= taps.rows || j >= taps.columns) return;
            float* tap = dkernel + item * taps.item_stride + c + i * taps.row_stride +
                         j * taps.column_stride;
            store(tap, add ? value + load(tap) : value, channels - c);
          });
    }
  }
}

template <int M, int R, int N = M + R - 1>
constexpr Transforms kTransforms{input<N>,          output<N, M>,          spread_kernel<N, R>,
                                 input_gradient<N>, output_gradient<N, M>, kernel_gradient<N, R>};

}  // namespace

Transforms transforms_for(Index tile, Index taps) {
  if (taps == 7) return kTransforms<2, 7>;
  if (taps == 5) return tile == 2 ? kTransforms<2, 5> : kTransforms<4, 5>;
  return tile == 2 ? kTransforms<2, 3> : tile == 4 ? kTransforms<4, 3> : kTransforms<6, 3>;
}

}  // namespace pyconv::PYCONV_ISA
