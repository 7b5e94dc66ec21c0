// A program is a list of stages. A stage is a list of independent jobs, which threads claim as
// they come free. A job runs a range of calls on one slice. Barriers stand only between stages.
#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include "kernel.h"
#include "parallel.h"

namespace pyconv {

// An argument that points into the run's memory, found anew for each slice. Distances are in
// floats.
struct Binding {
  enum Space : Index { kArena, kThread };
  Index slot;  // which argument
  Index space, offset, per_image, per_row, per_part;
};

struct Job {
  // Calls from `setup_begin` to `call_begin` fill the thread's own memory with what the others need
  // for this block of channels. A thread skips them if its last job in the stage left that there.
  Index setup_begin, call_begin, call_end;
  Index image_begin, image_end;
  Index chunk;  // how many images pass through all the calls together
  Index band;   // and how many rows, where a chunk is one image and that is still too much
  Index row_begin, row_end, channel_begin, channel_end;
  Index part;  // which copy of the partial sums is this job's
};

struct Memory {
  float* arena;
  float* threads;   // `Program::thread_floats` for each thread
  double* seconds;  // null, or a row for each thread with a column for each call, added to
};

class Program {
 public:
  // `local_floats` is the room that each thread needs for its kThread buffers.
  explicit Program(Index local_floats) : local_floats_(local_floats) {}

  void add_call(const Kernel* kernel, std::vector<Index> arguments, std::vector<Binding> bindings);
  // `chained` says that every job takes whole images through the same calls.
  void add_stage(const std::vector<Job>& jobs, bool chained);

  Index calls() const { return Index(calls_.size()); }
  Index stages() const { return Index(stages_.size()); }
  Index thread_floats() const;

  // Runs stages [begin, end), and allocates nothing. One run at a time.
  void run(Index begin, Index end, int threads, const Memory&, const Controls&);

 private:
  struct Call {
    const Kernel* kernel;
    std::vector<Index> arguments;
    std::vector<Binding> bindings;
  };
  struct alignas(64) Claim {
    std::atomic<Index> run{0};  // the last run in which a thread took the job
  };

  // The first use, within a stage, of a batched buffer in the arena.
  struct Touch {
    Index call, offset, per_image;
  };
  struct Stage {
    std::vector<Job> jobs;
    std::unique_ptr<Claim[]> claims;
    std::vector<Touch> touches;  // empty unless jobs take whole images through the same calls
    Index jobs_before;
  };

  std::vector<Touch> touches_of(const Job&) const;
  Index run_stage(Stage&, int thread, int threads, const Memory&, const Controls&);
  void run_call(Index call, const Job&, const Slice&, int thread, const Memory&) const;
  void run_job(const Stage&, const Job&, bool set_up, int thread, const Memory&,
               const Controls&) const;

  std::vector<Call> calls_;
  std::vector<Stage> stages_;
  Index local_floats_, scratch_floats_ = 0, runs_ = 0;
  CompletionCounter finished_;
  ContentionBackoff backoff_;
};

}  // namespace pyconv
