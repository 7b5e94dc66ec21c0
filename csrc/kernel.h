// The contract between the runner and the kernels. It holds data only: an inline function here
// would be compiled once per instruction set, and the linker may keep any of the copies.
#pragma once

#include <cstdint>

namespace pyconv {

using Index = std::int64_t;

enum class Element : int { kUint8, kUint16, kInt32, kInt64, kFloat32, kFloat64 };

// One of the caller's arrays, in its stored type.
struct Source {
  const void* data;
  Element element;
};

// What changes from one run of a program to the next.
struct Controls {
  Source sources[3];     // images, targets and sample weights
  const Index* samples;  // the batch's places in the sources; null means 0, 1, 2...
  Index step;            // counts from 1
  std::uint64_t seed;
  double learning_rate;
  double loss_scale;   // one over the number of terms that the loss averages
  double share;        // this process's fraction of the batch
  Index first_sample;  // where that share starts
};

struct Span {
  const float *begin, *end;
};

// Memory that the job will soon touch, in that order. A kernel that is busy multiplying fetches
// from the front, so that waiting for memory overlaps with arithmetic.
struct Lookahead {
  Span *first, *last;
};

// A kernel's piece of the work: some whole images, or a band of rows of one image, and in either
// case a block of channels. Pointers to batched tensors already point at the first image.
// `row_end` and `channel_end` may lie past the tensor's end.
struct Slice {
  Index first_image, images;
  Index row_begin, row_end;
  Index channel_begin, channel_end;
  bool fresh;  // partial sums are to be overwritten, not added to
  float* scratch;
  const Controls* controls;
  Lookahead& ahead;
};

// A kernel is a serial function over a slice. It may read up to one vector past the end of a
// buffer, and never writes there.
struct Kernel {
  const char* name;
  const char* fields;  // the declarations of its arguments, which the planner binds by name
  Index slots;         // their size, in 8-byte slots
  void (*run)(const void* arguments, const Slice&);
  Index (*scratch)(const void* arguments, const Slice&);  // floats; never follows a pointer
};

struct InstructionSet {
  const char* name;
  int lanes;
  const Kernel* const* families;  // ends with null; each family ends with a null name
};

}  // namespace pyconv
