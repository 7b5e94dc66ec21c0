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
  Index space, offset, per_image, per_part;
};

struct Job {
  Index call_begin, call_end;
  Index image_begin, image_end;
  Index chunk;  // how many images pass through all the calls together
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
  void add_stage(const std::vector<Job>& jobs);

  Index calls() const { return Index(calls_.size()); }
  Index stages() const { return Index(stage_starts_.size()) - 1; }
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

  void run_stage(Index stage, int thread, int threads, const Memory&, const Controls&);
  void run_job(const Job&, int thread, const Memory&, const Controls&) const;

  std::vector<Call> calls_;
  std::vector<Job> jobs_;
  std::vector<Index> stage_starts_{0};
  std::vector<std::unique_ptr<Claim[]>> claims_;
  Index local_floats_, scratch_floats_ = 0, runs_ = 0;
  Tally finished_;
};

}  // namespace pyconv
