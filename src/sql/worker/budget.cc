#include "sql/worker/budget.h"

#include <algorithm>
#include <tuple>
#include <vector>

namespace tarn::sql {
namespace {

// A user may hold this many times the shared memory that is still free. So one user's large
// statements stop at half of it, and that user's small ones at seven eighths.
constexpr int64_t kLargeShare = 1;
constexpr int64_t kSmallShare = 7;

constexpr std::chrono::seconds kShortestTurn{1};
// How long a worker may go unused while others wait for its memory. A pipeline gets longer, since
// it may be waiting for a slow destination.
constexpr std::chrono::seconds kClientStall{10};
constexpr std::chrono::seconds kPipelineStall{60};
constexpr std::chrono::seconds kCancelTime{5};
// An idle worker shrinks after the first time if others wait, and otherwise after the second.
constexpr std::chrono::seconds kShrinkSoon{1};
constexpr std::chrono::seconds kShrinkAnyway{20};
// How long workers get to shrink or finish after the total has been lowered.
constexpr std::chrono::seconds kTimeToFit{2};
// A backoff lasts for this many times its wait.
constexpr int kBackoffLife = 10;

bool IsLive(const Claim& claim) { return claim.ending == Ending::kNone; }
bool IsEvictable(const Claim& claim) { return !claim.busy && claim.disposable; }
bool IsSmall(const Claim& claim) { return claim.used() - claim.measured_before < kSmallStatement; }
// A statement whose owner is away, such as one whose result is not being read, needs no memory yet.
bool IsBlocked(const Claim& claim) { return claim.waiting && claim.in_call; }

}  // namespace

// Evictable workers are left out, since their memory can be had at once.
struct Budget::Holdings {
  int64_t free = 0;
  int64_t shared_free = 0;
  std::map<std::string_view, int64_t> shared;  // By user.

