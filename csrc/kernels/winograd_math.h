// Winograd's minimal filtering F(M, R): M outputs of an R-tap kernel from N = M + R - 1 products.
//
//   y = Aᵀ [(G g) ⊙ (Bᵀ d)]
//
// The matrices follow from N evaluation points (Toom-Cook): 0, pairs ±p, and infinity. All three
// have N rows, and the rows of a pair differ only in the sign of their odd columns, so one routine
// applies any of them, and one its transpose.
#pragma once

#include "common.h"

namespace pyconv::PYCONV_ISA {

// The p of each pair. Sets that hold each point's reciprocal round least: the error is about 1e-6
// of the largest result for N = 6, 1e-5 for N = 8 and 3e-5 for N = 10.
constexpr double point(int n, int pair) {
  constexpr double kRootTwo = 1.4142135623730951;
  if (n == 6) return pair == 0 ? kRootTwo / 2 : kRootTwo;
  if (n == 10) return pair == 0 ? 1.25 : pair == 1 ? 0.8 : pair == 2 ? 2.125 : 1 / 2.125;
  return pair == 0 ? 1.0 : pair == 1 ? 2.0 : 0.5;
}

constexpr double power(double x, int k) { return k == 0 ? 1.0 : x * power(x, k - 1); }

// The coefficient of s^k in the product of (s - p²) over the pairs from `pair` on, but `skipped`.
constexpr double pair_product(int n, int skipped, int k, int pair = 0) {
  if (k < 0) return 0.0;
  if (pair == n / 2 - 1) return k == 0 ? 1.0 : 0.0;
  if (pair == skipped) return pair_product(n, skipped, k, pair + 1);
  const double lower = pair_product(n, skipped, k - 1, pair + 1);
  const double value = lower - power(point(n, pair), 2) * pair_product(n, skipped, k, pair + 1);
  return value - 1 < 1e-12 && 1 - value < 1e-12 ? 1.0 : value;  // a factor of exactly 1 is free
}

// A matrix is given by its row for 0, its row for infinity, and for each pair the coefficients e
// such that column k of row ±p is e(k) for even k, and ±p e(k) for odd k.

// Bᵀ: row j holds the coefficients of the product of (x - q) over the other finite points q.
template <int N>
struct InputMatrix {
  static constexpr int kRows = N, kColumns = N;
  static constexpr double at_zero(int k) { return k % 2 ? 0.0 : pair_product(N, -1, k / 2); }
  static constexpr double at_infinity(int k) { return k % 2 ? pair_product(N, -1, k / 2) : 0.0; }
  static constexpr double at_pair(int pair, int k) {
    return pair_product(N, pair, (k + 1) / 2 - 1);
  }
};

// A: the powers of each point.
template <int N, int M>
struct OutputMatrix {
  static constexpr int kRows = N, kColumns = M;
  static constexpr double at_zero(int k) { return k == 0; }
  static constexpr double at_infinity(int k) { return k == M - 1; }
  static constexpr double at_pair(int pair, int k) { return power(point(N, pair), k / 2 * 2); }
};

// G: the same powers, each row divided by the value of Bᵀ's polynomial at its point.
template <int N, int R>
struct KernelMatrix : OutputMatrix<N, R> {
  static constexpr double at_zero(int k) { return (k == 0) / pair_product(N, -1, 0); }
  static constexpr double at_pair(int pair, int k) {
    const double square = power(point(N, pair), 2);
    double value = 0;
    for (int i = 0; i < N / 2; ++i) value += pair_product(N, pair, i) * power(square, i);
    return OutputMatrix<N, R>::at_pair(pair, k) / (2 * square * value);
  }
};

// Σ Weights::at(k) x[k], with no work for a weight of 0, and a weight of 1 as the starting value.
template <class Weights, int Count>
struct Combination {
  static constexpr int first() {
    int found = -1;
    for (int k = 0; k < Count; ++k)
      if (Weights::at(k) == 1 || (found < 0 && Weights::at(k) != 0)) found = k;
    return found;
  }

  template <int K = 0>
  static PYCONV_INLINE Vec add_rest(const Vec (&x)[Count], Vec sum) {
    if constexpr (K == Count) {
      return sum;
    } else {
      constexpr float kWeight = K == first() ? 0.0f : float(Weights::at(K));
      if constexpr (kWeight == 1) sum = sum + x[K];
      if constexpr (kWeight == -1) sum = sum - x[K];
      if constexpr (kWeight * kWeight != 1 && kWeight != 0) sum = fma(x[K], splat(kWeight), sum);
      return add_rest<K + 1>(x, sum);
    }
  }

