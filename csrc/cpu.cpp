#include "cpu.h"

#if defined(_MSC_VER) && defined(_M_X64)
#include <intrin.h>
#endif

namespace pyconv {

// clang-format off
namespace avx512 { extern const InstructionSet instruction_set; }
namespace avx2 { extern const InstructionSet instruction_set; }
namespace neon { extern const InstructionSet instruction_set; }
namespace portable { extern const InstructionSet instruction_set; }
// clang-format on

std::vector<const InstructionSet*> supported_instruction_sets() {
  std::vector<const InstructionSet*> sets;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512f")) sets.push_back(&avx512::instruction_set);
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    sets.push_back(&avx2::instruction_set);
#elif defined(_M_X64)
  int basic[4], extended[4];
  __cpuid(basic, 1);
  __cpuidex(extended, 7, 0);
  const auto has = [](unsigned long long bits, unsigned long long all) {
    return (bits & all) == all;
  };
  const unsigned long long saved_registers = has(basic[2], 1 << 27) ? _xgetbv(0) : 0;
  // /arch:AVX512 also uses the DQ, BW and VL extensions.
  if (has(saved_registers, 0xe6) && has(unsigned(extended[1]), 0xc0030000))
    sets.push_back(&avx512::instruction_set);
  if (has(saved_registers, 0x6) && has(extended[1], 1 << 5) && has(basic[2], 1 << 12))
    sets.push_back(&avx2::instruction_set);
#elif defined(__aarch64__) || defined(_M_ARM64)
  sets.push_back(&neon::instruction_set);
#endif
#ifndef _M_ARM64
  sets.push_back(&portable::instruction_set);
#endif
  return sets;
}

}  // namespace pyconv