  bool Allows(const Claim& claim, int64_t more, int64_t share) {
    return shared[claim.user] + more <= share * (shared_free - more);
  }
};

void Budget::SetLimits(int64_t total, int64_t reserve, Duration longest_wait) {
  lowered_ |= total < total_;
  total_ = total;
  reserve_ = reserve;
  longest_wait_ = longest_wait;
}

int64_t Budget::LimitOf(const Claim& claim) const {
  return std::min(claim.hard_limit, std::max(reserve_, total_ / 4 * 3));
}

int64_t Budget::WantedGrant(const Claim& claim) const {
  return std::min(claim.measured + kGrantStep, LimitOf(claim)) + claim.charged;
}

void Budget::Remove(const Claim& claim) {
  if (holder_ == &claim) holder_ = nullptr;
  claims_.remove_if([&](const Claim& other) { return &other == &claim; });
}

void Budget::Decide(Claim::Time now) {
  now_ = now;
  EndOffenders();
  if (lowered_) FitLoweredTotal();
  if (holder_ && (!IsLive(*holder_) || !holder_->busy || holder_->began > holder_since_))
    holder_ = nullptr;
  std::vector<Claim*> running;
  for (Claim& claim : claims_) {
    claim.granted = claim.busy ? std::min(claim.granted, WantedGrant(claim)) : 0;
    claim.waiting &= claim.busy;
    if (claim.busy && IsLive(claim)) running.push_back(&claim);
  }
  // Old statements come first, so that they finish and free their memory.
  std::ranges::sort(running, {}, [&](const Claim* claim) {
    return std::tuple(claim->priority != Priority::kIngestion, claim != holder_, claim->began);
  });
  Holdings holdings = Count();
  // Trivial statements borrow from the reserve, one at a time so that each can finish.
  auto borrower = std::ranges::find_if(running, [&](const Claim* claim) {
    return claim->trivial && IsSmall(*claim) &&
           (claim->in_call || now_ - claim->last_call < kShortestTurn);
  });
  for (Claim* claim : running)
    Grant(*claim, holdings, /*skips_queue=*/borrower != running.end() && claim == *borrower);

  bool contended = std::ranges::any_of(claims_, IsBlocked);
  if (contended) {
    PassReserveOn();
    MakeRoom();
    BoundWaits();
  }
  Evict();
  for (Claim& claim : claims_) {
    claim.should_shrink =
        !claim.busy && claim.measured > 2 * kGrantStep &&
        (lowered_ || claim.measured > LimitOf(claim) || (contended && holdings.shared_free < 0) ||
         now_ - claim.last_call >= (contended ? kShrinkSoon : kShrinkAnyway));
  }
}

void Budget::Wake(Claim& claim) {
  if (IsLive(claim) && IsEvictable(claim) && holder_ && holder_->busy &&
      claim.priority != Priority::kIngestion &&
      !Count().Allows(claim, claim.held() + kGrantStep, kSmallShare))
    End(claim, Ending::kEvicted);
  claim.disposable = false;
}

Budget::Holdings Budget::Count() const {
  Holdings holdings{.free = total_, .shared_free = total_ - reserve_};
  for (const Claim& claim : claims_) {
    if (IsEvictable(claim)) continue;
    holdings.free -= claim.held();
    if (&claim == holder_) {
      holdings.shared_free -= std::max<int64_t>(claim.held() - reserve_, 0);
    } else {
      holdings.shared_free -= claim.held();
      holdings.shared[claim.user] += claim.held();
    }
  }
  return holdings;
}

// Raises the claim's grant if it may, and otherwise makes it wait once little of the grant is left.
void Budget::Grant(Claim& claim, Holdings& holdings, bool skips_queue) {
  int64_t wanted = WantedGrant(claim);
  int64_t more = std::max<int64_t>(wanted - claim.held(), 0);
  bool privileged = skips_queue || &claim == holder_ || claim.priority == Priority::kIngestion;
  bool allowed =
      wanted <= claim.granted ||
      (more <= holdings.free &&
       (privileged || holdings.Allows(claim, more, IsSmall(claim) ? kSmallShare : kLargeShare)));
  if (allowed) {
    claim.granted = wanted;
    holdings.free -= more;
    if (&claim != holder_) {
      holdings.shared_free -= more;
      holdings.shared[claim.user] += more;
    }
  }
  bool waits = !allowed && claim.granted - claim.used() < kGrantStep / 2;
  if (claim.finishing || claim.cancelled) {
    waits &= claim.used() > std::max(claim.granted, claim.measured_before) + kGrantStep;
  } else if (waits) {
    // What it took between two measurements must not use up the step that it gets to finish.
    claim.granted = claim.held();
  }
  if (waits && !claim.waiting) claim.waiting_since = now_;
  claim.waiting = waits;
}

void Budget::EndOffenders() {
  for (Claim& claim : claims_) {
    if (!IsLive(claim)) continue;
    // The kernel normally refuses the memory before this. An idle worker is asked to shrink
    // instead.
    if (claim.busy && claim.measured > LimitOf(claim) + kGrantStep) End(claim, Ending::kTooLarge);
    if (claim.cancelled && claim.in_call && now_ - claim.cancelled_at > kCancelTime)
      End(claim, Ending::kUnresponsive);
  }
}

// Ends the largest workers, unless the workers soon fit the new total by themselves.
void Budget::FitLoweredTotal() {
  if (!fit_by_) fit_by_ = now_ + kTimeToFit;
  while (Count().free < 0) {
    if (now_ < *fit_by_) return;
    Claim* victim =
        Largest([](const Claim& claim) { return claim.priority != Priority::kIngestion; });
    if (!victim) break;
    End(*victim, Ending::kDisplaced);
  }
  lowered_ = false;
  fit_by_.reset();
}

// Ends a statement whose memory another user has waited too long for. Its user then waits twice as
// long. Otherwise two long statements that are run again would end each other for ever.
void Budget::BoundWaits() {
  for (Claim& waiter : claims_) {
    if (!holder_) return;
    if (!IsBlocked(waiter) || waiter.cancelled ||
        now_ - std::max(waiter.waiting_since, holder_since_) < LongestWait(waiter.user))
      continue;
    Claim* victim = Largest([&](const Claim& other) {
      return other.busy && other.user != waiter.user && other.priority != Priority::kIngestion &&
             (&other == holder_ || (&waiter == holder_ && !IsSmall(other)));
    });
    if (!victim) continue;
    Duration wait = 2 * LongestWait(victim->user);
    backoffs_.insert_or_assign(victim->user, Backoff{wait, now_ + (kBackoffLife * wait)});
    return End(*victim, Ending::kOverstayed);
  }
}

Duration Budget::LongestWait(const std::string& user) const {
  auto backoff = backoffs_.find(user);
  return backoff != backoffs_.end() && now_ < backoff->second.until ? backoff->second.wait
                                                                    : longest_wait_;
}

// Gives the reserve to the oldest blocked statement of the user whose last turn is longest ago.
void Budget::PassReserveOn() {
  Holdings holdings = Count();
  if (holder_) {
    // The holder's turn ends early only if the shared memory can take what it holds.
    bool away = !holder_->in_call && now_ - holder_->last_call >= kShortestTurn;
    int64_t share = away || IsSmall(*holder_) ? kSmallShare : kLargeShare;
    if (now_ - holder_since_ < kShortestTurn || !holdings.Allows(*holder_, holder_->held(), share))
      return;
  }
  Claim* next = nullptr;
  auto place = [&](const Claim& claim) { return std::pair(last_turn_[claim.user], claim.began); };
  for (Claim& claim : claims_) {
    if (IsBlocked(claim) && (!next || place(claim) < place(*next))) next = &claim;
  }
  holder_ = next;
  holder_since_ = now_;
  last_turn_[next->user] = ++turns_;
  holdings = Count();
  Grant(*next, holdings);
}

// Ends a worker where waiting would not help.
void Budget::MakeRoom() {
  for (Claim& claim : claims_) {
    while (IsBlocked(claim) && claim.priority == Priority::kIngestion) {
      Claim* victim = Largest([](const Claim& other) {
        return other.priority != Priority::kIngestion && other.held() > 0;
      });
      if (!victim) break;
      End(*victim, Ending::kDisplaced);
      Holdings holdings = Count();
      Grant(claim, holdings);
    }
  }
  auto has_waited = [&](const Claim& claim) {
    return IsBlocked(claim) && now_ - claim.waiting_since >= kShortestTurn;
  };
  if (std::ranges::none_of(claims_, has_waited)) return;
  if (holder_ && IsStalled(*holder_)) return End(*holder_, Ending::kStalled);

  bool holder_starves = holder_ && has_waited(*holder_);
  bool nobody_can_start = Count().shared_free < 2 * kGrantStep;
  Claim* stalled = Largest([&](const Claim& claim) {
    return IsStalled(claim) &&
           (holder_starves || (nobody_can_start && claim.held() > kSmallStatement));
  });
  if (stalled) return End(*stalled, Ending::kStalled);

  if (!holder_starves || now_ - holder_->waiting_since < kClientStall) return;
  // A statement that runs will end, and one whose owner is away will go on or count as stalled.
  if (std::ranges::any_of(claims_, [](const Claim& claim) {
        return IsLive(claim) && claim.busy && !IsBlocked(claim);
      }))
    return;
  Claim* victim =
      Largest([&](const Claim& claim) { return &claim != holder_ && claim.held() > 0; });
  End(victim ? *victim : *holder_, victim ? Ending::kDisplaced : Ending::kTooLarge);
}

// Evicts the idle workers that were used longest ago, until all that is held fits the total.
void Budget::Evict() {
  int64_t held = 0;
  for (const Claim& claim : claims_) held += claim.held();
  while (held > total_) {
    Claim* oldest = nullptr;
    for (Claim& claim : claims_) {
      if (IsLive(claim) && IsEvictable(claim) && (!oldest || claim.last_call < oldest->last_call))
        oldest = &claim;
    }
    if (!oldest) return;
    held -= oldest->held();
    End(*oldest, Ending::kEvicted);
  }
}

void Budget::End(Claim& claim, Ending why) {
  claim.ending = why;
  claim.waiting = false;
  if (holder_ == &claim) holder_ = nullptr;
}

Claim* Budget::Largest(const auto& eligible) {
  Claim* largest = nullptr;
  for (Claim& claim : claims_) {
    if (IsLive(claim) && !IsEvictable(claim) && eligible(claim) &&
        (!largest || claim.held() > largest->held()))
      largest = &claim;
  }
  return largest;
}

bool Budget::IsStalled(const Claim& claim) const {
  return !claim.in_call && claim.priority != Priority::kIngestion &&
         now_ - claim.last_call >=
             (claim.priority == Priority::kClient ? kClientStall : kPipelineStall);
}

}  // namespace tarn::sql
