// Threads: the only OpenMP in the project, the denormal guard, and how threads wait.
#pragma once

#include <omp.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <new>
#include <vector>

#if defined(__x86_64__) || defined(_M_X64)
#include <xmmintrin.h>
#endif
#ifndef _WIN32
#include <pthread.h>
#endif

namespace pyconv {

// Denormals slow a trained network several times over. This flushes them to zero for one scope,
// and leaves the thread's arithmetic as it found it.
class FlushDenormals {
 public:
  FlushDenormals() : saved_(read()) { write(saved_ | kFlush); }
  ~FlushDenormals() { write(saved_); }

 private:
#if defined(__x86_64__) || defined(_M_X64)
  static constexpr std::uint64_t kFlush = 0x8040;
  static std::uint64_t read() { return _mm_getcsr(); }
  static void write(std::uint64_t flags) { _mm_setcsr(unsigned(flags)); }
#elif defined(__aarch64__)
  static constexpr std::uint64_t kFlush = 1 << 24;
  static std::uint64_t read() {
    std::uint64_t flags;
    asm volatile("mrs %0, fpcr" : "=r"(flags));
    return flags;
  }
  static void write(std::uint64_t flags) { asm volatile("msr fpcr, %0" : : "r"(flags)); }
#else
  static constexpr std::uint64_t kFlush = 0;
  static std::uint64_t read() { return 0; }
  static void write(std::uint64_t) {}
#endif
  std::uint64_t saved_;
};

// Counts finished work. A thread waits for the work and not for the other threads, so one that
// the system has put aside holds nobody up unless it is in the middle of a slice.
class CompletionCounter {
 public:
  void reset() { count_.store(0, std::memory_order_relaxed); }

  void add(std::int64_t finished) {
    count_.fetch_add(finished);
    if (sleepers_.load() == 0) return;
    const std::lock_guard<std::mutex> lock(mutex_);
    changed_.notify_all();
  }

  void wait_for(std::int64_t count, std::chrono::microseconds spin) {
    if (count_.load() >= count) return;
    const auto deadline = std::chrono::steady_clock::now() + spin;
    while (std::chrono::steady_clock::now() < deadline)
      if (count_.load() >= count) return;
    std::unique_lock<std::mutex> lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, [&] { return count_.load() >= count; });
    --sleepers_;
  }

 private:
  alignas(64) std::atomic<std::int64_t> count_{0};
  std::atomic<int> sleepers_{0};
  std::mutex mutex_;
  std::condition_variable changed_;
};

// When another program holds the other cores, starting and joining their threads costs more than a
// short run. This adds up what runs lose that way, and then has them go alone for a while. Results
// do not depend on the number of threads, so neither do they on this.
class ContentionBackoff {
 public:
  using Clock = std::chrono::steady_clock;

  int threads(int wanted, Clock::time_point now) const { return now < alone_until_ ? 1 : wanted; }

  void note(int threads, bool others_helped, Clock::time_point start) {
    const Clock::time_point now = Clock::now();
    const Clock::duration took = now - start;
    best_ = std::min(best_, took);
    const Clock::duration alone = threads * best_;  // one thread would take at most this long
    lost_ = std::max(Clock::duration::zero(), lost_ + (others_helped ? took - alone : took / 2));
    if (lost_ < 2 * alone) return;
    alone_until_ = now + std::min<Clock::duration>(8 * lost_, std::chrono::milliseconds(50));
    lost_ = Clock::duration::zero();
  }

 private:
  Clock::duration best_ = Clock::duration::max(), lost_ = Clock::duration::zero();
  Clock::time_point alone_until_;
};

struct ThreadsRefused : std::bad_alloc {
  const char* what() const noexcept override {
    return "The system refused to start that many threads, for lack of memory or by a limit on "
           "processes. Ask for fewer with pyconv.set_num_threads or OMP_NUM_THREADS.";
  }
};

// Whether that many more threads can exist at once.
inline bool can_start_threads([[maybe_unused]] int count) {
#ifdef _WIN32
  return true;
#else
  // Not std::thread: each would reserve a heap of its own, and use up the room that it found.
  std::vector<pthread_t> threads(count);
  std::mutex gate;
  const auto wait = [](void* gate) -> void* {
    const std::lock_guard<std::mutex> passing(*static_cast<std::mutex*>(gate));
    return nullptr;
  };
  int started = 0;
  gate.lock();
  while (started < count && pthread_create(&threads[started], nullptr, wait, &gate) == 0) ++started;
  gate.unlock();
  for (int thread = 0; thread < started; ++thread) pthread_join(threads[thread], nullptr);
  return started == count;
#endif
}

// How many threads OpenMP keeps for the calling thread: those of its last parallel region.
inline thread_local int pooled_threads = 1;

// Calls body(thread) on up to `threads` threads.
template <class Body>
void on_threads(int threads, const Body& body) {
  if (threads == 1) return body(0);
  // libgomp ends the process if it cannot start a thread, so that is tried first.
  if (threads > pooled_threads && !can_start_threads(threads - pooled_threads))
    throw ThreadsRefused();
  pooled_threads = threads;
#pragma omp parallel num_threads(threads)
  body(omp_get_thread_num());
}

// What OMP_NUM_THREADS, CPU affinity or threadpoolctl allow the calling thread.
inline int openmp_threads() { return omp_get_max_threads(); }

// The processors that OMP_PROC_BIND spreads threads over, or none if it is not set. The process's
// affinity no longer tells, since OpenMP has then bound the first thread to the first of them.
inline std::vector<int> bound_processors() {
  std::vector<int> all;
#if _OPENMP >= 201511
  for (int place = 0; place < omp_get_num_places(); ++place) {
    const std::size_t start = all.size();
    all.resize(start + omp_get_place_num_procs(place));
    omp_get_place_proc_ids(place, all.data() + start);
  }
#endif
  return all;
}

inline int processors() {
  static const int count = omp_get_num_procs();
  return count;
}

// libgomp hangs in a forked child unless its threads end before the fork. LLVM's runtime has a
// fork handler of its own.
inline void survive_forks() {
#if !defined(_WIN32) && !defined(KMP_VERSION_MAJOR)
  pthread_atfork([] { omp_pause_resource_all(omp_pause_soft), pooled_threads = 1; }, nullptr,
                 nullptr);
#endif
}

}  // namespace pyconv
