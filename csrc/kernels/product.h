// The one micro-kernel, under every convolution and dense layer:
//
//   sum[i][:] = Σ_k left(i, k) * right[k * stride + :]
//
// The left operand is read one float at a time, so it needs no packing: it is a strided matrix, or
// image patches where they lie. The right operand is one panel, one or two vectors wide.
#pragma once

#include "common.h"

namespace pyconv::PYCONV_ISA {

constexpr Index kPanel = 2 * kLanes;

// The stored width of a packed panel that has `remaining` columns at and after its start.
constexpr Index panel_width(Index remaining) { return remaining > kLanes ? kPanel : kLanes; }

// left(i, k) = data[i * row_stride + k * step_stride]
struct Matrix {
  const float* data;
  Index row_stride, step_stride, depth;

  static constexpr bool fetches() { return false; }
  PYCONV_INLINE Index row_offset(Index, int r) const { return r * row_stride; }
  template <class Visit>
  PYCONV_INLINE void for_steps(Index row, int, Visit visit) const {
    const float* at = data + row * row_stride;
    for (const float* end = at + depth * step_stride; at != end; at = opaque(at + step_stride))
      visit(at);
  }
};

// A matrix in a series of products whose right operands come from beyond the caches. Each step
// fetches its share of the `next` one: `pace` floats for every row of the tile.
struct StreamedMatrix : Matrix {
  const float* next;
  double pace;

  template <class Visit>
  PYCONV_INLINE void for_steps(Index row, int rows, Visit visit) const {
    const float* ahead = next + Index(pace * double(row * depth));
    const Index advance = Index(pace * rows + 0.99);
    Matrix::for_steps(row, rows, [&](const float* at) {
      prefetch(ahead), prefetch(ahead + kLineFloats);
      ahead += advance;
      visit(at);
    });
  }
};

// Image patches where they lie. Row i starts at rows[i]; from there its elements come in runs of
// `run_length`, `step_stride` apart, that start at the offsets in `runs`.
struct Patches {
  const float* data;
  const Index* rows;
  const Index* runs;
  Index run_count, run_length, step_stride;
  Lookahead* ahead;        // null to fetch nothing, not even the result's place
  mutable Span weights{};  // the next panel, which is more urgent

  PYCONV_INLINE bool fetches() const { return ahead; }
  PYCONV_INLINE Index row_offset(Index row, int r) const { return rows[row + r]; }

  template <class Visit>
  PYCONV_INLINE void for_steps(Index, int, Visit visit) const {
    Lookahead own{&weights, &weights + 1};
    const Index floats = run_count * run_length * kLineFloats;
    const float* next = ahead ? take(weights.begin < weights.end ? own : *ahead, floats) : nullptr;
    if (!next) return for_runs(visit);
    // One line at each step is about as fast as memory delivers. Those of a burst would be dropped.
    for_runs([&](const float* at) {
      prefetch(next), next += kLineFloats;
      visit(at);
    });
  }

  template <class Visit>
  PYCONV_INLINE void for_runs(Visit visit) const {
    for (Index run = 0; run < run_count; ++run)
      Matrix{data + runs[run], 0, step_stride, run_length}.for_steps(0, 0, visit);
  }
};

// Over very few channels the steps are too short to carry any fetching.
inline Lookahead* lookahead_for(const Geometry& g, const Slice& slice) {
  return g.in_c < 8 ? nullptr : &slice.ahead;
}

struct Right {
  static constexpr int kRegistersPerVector = 1;
  const float* data;
  Index stride;

  struct Column {
    Vec value;
    PYCONV_INLINE Vec add_product(const float* left, Vec sum) const {
      return fma(splat(*left), value, sum);
    }
  };
  PYCONV_INLINE Column column(const float* at) const { return {load(at)}; }
};

// Writes the sums to a matrix, or adds them to it.
struct Store {
  static constexpr bool kIsFar = true;  // it may lie beyond the cache
  static constexpr int kRowMultiple = 1;
  float* data;
  Index stride;
  bool add;

  PYCONV_INLINE float* row_at(Index row) const { return data + row * stride; }

  template <int Rows, int Vectors>
  PYCONV_INLINE void operator()(Index row, Vec (&sum)[Rows][Vectors], Index columns) const {
    float* const out = data + row * stride;
    if (add) {
      PYCONV_UNROLL for (int r = 0; r < Rows; ++r) {
        PYCONV_UNROLL for (int v = 0; v < Vectors; ++v) {
          sum[r][v] = sum[r][v] + load(out + r * stride + v * kLanes);
        }
      }
    }
    store_tile(sum, columns, [&](int r) { return out + r * stride; });
  }

