#include "state/locks/locks.h"

#include <algorithm>
#include <cstring>

#include "core/crypto.h"
#include "core/threads.h"

namespace tarn::state {
namespace {

// A pin is a shared lock on a key that combines a hash of the table with the time. Tables that
// share a hash merely keep their files longer. The keys of table locks lie above those of all pins.
constexpr int kTimeBits = 43;
constexpr int kPinHashBits = 18;
constexpr int kTableLockHashBits = 56;
constexpr int64_t kFirstTableLock = int64_t{1} << (kTimeBits + kPinHashBits);
// The pins of all tables take the place of the last possible LockKind.
constexpr int64_t kFirstPinOfAll = kFirstTableLock + (int64_t{15} << kTableLockHashBits);
constexpr Duration kLongestPause{20};

LockGuard Await(const std::function<LockGuard()>& attempt, Duration pause, Duration longest_wait,
                const std::stop_token& stop) {
  for (auto start = SteadyClock::now();;) {
    if (LockGuard guard = attempt()) return guard;
    auto waited = std::chrono::duration_cast<Duration>(SteadyClock::now() - start);
    if (waited >= longest_wait || !Sleep(pause, stop)) return nullptr;
  }
}

int64_t FirstPin(const std::string& table_id) {
  return HashBits(table_id, kPinHashBits) << kTimeBits;
}

}  // namespace

int64_t HashBits(const std::string& name, int bits) {
  uint64_t hash = 0;
  std::memcpy(&hash, Sha256(name).data(), sizeof hash);
  return static_cast<int64_t>(hash >> (64 - bits));
}

LockGuard Locks::Take(const std::string& table_id, LockKind lock_kind, Duration longest_wait,
                      const std::stop_token& stop) {
  int64_t key = kFirstTableLock + (static_cast<int64_t>(lock_kind) << kTableLockHashBits) +
                HashBits(table_id, kTableLockHashBits);
  return Await([&] { return TryExclusive(key); },
               lock_kind == LockKind::kCommit ? Duration(1) : kLongestPause, longest_wait, stop);
}

LockGuard Locks::Pin(const std::string& table_id) {
  return Share(FirstPin(table_id) + NowMillis());
}

LockGuard Locks::PinAll() { return Share(kFirstPinOfAll + NowMillis()); }

std::optional<int64_t> Locks::OldestPin(const std::string& table_id) {
  std::optional<int64_t> of_all = OldestPinFrom(kFirstPinOfAll);
  std::optional<int64_t> own = OldestPinFrom(FirstPin(table_id));
  if (own && of_all) return std::min(*own, *of_all);
  return own ? own : of_all;
}

bool Locks::HasOwnPin(const std::string& id) { return OldestPinFrom(FirstPin(id)).has_value(); }

std::optional<int64_t> Locks::OldestPinFrom(int64_t first_key) {
  return LowestShared(first_key, int64_t{1} << kTimeBits).transform([&](int64_t key) {
    return key - first_key - clock_spread().count();
  });
}

LockGuard Locks::Lock(const std::string& name) {
  return Await([&] { return TryLock(name); }, kLongestPause, Duration::max(), {});
}

}  // namespace tarn::state
