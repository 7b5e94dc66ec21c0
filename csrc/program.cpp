#include "program.h"

#include <algorithm>
#include <chrono>
#include <cstring>
#include <stdexcept>
#include <utility>

namespace pyconv {
namespace {

constexpr Index kMaxSlots = 48;
constexpr std::size_t kMaxTouches = 32;
constexpr Index kPageFloats = 1024;
constexpr std::chrono::microseconds kSpin{200}, kCrowdedSpin{2};

// Where a job's slice starts.
struct Start {
  Index image, row;

  Start next(const Job& job) const {
    if (job.band < job.row_end - row) return {image, row + job.band};
    return {image + job.chunk, job.row_begin};
  }
};

Slice slice_of(const Job& job, Start start, float* scratch, const Controls* controls,
               Lookahead& ahead) {
  return {start.image,
          std::min(job.chunk, job.image_end - start.image),
          start.row,
          start.row + std::min(job.band, job.row_end - start.row),
          job.channel_begin,
          job.channel_end,
          start.image == job.image_begin && start.row == job.row_begin,
          scratch,
          controls,
          ahead};
}

}  // namespace

void Program::add_call(const Kernel* kernel, std::vector<Index> arguments,
                       std::vector<Binding> bindings) {
  if (Index(arguments.size()) != kernel->slots || kernel->slots > kMaxSlots)
    throw std::invalid_argument("the arguments do not match the kernel's fields");
  calls_.push_back({kernel, std::move(arguments), std::move(bindings)});
}

void Program::add_stage(const std::vector<Job>& jobs, bool chained) {
  Lookahead none{};
  const Controls blank{};  // A kernel sizes its scratch by setting itself up, which may read these.
  for (const Job& job : jobs) {
    if (job.setup_begin < 0 || job.call_end > calls() || job.chunk < 1 || job.band < 1)
      throw std::invalid_argument("a job names a missing call, or has an empty chunk");
    // The last chunk may be short, and fewer images do not always need less.
    const Index last = job.image_end - 1 - (job.image_end - 1 - job.image_begin) % job.chunk;
    for (Index index = job.setup_begin; index < job.call_end; ++index) {
      const Call& call = calls_[index];
      for (const Index image : {job.image_begin, last}) {
        for (Start start{image, job.row_begin}; start.image == image; start = start.next(job)) {
          const Slice slice = slice_of(job, start, nullptr, &blank, none);
          scratch_floats_ =
              std::max(scratch_floats_, call.kernel->scratch(call.arguments.data(), slice));
        }
      }
    }
  }
  const Index before =
      stages_.empty() ? 0 : stages_.back().jobs_before + Index(stages_.back().jobs.size());
  stages_.push_back({jobs, std::make_unique<Claim[]>(jobs.size()),
                     chained ? touches_of(jobs.at(0)) : std::vector<Touch>(), before});
}

std::vector<Program::Touch> Program::touches_of(const Job& job) const {
  std::vector<Touch> touches;
  for (Index call = job.call_begin; call < job.call_end; ++call) {
    for (const Binding& binding : calls_[call].bindings) {
      const auto same = [&](const Touch& touch) { return touch.offset == binding.offset; };
      if (binding.per_image && touches.size() < kMaxTouches &&
          std::none_of(touches.begin(), touches.end(), same))
        touches.push_back({call, binding.offset, binding.per_image});
    }
  }
  return touches;
}

Index Program::thread_floats() const {
  return ((local_floats_ + scratch_floats_) / kPageFloats + 2) * kPageFloats;
}

void Program::run(Index begin, Index end, int threads, const Memory& memory,
                  const Controls& controls) {
  ++runs_;
  finished_.reset();
  const ContentionBackoff::Clock::time_point start = ContentionBackoff::Clock::now();
  threads = backoff_.threads(threads, start);
  std::atomic<bool> helped{false};
  const auto spin = threads > processors() ? kCrowdedSpin : kSpin;
  on_threads(threads, [&](int thread) {
    const FlushDenormals flush;
    Index jobs = 0;
    for (Index stage = begin; stage < end; ++stage) {
      finished_.wait_for(stages_[stage].jobs_before - stages_[begin].jobs_before, spin);
      jobs += run_stage(stages_[stage], thread, threads, memory, controls);
    }
    if (thread > 0 && jobs > 0) helped.store(true, std::memory_order_relaxed);
  });
  if (threads > 1 && end - begin == stages()) backoff_.note(threads, helped, start);
}

// A thread starts on its own share of the jobs, so that the same images meet the same cache in
// every stage. Then it takes what is left of the other shares, from their far ends. Returns how
// many jobs it ran.
Index Program::run_stage(Stage& stage, int thread, int threads, const Memory& memory,
                         const Controls& controls) {
  const Index count = Index(stage.jobs.size());
  const auto share_start = [&](Index owner) { return (count * owner + threads - 1) / threads; };
  Index finished = 0, set_up_for = -1;
  const auto take = [&](Index job) {
    if (stage.claims[job].run.exchange(runs_, std::memory_order_relaxed) == runs_) return false;
    const Index block = stage.jobs[job].channel_begin;
    run_job(stage, stage.jobs[job], std::exchange(set_up_for, block) != block, thread, memory,
            controls);
    ++finished;
    return true;
  };
  for (Index job = share_start(thread); job < share_start(thread + 1) && take(job);) ++job;
  for (int other = 1; other < threads; ++other) {
    const int owner = (thread + other) % threads;
    for (Index job = share_start(owner + 1) - 1; job >= share_start(owner); --job)
      if (stage.claims[job].run.load(std::memory_order_relaxed) != runs_) take(job);
  }
  if (finished) finished_.add(finished);
  return finished;
}

void Program::run_job(const Stage& stage, const Job& job, bool set_up, int thread,
                      const Memory& memory, const Controls& controls) const {
  float* const scratch = memory.threads + thread * thread_floats() + local_floats_;
  const std::vector<Touch>& touches = stage.touches;
  const auto span = [&](const Touch& touch, Start start) {
    const auto at = [&](Start place) {
      const Index images = stage.jobs.back().image_end;
      Index floats = place.image * touch.per_image;
      if (place.row) floats += place.row * touch.per_image / job.row_end;
      return memory.arena + touch.offset + std::min(floats, images * touch.per_image);
    };
    return Span{at(start), at(start.next(job))};
  };
  // This slice's memory, then the next one's. A call looks one whole round of calls ahead.
  Span spans[2 * kMaxTouches];
  Span* const next = spans + touches.size();
  Start start{job.image_begin, job.row_begin};
  for (std::size_t i = 0; i < touches.size(); ++i) next[i] = span(touches[i], start);
  for (; start.image < job.image_end; start = start.next(job)) {
    for (std::size_t i = 0; i < touches.size(); ++i) {
      spans[i] = next[i];
      next[i] = span(touches[i], start.next(job));
    }
    Lookahead ahead{};
    const Slice slice = slice_of(job, start, scratch, &controls, ahead);
    if (set_up && slice.fresh)
      for (Index index = job.setup_begin; index < job.call_begin; ++index)
        run_call(index, job, slice, thread, memory);
    std::size_t passed = 0;
    for (Index index = job.call_begin; index < job.call_end; ++index) {
      while (passed < touches.size() && touches[passed].call < index) ++passed;
      ahead = {spans + passed, next + passed};
      run_call(index, job, slice, thread, memory);
    }
  }
}

void Program::run_call(Index index, const Job& job, const Slice& slice, int thread,
                       const Memory& memory) const {
  using Clock = std::chrono::steady_clock;
  const Call& call = calls_[index];
  Index arguments[kMaxSlots];
  std::copy(call.arguments.begin(), call.arguments.end(), arguments);
  for (const Binding& binding : call.bindings) {
    float* pointer =
        binding.space == Binding::kArena ? memory.arena : memory.threads + thread * thread_floats();
    pointer += binding.offset + slice.first_image * binding.per_image +
               slice.row_begin * binding.per_row + job.part * binding.per_part;
    std::memcpy(&arguments[binding.slot], &pointer, sizeof pointer);
  }
  const Clock::time_point start = memory.seconds ? Clock::now() : Clock::time_point();
  call.kernel->run(arguments, slice);
  if (memory.seconds)
    memory.seconds[thread * calls() + index] +=
        std::chrono::duration<double>(Clock::now() - start).count();
}

}  // namespace pyconv