  template <int Rows, int Vectors, class RowAt>
  static PYCONV_INLINE void store_tile(Vec (&sum)[Rows][Vectors], Index columns, RowAt row_at) {
    const auto store_rows = [&](Index last_lanes) {
      PYCONV_UNROLL for (int r = 0; r < Rows; ++r) {
        if (Vectors == 2) store(row_at(r), sum[r][0]);
        store(row_at(r) + (Vectors - 1) * kLanes, sum[r][Vectors - 1], last_lanes);
      }
    };
    if (columns >= Vectors * kLanes) {
      store_rows(kLanes);
    } else {
      store_rows(columns & (kLanes - 1));
    }
  }
};

template <int Rows, int Vectors, class Left, class Panel, class Finish>
PYCONV_LOOP_BODY void multiply_tiles(const Left& left, const Panel& right, const Finish& finish,
                                     Range rows, Index columns) {
  for (Index row = rows.begin; row < rows.end; row += Rows) {
    if (Finish::kIsFar && left.fetches()) {
      PYCONV_UNROLL for (int r = 0; r < Rows / Finish::kRowMultiple; ++r) {
        const float* out = finish.row_at(row / Finish::kRowMultiple + r);
        PYCONV_UNROLL for (int i = 0; i < Vectors * kLanes; i += kLineFloats) prefetch(out + i);
      }
    }
    Vec sum[Rows][Vectors];
    Index offset[Rows];
    PYCONV_UNROLL for (int r = 0; r < Rows; ++r) {
      offset[r] = left.row_offset(row, r);
      PYCONV_UNROLL for (int v = 0; v < Vectors; ++v) sum[r][v] = zero();
    }
    // A lone row would wait for each addition, so it takes turns among four sums.
    Vec resting[3][Vectors] = {};
    const float* at = right.data;
    left.for_steps(row, Rows, [&](const float* step) {
      typename Panel::Column column[Vectors];
      PYCONV_UNROLL for (int v = 0; v < Vectors; ++v) column[v] = right.column(at + v * kLanes);
      PYCONV_UNROLL for (int r = 0; r < Rows; ++r) {
        PYCONV_UNROLL for (int v = 0; v < Vectors; ++v) {
          sum[r][v] = column[v].add_product(step + offset[r], sum[r][v]);
        }
      }
      if constexpr (Rows == 1) {
        PYCONV_UNROLL for (int v = 0; v < Vectors; ++v) {
          const Vec latest = sum[0][v];
          sum[0][v] = resting[0][v], resting[0][v] = resting[1][v];
          resting[1][v] = resting[2][v], resting[2][v] = latest;
        }
      }
      at += right.stride;
    });
    for (int v = 0; Rows == 1 && v < Vectors; ++v)
      sum[0][v] = (sum[0][v] + resting[0][v]) + (resting[1][v] + resting[2][v]);
    const Finish finish_copy = finish;  // or every store would make the compiler reload its fields
    finish_copy(row, sum, columns);
  }
}

// A product of a given size, cut into register tiles of nearly equal height. `Finish` receives
// each finished tile.
template <class Left, class Finish, class Panel = Right>
class Product {
 public:
  Product(Index rows, Index columns) : rows_(rows), columns_(min(columns, kPanel)) {
    columns_ > kLanes ? cut<2>() : cut<1>();
  }

  void operator()(const Left& left, const Panel& right, const Finish& finish) const {
    if (tall_rows_ > 0) tall_(left, right, finish, {0, tall_rows_}, columns_);
    if (tall_rows_ < rows_) short_(left, right, finish, {tall_rows_, rows_}, columns_);
  }

 private:
  using Tiles = void (*)(const Left&, const Panel&, const Finish&, Range, Index);
  static constexpr int kUnit = Finish::kRowMultiple;

  template <int Vectors>
  void cut() {
    constexpr int kSpare = kRegisters - 2 - Vectors * Panel::kRegistersPerVector;
    constexpr int kMaxUnits = int(min(12, kSpare / Vectors)) / kUnit;
    const Index units = rows_ / kUnit, tiles = max(1, ceil_div(units, kMaxUnits));
    const Index height = units / tiles;
    tall_rows_ = units % tiles * (height + 1) * kUnit;
    tall_ = tiles_of<kMaxUnits, Vectors>(height + 1);
    short_ = tiles_of<kMaxUnits, Vectors>(height);
  }

  template <int Units, int Vectors>
  static Tiles tiles_of(Index units) {
    if constexpr (Units > 1)
      if (units < Units) return tiles_of<Units - 1, Vectors>(units);
    return multiply_tiles<Units * kUnit, Vectors, Left, Panel, Finish>;
  }

  Index rows_, columns_, tall_rows_;
  Tiles tall_, short_;
};

// Compiled once, in product.cpp.
extern template class Product<Matrix, Store>;

// Interleaves `Count` vectors, so that their first lanes come first, then their second lanes, and
// so on. For kLanes vectors that is their transpose.
template <int Count>
PYCONV_INLINE void interleave(Vec (&rows)[Count]) {
  PYCONV_UNROLL for (int round = 1; round < Count; round *= 2) {
    Vec next[Count];
    PYCONV_UNROLL for (int i = 0; i < Count / 2; ++i) {
      zip(rows[i], rows[i + Count / 2], next[2 * i], next[2 * i + 1]);
    }
    PYCONV_UNROLL for (int i = 0; i < Count; ++i) rows[i] = next[i];
  }
}

// y[j * y_stride + i] = x[i * x_stride + j]
void transpose(const float* x, Index x_stride, Index rows, Index columns, float* y, Index y_stride);

}  // namespace pyconv::PYCONV_ISA
