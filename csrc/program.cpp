#include "program.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <stdexcept>

namespace pyconv {
namespace {

constexpr Index kMostSlots = 48;
constexpr Index kPageFloats = 1024;
constexpr std::chrono::microseconds kSpin{200}, kCrowdedSpin{2};

Slice slice_of(const Job& job, Index image, float* scratch, const Controls* controls) {
  return {image,
          std::min(job.chunk, job.image_end - image),
          job.row_begin,
          job.row_end,
          job.channel_begin,
          job.channel_end,
          image == job.image_begin,
          scratch,
          controls};
}

}  // namespace

void Program::add_call(const Kernel* kernel, std::vector<Index> arguments,
                       std::vector<Binding> bindings) {
  if (Index(arguments.size()) != kernel->slots || kernel->slots > kMostSlots)
    throw std::invalid_argument("the arguments do not match the kernel's fields");
  calls_.push_back({kernel, std::move(arguments), std::move(bindings)});
}

void Program::add_stage(const std::vector<Job>& jobs) {
  for (const Job& job : jobs) {
    if (job.call_begin < 0 || job.call_end > calls() || job.chunk < 1)
      throw std::invalid_argument("a job names a missing call, or has an empty chunk");
    // The last chunk may be short, and fewer images do not always need less.
    const Index last = job.image_end - 1 - (job.image_end - 1 - job.image_begin) % job.chunk;
    for (Index index = job.call_begin; index < job.call_end; ++index) {
      const Call& call = calls_[index];
      for (const Index image : {job.image_begin, last}) {
        const Slice slice = slice_of(job, image, nullptr, nullptr);
        scratch_floats_ =
            std::max(scratch_floats_, call.kernel->scratch(call.arguments.data(), slice));
      }
    }
  }
  jobs_.insert(jobs_.end(), jobs.begin(), jobs.end());
  stage_starts_.push_back(Index(jobs_.size()));
  claims_.push_back(std::make_unique<Claim[]>(jobs.size()));
}

Index Program::thread_floats() const {
  return ((local_floats_ + scratch_floats_) / kPageFloats + 2) * kPageFloats;
}

void Program::run(Index begin, Index end, int threads, const Memory& memory,
                  const Controls& controls) {
  ++runs_;
  finished_.reset();
  const auto spin = threads > processors() ? kCrowdedSpin : kSpin;
  on_threads(threads, [&](int thread) {
    const FlushDenormals flush;
    for (Index stage = begin; stage < end; ++stage) {
      finished_.wait_for(stage_starts_[stage] - stage_starts_[begin], spin);
      run_stage(stage, thread, threads, memory, controls);
    }
  });
}

// A thread starts on its own share of the jobs, so that the same images meet the same cache in
// every stage. Then it takes what is left of the other shares, from their far ends.
void Program::run_stage(Index stage, int thread, int threads, const Memory& memory,
                        const Controls& controls) {
  const Index first = stage_starts_[stage], count = stage_starts_[stage + 1] - first;
  const auto share_start = [&](Index owner) { return (count * owner + threads - 1) / threads; };
  Index finished = 0;
  const auto take = [&](Index job) {
    if (claims_[stage][job].run.exchange(runs_, std::memory_order_relaxed) == runs_) return false;
    run_job(jobs_[first + job], thread, memory, controls);
    ++finished;
    return true;
  };
  for (Index job = share_start(thread); job < share_start(thread + 1) && take(job);) ++job;
  for (int other = 1; other < threads; ++other) {
    const int owner = (thread + other) % threads;
    for (Index job = share_start(owner + 1) - 1; job >= share_start(owner); --job)
      if (claims_[stage][job].run.load(std::memory_order_relaxed) != runs_) take(job);
  }
  if (finished) finished_.add(finished);
}

void Program::run_job(const Job& job, int thread, const Memory& memory,
                      const Controls& controls) const {
  using Clock = std::chrono::steady_clock;
  float* const local = memory.threads + thread * thread_floats();
  for (Index image = job.image_begin; image < job.image_end; image += job.chunk) {
    const Slice slice = slice_of(job, image, local + local_floats_, &controls);
    for (Index index = job.call_begin; index < job.call_end; ++index) {
      const Call& call = calls_[index];
      Index arguments[kMostSlots];
      std::copy(call.arguments.begin(), call.arguments.end(), arguments);
      for (const Binding& binding : call.bindings) {
        float* pointer = binding.space == Binding::kArena ? memory.arena : local;
        pointer += binding.offset + image * binding.per_image + job.part * binding.per_part;
        std::memcpy(&arguments[binding.slot], &pointer, sizeof pointer);
      }
      const Clock::time_point start = memory.seconds ? Clock::now() : Clock::time_point();
      call.kernel->run(arguments, slice);
      if (memory.seconds)
        memory.seconds[thread * calls() + index] +=
            std::chrono::duration<double>(Clock::now() - start).count();
    }
  }
}

}  // namespace pyconv
