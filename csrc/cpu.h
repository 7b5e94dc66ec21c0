#pragma once

#include <vector>

#include "kernel.h"

namespace pyconv {

// The instruction sets that this processor runs, best first.
std::vector<const InstructionSet*> supported_instruction_sets();

}  // namespace pyconv
