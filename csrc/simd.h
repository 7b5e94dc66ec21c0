// The vector type, and the only file that knows an instruction set. PYCONV_ISA names the namespace.
//
// A Vec holds kLanes floats. Pool winners are 32-bit integers carried in a Vec's bits.
// `max` and `min` return a NaN that comes as their second argument.
#pragma once

#include <string.h>

#include "kernel.h"

#if defined(PYCONV_AVX512) || defined(PYCONV_AVX2) || defined(__SSE2__) || defined(_M_X64)
#define PYCONV_X86
#if __GNUC__ == 12  // It warns of its own intrinsics.
#pragma GCC diagnostic ignored "-Wuninitialized"
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <immintrin.h>
#elif defined(PYCONV_NEON)
#include <arm_neon.h>
#endif

#ifdef _MSC_VER
#define PYCONV_INLINE __forceinline
#define PYCONV_LOOP_BODY __declspec(noinline)
#define PYCONV_UNROLL
#else
#define PYCONV_INLINE inline __attribute__((always_inline))
// A function with a register allocation of its own, and all that it calls inlined.
#define PYCONV_LOOP_BODY __attribute__((noinline, flatten))
#define PYCONV_UNROLL _Pragma("GCC unroll 32")
#endif

namespace pyconv::PYCONV_ISA {

#if defined(PYCONV_AVX512)

constexpr int kLanes = 16, kRegisters = 32;
struct Vec {
  __m512 v;
};
using Mask = __mmask16;
PYCONV_INLINE Vec splat(float x) { return {_mm512_set1_ps(x)}; }
PYCONV_INLINE Vec splat_bits(int x) { return {_mm512_castsi512_ps(_mm512_set1_epi32(x))}; }
PYCONV_INLINE Vec load(const float* p) { return {_mm512_loadu_ps(p)}; }
PYCONV_INLINE void store(float* p, Vec a) { _mm512_storeu_ps(p, a.v); }
PYCONV_INLINE void store_part(float* p, Vec a, Index count) {
  _mm512_mask_storeu_ps(p, Mask((1u << count) - 1), a.v);
}
PYCONV_INLINE Vec operator+(Vec a, Vec b) { return {_mm512_add_ps(a.v, b.v)}; }
PYCONV_INLINE Vec operator-(Vec a, Vec b) { return {_mm512_sub_ps(a.v, b.v)}; }
PYCONV_INLINE Vec operator*(Vec a, Vec b) { return {_mm512_mul_ps(a.v, b.v)}; }
PYCONV_INLINE Vec operator/(Vec a, Vec b) { return {_mm512_div_ps(a.v, b.v)}; }
PYCONV_INLINE Vec fma(Vec a, Vec b, Vec c) { return {_mm512_fmadd_ps(a.v, b.v, c.v)}; }
PYCONV_INLINE Vec max(Vec a, Vec b) { return {_mm512_max_ps(a.v, b.v)}; }
PYCONV_INLINE Vec min(Vec a, Vec b) { return {_mm512_min_ps(a.v, b.v)}; }
PYCONV_INLINE Vec root(Vec a) { return {_mm512_sqrt_ps(a.v)}; }
PYCONV_INLINE Mask greater(Vec a, Vec b) { return _mm512_cmp_ps_mask(a.v, b.v, _CMP_GT_OQ); }
PYCONV_INLINE Mask any_nan(Vec a, Vec b) { return _mm512_cmp_ps_mask(a.v, b.v, _CMP_UNORD_Q); }
PYCONV_INLINE Mask same_bits(Vec a, Vec b) {
  return _mm512_cmpeq_epi32_mask(_mm512_castps_si512(a.v), _mm512_castps_si512(b.v));
}
PYCONV_INLINE Mask either(Mask a, Mask b) { return _mm512_kor(a, b); }
PYCONV_INLINE Vec select(Mask m, Vec a, Vec b) { return {_mm512_mask_blend_ps(m, b.v, a.v)}; }
PYCONV_INLINE Vec low_bits_as_exponent(Vec a) {
  return {_mm512_castsi512_ps(_mm512_slli_epi32(_mm512_castps_si512(a.v), 23))};
}
// The lanes of a and b in turn: their first halves in `low`, and their second halves in `high`.
PYCONV_INLINE void zip(Vec a, Vec b, Vec& low, Vec& high) {
  const __m512i order = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
  low.v = _mm512_permutex2var_ps(a.v, order, b.v);
  high.v = _mm512_permutex2var_ps(a.v, _mm512_add_epi32(order, _mm512_set1_epi32(8)), b.v);
}
// Moves the second half of the lanes to the first.
PYCONV_INLINE Vec second_half(Vec a) { return {_mm512_shuffle_f32x4(a.v, a.v, 0xee)}; }
// In each lane, the one of four floats that the lane's integer names.
PYCONV_INLINE Vec pick(const float* four, Vec which) {
  return {_mm512_permutevar_ps(_mm512_broadcast_f32x4(_mm_loadu_ps(four)),
                               _mm512_castps_si512(which.v))};
}

#elif defined(PYCONV_AVX2)

constexpr int kLanes = 8, kRegisters = 16;
struct Vec {
  __m256 v;
};
using Mask = __m256;
PYCONV_INLINE Vec splat(float x) { return {_mm256_set1_ps(x)}; }
PYCONV_INLINE Vec splat_bits(int x) { return {_mm256_castsi256_ps(_mm256_set1_epi32(x))}; }
PYCONV_INLINE Vec load(const float* p) { return {_mm256_loadu_ps(p)}; }
PYCONV_INLINE void store(float* p, Vec a) { _mm256_storeu_ps(p, a.v); }
// AVX2's masked store is microcoded on AMD processors; three plain ones are faster.
PYCONV_INLINE void store_part(float* p, Vec a, Index count) {
  __m128 rest = _mm256_castps256_ps128(a.v);
  if (count & 4) _mm_storeu_ps(p, rest), rest = _mm256_extractf128_ps(a.v, 1), p += 4;
  if (count & 2)
    _mm_storeu_si64(p, _mm_castps_si128(rest)), rest = _mm_movehl_ps(rest, rest), p += 2;
  if (count & 1) _mm_store_ss(p, rest);
}
PYCONV_INLINE Vec operator+(Vec a, Vec b) { return {_mm256_add_ps(a.v, b.v)}; }
PYCONV_INLINE Vec operator-(Vec a, Vec b) { return {_mm256_sub_ps(a.v, b.v)}; }
PYCONV_INLINE Vec operator*(Vec a, Vec b) { return {_mm256_mul_ps(a.v, b.v)}; }
PYCONV_INLINE Vec operator/(Vec a, Vec b) { return {_mm256_div_ps(a.v, b.v)}; }
PYCONV_INLINE Vec fma(Vec a, Vec b, Vec c) { return {_mm256_fmadd_ps(a.v, b.v, c.v)}; }
PYCONV_INLINE Vec max(Vec a, Vec b) { return {_mm256_max_ps(a.v, b.v)}; }
PYCONV_INLINE Vec min(Vec a, Vec b) { return {_mm256_min_ps(a.v, b.v)}; }
PYCONV_INLINE Vec root(Vec a) { return {_mm256_sqrt_ps(a.v)}; }
PYCONV_INLINE Mask greater(Vec a, Vec b) { return _mm256_cmp_ps(a.v, b.v, _CMP_GT_OQ); }
PYCONV_INLINE Mask any_nan(Vec a, Vec b) { return _mm256_cmp_ps(a.v, b.v, _CMP_UNORD_Q); }
PYCONV_INLINE Mask same_bits(Vec a, Vec b) {
  return _mm256_castsi256_ps(
      _mm256_cmpeq_epi32(_mm256_castps_si256(a.v), _mm256_castps_si256(b.v)));
}
PYCONV_INLINE Mask either(Mask a, Mask b) { return _mm256_or_ps(a, b); }
PYCONV_INLINE Vec select(Mask m, Vec a, Vec b) { return {_mm256_blendv_ps(b.v, a.v, m)}; }
PYCONV_INLINE Vec low_bits_as_exponent(Vec a) {
  return {_mm256_castsi256_ps(_mm256_slli_epi32(_mm256_castps_si256(a.v), 23))};
}
PYCONV_INLINE void zip(Vec a, Vec b, Vec& low, Vec& high) {
  const __m256 first = _mm256_unpacklo_ps(a.v, b.v), second = _mm256_unpackhi_ps(a.v, b.v);
  low.v = _mm256_permute2f128_ps(first, second, 0x20);
  high.v = _mm256_permute2f128_ps(first, second, 0x31);
}
PYCONV_INLINE Vec second_half(Vec a) { return {_mm256_permute2f128_ps(a.v, a.v, 0x11)}; }
PYCONV_INLINE Vec pick(const float* four, Vec which) {
  return {_mm256_permutevar_ps(_mm256_broadcast_ps(reinterpret_cast<const __m128*>(four)),
                               _mm256_castps_si256(which.v))};
}

#elif defined(PYCONV_NEON)

constexpr int kLanes = 4, kRegisters = 32;
struct Vec {
  float32x4_t v;
};
using Mask = uint32x4_t;
PYCONV_INLINE Vec splat(float x) { return {vdupq_n_f32(x)}; }
PYCONV_INLINE Vec splat_bits(int x) { return {vreinterpretq_f32_s32(vdupq_n_s32(x))}; }
PYCONV_INLINE Vec load(const float* p) { return {vld1q_f32(p)}; }
PYCONV_INLINE void store(float* p, Vec a) { vst1q_f32(p, a.v); }
PYCONV_INLINE void store_part(float* p, Vec a, Index count) {
  float32x2_t rest = vget_low_f32(a.v);
  if (count & 2) vst1_f32(p, rest), rest = vget_high_f32(a.v), p += 2;
  if (count & 1) vst1_lane_f32(p, rest, 0);
}
PYCONV_INLINE Vec operator+(Vec a, Vec b) { return {vaddq_f32(a.v, b.v)}; }
PYCONV_INLINE Vec operator-(Vec a, Vec b) { return {vsubq_f32(a.v, b.v)}; }
PYCONV_INLINE Vec operator*(Vec a, Vec b) { return {vmulq_f32(a.v, b.v)}; }
PYCONV_INLINE Vec operator/(Vec a, Vec b) { return {vdivq_f32(a.v, b.v)}; }
PYCONV_INLINE Vec fma(Vec a, Vec b, Vec c) { return {vfmaq_f32(c.v, a.v, b.v)}; }
PYCONV_INLINE Vec max(Vec a, Vec b) { return {vmaxq_f32(a.v, b.v)}; }
PYCONV_INLINE Vec min(Vec a, Vec b) { return {vminq_f32(a.v, b.v)}; }
PYCONV_INLINE Vec root(Vec a) { return {vsqrtq_f32(a.v)}; }
PYCONV_INLINE Mask greater(Vec a, Vec b) { return vcgtq_f32(a.v, b.v); }
PYCONV_INLINE Mask any_nan(Vec a, Vec b) {
  return vmvnq_u32(vandq_u32(vceqq_f32(a.v, a.v), vceqq_f32(b.v, b.v)));
}
PYCONV_INLINE Mask same_bits(Vec a, Vec b) {
  return vceqq_u32(vreinterpretq_u32_f32(a.v), vreinterpretq_u32_f32(b.v));
}
PYCONV_INLINE Mask either(Mask a, Mask b) { return vorrq_u32(a, b); }
PYCONV_INLINE Vec select(Mask m, Vec a, Vec b) { return {vbslq_f32(m, a.v, b.v)}; }
PYCONV_INLINE Vec low_bits_as_exponent(Vec a) {
  return {vreinterpretq_f32_u32(vshlq_n_u32(vreinterpretq_u32_f32(a.v), 23))};
}
PYCONV_INLINE void zip(Vec a, Vec b, Vec& low, Vec& high) {
  low.v = vzip1q_f32(a.v, b.v), high.v = vzip2q_f32(a.v, b.v);
}
PYCONV_INLINE Vec second_half(Vec a) { return {vextq_f32(a.v, a.v, 2)}; }
PYCONV_INLINE Vec pick(const float* four, Vec which) {
  const uint32x4_t bytes =
      vmlaq_n_u32(vdupq_n_u32(0x03020100), vreinterpretq_u32_f32(which.v), 0x04040404);
  return {vreinterpretq_f32_u8(
      vqtbl1q_u8(vreinterpretq_u8_f32(vld1q_f32(four)), vreinterpretq_u8_u32(bytes)))};
}

#else

constexpr int kLanes = 4, kRegisters = 16;
#ifdef PYCONV_X86  // SSE2 is part of every x86-64 processor.
struct Vec {
  __m128 v;
};
using Mask = __m128;
PYCONV_INLINE Vec splat(float x) { return {_mm_set1_ps(x)}; }
PYCONV_INLINE Vec splat_bits(int x) { return {_mm_castsi128_ps(_mm_set1_epi32(x))}; }
PYCONV_INLINE Vec load(const float* p) { return {_mm_loadu_ps(p)}; }
PYCONV_INLINE void store(float* p, Vec a) { _mm_storeu_ps(p, a.v); }
PYCONV_INLINE Vec operator+(Vec a, Vec b) { return {_mm_add_ps(a.v, b.v)}; }
PYCONV_INLINE Vec operator-(Vec a, Vec b) { return {_mm_sub_ps(a.v, b.v)}; }
PYCONV_INLINE Vec operator*(Vec a, Vec b) { return {_mm_mul_ps(a.v, b.v)}; }
PYCONV_INLINE Vec operator/(Vec a, Vec b) { return {_mm_div_ps(a.v, b.v)}; }
PYCONV_INLINE Vec max(Vec a, Vec b) { return {_mm_max_ps(a.v, b.v)}; }
PYCONV_INLINE Vec min(Vec a, Vec b) { return {_mm_min_ps(a.v, b.v)}; }
PYCONV_INLINE Vec root(Vec a) { return {_mm_sqrt_ps(a.v)}; }
PYCONV_INLINE Mask greater(Vec a, Vec b) { return _mm_cmpgt_ps(a.v, b.v); }
PYCONV_INLINE Mask any_nan(Vec a, Vec b) { return _mm_cmpunord_ps(a.v, b.v); }
PYCONV_INLINE Mask same_bits(Vec a, Vec b) {
  return _mm_castsi128_ps(_mm_cmpeq_epi32(_mm_castps_si128(a.v), _mm_castps_si128(b.v)));
}
PYCONV_INLINE Mask either(Mask a, Mask b) { return _mm_or_ps(a, b); }
PYCONV_INLINE Vec select(Mask m, Vec a, Vec b) {
  return {_mm_or_ps(_mm_and_ps(m, a.v), _mm_andnot_ps(m, b.v))};
}
PYCONV_INLINE Vec low_bits_as_exponent(Vec a) {
  return {_mm_castsi128_ps(_mm_slli_epi32(_mm_castps_si128(a.v), 23))};
}
PYCONV_INLINE void zip(Vec a, Vec b, Vec& low, Vec& high) {
  low.v = _mm_unpacklo_ps(a.v, b.v), high.v = _mm_unpackhi_ps(a.v, b.v);
}
PYCONV_INLINE Vec second_half(Vec a) { return {_mm_movehl_ps(a.v, a.v)}; }
#else              // Any other processor, through the vector extension of GCC and Clang.
using Floats = float __attribute__((vector_size(16)));
using Mask = std::int32_t __attribute__((vector_size(16)));
using Bits = std::uint32_t __attribute__((vector_size(16)));
struct Vec {
  Floats v;
};
PYCONV_INLINE Vec splat(float x) { return {Floats{x, x, x, x}}; }
PYCONV_INLINE Vec splat_bits(int x) { return {Floats(Mask{x, x, x, x})}; }
PYCONV_INLINE Vec load(const float* p) { return {Floats{p[0], p[1], p[2], p[3]}}; }
PYCONV_INLINE void store(float* p, Vec a) { memcpy(p, &a, sizeof a); }
PYCONV_INLINE Vec operator+(Vec a, Vec b) { return {a.v + b.v}; }
PYCONV_INLINE Vec operator-(Vec a, Vec b) { return {a.v - b.v}; }
PYCONV_INLINE Vec operator*(Vec a, Vec b) { return {a.v * b.v}; }
PYCONV_INLINE Vec operator/(Vec a, Vec b) { return {a.v / b.v}; }
PYCONV_INLINE Mask greater(Vec a, Vec b) { return a.v > b.v; }
PYCONV_INLINE Mask any_nan(Vec a, Vec b) { return (a.v != a.v) | (b.v != b.v); }
PYCONV_INLINE Mask same_bits(Vec a, Vec b) { return Mask(a.v) == Mask(b.v); }
PYCONV_INLINE Mask either(Mask a, Mask b) { return a | b; }
PYCONV_INLINE Vec select(Mask m, Vec a, Vec b) {
  return {Floats((m & Mask(a.v)) | (~m & Mask(b.v)))};
}
PYCONV_INLINE Vec max(Vec a, Vec b) { return select(greater(a, b), a, b); }
PYCONV_INLINE Vec min(Vec a, Vec b) { return select(greater(b, a), a, b); }
PYCONV_INLINE Vec root(Vec a) {
  for (int lane = 0; lane < kLanes; ++lane) a.v[lane] = __builtin_sqrtf(a.v[lane]);
  return a;
}
PYCONV_INLINE Vec low_bits_as_exponent(Vec a) { return {Floats(Bits(a.v) << 23)}; }
PYCONV_INLINE void zip(Vec a, Vec b, Vec& low, Vec& high) {
  low.v = Floats{a.v[0], b.v[0], a.v[1], b.v[1]}, high.v = Floats{a.v[2], b.v[2], a.v[3], b.v[3]};
}
PYCONV_INLINE Vec second_half(Vec a) { return {Floats{a.v[2], a.v[3], a.v[2], a.v[3]}}; }
#endif
PYCONV_INLINE Vec fma(Vec a, Vec b, Vec c) { return a * b + c; }
PYCONV_INLINE void store_part(float* p, Vec a, Index count) {
  float lanes[kLanes];
  store(lanes, a);
  if (count & 2) memcpy(p, lanes, 2 * sizeof(float));
  if (count & 1) memcpy(p + count - 1, lanes + count - 1, sizeof(float));
}
PYCONV_INLINE Vec pick(const float* four, Vec which) {
  Vec picked = splat(four[0]);
  for (int i = 1; i < 4; ++i)
    picked = select(same_bits(which, splat_bits(i)), splat(four[i]), picked);
  return picked;
}

#endif

// Stores the first `count` lanes, or all of them if there are fewer.
PYCONV_INLINE void store(float* p, Vec a, Index count) {
  if (count >= kLanes) {
    store(p, a);
  } else {
    store_part(p, a, count);
  }
}

// Hides where a pointer came from. Otherwise a compiler precomputes all of a tile's offsets, runs
// out of registers, and keeps them in memory.
template <class Pointer>
PYCONV_INLINE Pointer opaque(Pointer p) {
#ifndef _MSC_VER
  asm("" : "+r"(p));
#endif
  return p;
}

// Has a value loaded once. Otherwise a compiler folds the load into each of its uses.
PYCONV_INLINE Vec in_register(Vec a) {
#if defined(PYCONV_X86) && !defined(_MSC_VER)
  asm("" : "+v"(a.v));
#endif
  return a;
}

// Asks for a cache line that will be read soon. The address need not be valid.
PYCONV_INLINE void prefetch(const float* p) {
#ifdef PYCONV_X86
  _mm_prefetch(reinterpret_cast<const char*>(p), _MM_HINT_T1);
#elif !defined(_MSC_VER)
  __builtin_prefetch(p, 0, 2);
#endif
}

}  // namespace pyconv::PYCONV_ISA
