// Decides which worker processes may use more memory. It only computes: WorkerPool measures the
// workers and carries the decisions out.
//
// A statement is granted memory in steps, as it grows, and waits when a step is refused. Statements
// that all wait for each other's memory would never end. So enough for one statement's hard limit
// is kept in reserve, and the waiting statements take turns at using it. The rest is shared: a user
// gets more of it only while what the user holds is in proportion to what is still free. A
// statement that keeps another user waiting for too long is ended.
#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <string>

#include "core/limits.h"
#include "core/time.h"

namespace tarn::sql {

// A running statement's grant stays this far ahead of its use.
inline constexpr int64_t kGrantStep = 16 * kMegabyte;
// A statement that has grown by less than this is small, and may use more of the shared memory.
inline constexpr int64_t kSmallStatement = 64 * kMegabyte;

enum class Priority : uint8_t {
  kIngestion,  // Takes memory from the others instead of waiting for it.
  kPipeline,
  kClient,
};

// Why a worker was ended.
enum class Ending : uint8_t {
  kNone,
  kEvicted,       // It was idle, and held nothing that its owner cannot restore.
  kTooLarge,      // It passed its hard limit.
  kStalled,       // Its owner left it unused while others waited for its memory.
  kDisplaced,     // Ingestion needed its memory, or the statement whose turn it was.
  kOverstayed,    // Another user's statement had waited too long for its memory.
  kUnresponsive,  // It went on after it was cancelled.
};

// One worker's part of the budget.
struct Claim {
  using Time = SteadyClock::time_point;

  std::string user;
  Priority priority = Priority::kClient;
  int64_t hard_limit = 0;

  // Set by the pool.
  int64_t measured = 0;  // The worker's resident memory.
  int64_t charged = 0;   // What the statement takes in the main process.
  bool busy = false;     // In a statement. Otherwise it is idle.
  bool trivial = false;  // The statement is known to be short and small, as SET is.
  Time began;            // When the statement began, and what was measured then.
  int64_t measured_before = 0;
  bool in_call = false;  // The owner is waiting for the worker, or for a grant.
  Time last_call;
  bool disposable = false;  // While it is idle, it may be evicted.
  bool finishing = false;   // It only cleans up, and may pass its grant by a step to do so.
  bool cancelled = false;
  Time cancelled_at;

  // Set by Budget::Decide.
  int64_t granted = 0;
  bool waiting = false;  // It must not run until it is granted more.
  Time waiting_since;
  bool should_shrink = false;  // It is idle, and should give back what memory it can.
  Ending ending = Ending::kNone;

  int64_t used() const { return measured + charged; }
  int64_t held() const { return ending == Ending::kNone ? std::max(granted, used()) : 0; }
};

// Not safe to share between threads.
class Budget {
 public:
  // `reserve` is the hard limit of a new statement, and at most `total`. `longest_wait` is how long
  // a statement waits for the memory of another user's statement before that one is ended.
  void SetLimits(int64_t total, int64_t reserve, Duration longest_wait);

  // The reference is valid until Remove.
  Claim& Add(Claim claim) { return claims_.emplace_back(std::move(claim)); }
  void Remove(const Claim& claim);

  // Updates every claim's grant, and says which must wait, shrink or end.
  void Decide(Claim::Time now);

  // Makes an idle worker safe from eviction, since its owner is about to use it. If its statement
  // would have to wait, a disposable one is evicted instead, so that it waits without any memory.
  void Wake(Claim& claim);

  // The claim's hard limit, or less if the total has been lowered since that was set.
  int64_t LimitOf(const Claim& claim) const;
  int64_t total() const { return total_; }
  // The statement whose turn it is to use the reserve, or null.
  const Claim* reserve_holder() const { return holder_; }

 private:
  struct Holdings;
  // The longer wait of a user whose statement was ended for keeping another user waiting.
  struct Backoff {
    Duration wait;
    Claim::Time until;
  };

  int64_t WantedGrant(const Claim& claim) const;
  Holdings Count() const;
  void Grant(Claim& claim, Holdings& holdings, bool skips_queue = false);
  void EndOffenders();
  void FitLoweredTotal();
  void BoundWaits();
  Duration LongestWait(const std::string& user) const;
  void PassReserveOn();
  void MakeRoom();
  void Evict();
  void End(Claim& claim, Ending why);
  Claim* Largest(const auto& eligible);
  bool IsStalled(const Claim& claim) const;

  int64_t total_ = 0;
  int64_t reserve_ = 0;
  Duration longest_wait_{0};
  bool lowered_ = false;  // The total has been lowered, and the claims may not fit it yet.
  std::optional<Claim::Time> fit_by_;        // When claims are ended to make them fit.
  std::map<std::string, Backoff> backoffs_;  // By user.
  std::list<Claim> claims_;
  Claim* holder_ = nullptr;
  Claim::Time holder_since_;
  std::map<std::string, int64_t> last_turn_;  // By user: the number of their last turn.
  int64_t turns_ = 0;
  Claim::Time now_;
};

}  // namespace tarn::sql