  static PYCONV_INLINE Vec of(const Vec (&x)[Count]) {
    constexpr int kFirst = first();
    constexpr float kWeight = float(Weights::at(kFirst));
    return add_rest(x, kWeight == 1 ? x[kFirst] : x[kFirst] * splat(kWeight));
  }
};

// out = Matrix × in
template <class Matrix>
struct Spread {
  static constexpr int kIn = Matrix::kColumns, kOut = Matrix::kRows;
  // clang-format off
  struct Zero { static constexpr double at(int k) { return Matrix::at_zero(k); } };
  struct Infinity { static constexpr double at(int k) { return Matrix::at_infinity(k); } };
  template <int Pair, int Parity>
  struct Half { static constexpr double at(int k) { return k % 2 == Parity ? Matrix::at_pair(Pair, k) : 0; } };
  // clang-format on

  template <int Pair = 0>
  static PYCONV_INLINE void apply(const Vec (&in)[kIn], Vec (&out)[kOut]) {
    if constexpr (Pair == kOut / 2 - 1) {
      out[0] = Combination<Zero, kIn>::of(in);
      out[kOut - 1] = Combination<Infinity, kIn>::of(in);
    } else {
      const Vec even = Combination<Half<Pair, 0>, kIn>::of(in);
      const Vec odd = Combination<Half<Pair, 1>, kIn>::of(in);
      constexpr float kPoint = float(point(kOut, Pair));
      out[2 * Pair + 1] = kPoint == 1 ? even + odd : fma(odd, splat(kPoint), even);
      out[2 * Pair + 2] = kPoint == 1 ? even - odd : fma(odd, splat(-kPoint), even);
      apply<Pair + 1>(in, out);
    }
  }
};

// out = Matrixᵀ × in
template <class Matrix>
struct Gather {
  static constexpr int kIn = Matrix::kRows, kOut = Matrix::kColumns;

  // The weights of column K on the input, once each pair is replaced by its sum and difference.
  template <int K>
  struct Column {
    static constexpr double at(int row) {
      if (row == 0) return Matrix::at_zero(K);
      if (row == kIn - 1) return Matrix::at_infinity(K);
      const int pair = (row - 1) / 2;
      if ((row - 1) % 2 != K % 2) return 0;
      return Matrix::at_pair(pair, K) * (K % 2 ? point(kIn, pair) : 1);
    }
  };

  template <int K = 0>
  static PYCONV_INLINE void columns(const Vec (&folded)[kIn], Vec (&out)[kOut]) {
    out[K] = Combination<Column<K>, kIn>::of(folded);
    if constexpr (K + 1 < kOut) columns<K + 1>(folded, out);
  }

  static PYCONV_INLINE void apply(const Vec (&in)[kIn], Vec (&out)[kOut]) {
    Vec folded[kIn];
    folded[0] = in[0];
    folded[kIn - 1] = in[kIn - 1];
    PYCONV_UNROLL for (int row = 1; row < kIn - 1; row += 2) {
      folded[row] = in[row] + in[row + 1];
      folded[row + 1] = in[row] - in[row + 1];
    }
    columns(folded, out);
  }
};

// Applies a one-dimensional transform along both axes of a square: read(i, j) gives its values,
// column by column, and write(i, j, value) takes the results, row by row.
template <class Transform, class Read, class Write>
PYCONV_INLINE void transform_square(Read read, Write write) {
  constexpr int kIn = Transform::kIn, kOut = Transform::kOut;
  Vec half[kOut][kIn];
  PYCONV_UNROLL for (int j = 0; j < kIn; ++j) {
    Vec in[kIn], out[kOut];
    PYCONV_UNROLL for (int i = 0; i < kIn; ++i) in[i] = read(i, j);
    Transform::apply(in, out);
    PYCONV_UNROLL for (int i = 0; i < kOut; ++i) half[i][j] = out[i];
  }
  PYCONV_UNROLL for (int i = 0; i < kOut; ++i) {
    Vec out[kOut];
    Transform::apply(half[i], out);
    PYCONV_UNROLL for (int j = 0; j < kOut; ++j) write(i, j, out[j]);
  }
}

}  // namespace pyconv::PYCONV_ISA
