#include "core/interleave.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "core/threads.h"

namespace tarn {
namespace {

// Few tables are often large ones, and each thread would add its memory.
constexpr size_t kWorkPerThread = 8;
constexpr size_t kMostInterleaved = 4;

// The turn that this thread has, if any.
std::mutex*& CurrentTurn() {
  thread_local std::mutex* turn = nullptr;
  return turn;
}

// Gives up this thread's turn for another or for none, while it lives.
class TurnSwap {
 public:
  explicit TurnSwap(std::mutex* turn) : former_(Swap(turn)) {}
  TurnSwap(const TurnSwap&) = delete;
  ~TurnSwap() { Swap(former_); }

 private:
  static std::mutex* Swap(std::mutex* next) {
    if (CurrentTurn()) CurrentTurn()->unlock();
    if (next) next->lock();
    return std::exchange(CurrentTurn(), next);
  }

  std::mutex* former_;
};

}  // namespace

void Interleave(size_t count, const std::function<void(size_t)>& work) {
  std::mutex turn;
  ParallelFor(count, std::min(1 + (count / kWorkPerThread), kMostInterleaved), [&](size_t index) {
    TurnSwap taken(&turn);
    work(index);
  });
}

void Aside(const std::function<void()>& step) {
  TurnSwap given_up(nullptr);
  step();
}

}  // namespace tarn
