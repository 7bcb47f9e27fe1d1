#include "service/scheduler/change_poll.h"

#include <algorithm>
#include <ctime>

#include "state/journal/journal_triggers.h"

namespace tarn::service {
namespace {

using std::chrono::nanoseconds;

// The pause after a pass, as a multiple of its CPU time: if the state has changed, and if not.
constexpr int kPausePerBusyPass = 100;
constexpr int kPausePerIdlePass = 1000;
constexpr nanoseconds kLongestBusyPause = std::chrono::seconds(5);
constexpr nanoseconds kLongestIdlePause = std::chrono::seconds(30);

nanoseconds ThreadCpuTime() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + nanoseconds(time.tv_nsec);
}

}  // namespace

void ChangePoll::RunIfDue(state::Catalog& catalog, const std::function<void()>& pass) {
  if (SteadyClock::now() < earliest_) return;
  int64_t journal_id = state::LastJournalId(catalog.database());
  if (journal_id == journal_id_ && SteadyClock::now() < latest_) return;
  nanoseconds began = ThreadCpuTime();
  pass();
  // The cheaper of the last two passes counts, since one that found work says little of the next.
  nanoseconds cost = ThreadCpuTime() - began;
  nanoseconds usual = std::min(cost, std::exchange(last_cost_, cost));
  journal_id_ = journal_id;
  earliest_ = SteadyClock::now() + std::min(kPausePerBusyPass * usual, kLongestBusyPause);
  latest_ = SteadyClock::now() + std::min(kPausePerIdlePass * usual, kLongestIdlePause);
}

}  // namespace tarn::service
