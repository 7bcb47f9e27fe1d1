#include "lake/maintenance/table_maintainer.h"

#include <algorithm>
#include <format>
#include <semaphore>

#include "core/error.h"
#include "core/machine.h"
#include "core/threads.h"
#include "lake/commit/delta_log.h"
#include "lake/commit/transaction.h"
#include "lake/maintenance/maintenance_lock.h"
#include "lake/maintenance/retention.h"
#include "lake/table/future_times.h"

namespace tarn::lake {
namespace {

constexpr Duration kLongestExpiryInterval = std::chrono::seconds(45);
constexpr Duration kOrphanInterval = std::chrono::hours(1);
// A merge can fill the tier above it, and new partitions can need merging.
constexpr int kRounds = 6;
constexpr Duration kDemandCheckInterval{100};
constexpr Duration kPauseAfterDemand{5000};
// The shortest time between two expiries within one compaction.
constexpr Duration kShortestExpiryInterval{1000};

// One of the process's LargeCompactionsAtOnce places, or null if none is free after `wait`.
std::shared_ptr<void> TakePlaceForLargeCompaction(Duration wait) {
  static std::counting_semaphore<> places(static_cast<ptrdiff_t>(LargeCompactionsAtOnce()));
  if (!places.try_acquire_for(wait)) return nullptr;
  return {&places, [](void*) { places.release(); }};
}

}  // namespace

size_t LargeCompactionsAtOnce() {
  const Machine& machine = ThisMachine();
  int64_t affordable = machine.memory_bytes / (8 * kDataFileBytes);
  return std::clamp<int64_t>(std::min<int64_t>(machine.cores + 1, affordable), 2, 8);
}

// The work of one Run, under the table's maintenance lock.
class TableMaintainer::Pass {
 public:
  Pass(TableMaintainer& maintainer, Table& table, Lake& lake, Effort effort,
       const WriterHints& hints, MaintenanceReport& report)
      : maintainer_(maintainer),
        table_(table),
        lake_(lake),
        effort_(effort),
        hints_(hints),
        report_(report) {}

  // Returns false if it has stopped because the lock is demanded.
  bool Run(const std::stop_token& stop) try {
    std::stop_callback pass_on(stop, [this] { stop_.request_stop(); });
    RunSteps();
    return true;
  } catch (...) {
    if (!is_demanded_ || stop.stop_requested()) throw;
    return false;
  }

 private:
  void RunSteps() {
    std::stop_token stop = stop_.get_token();
    std::string last_seen = table_.entry.metadata_location;
    CatchUp(lake_, table_);
    if (auto obstacle = ObstacleToRewriting(table_))
      throw Error(ErrorKind::kInvalidInput, *obstacle,
                  "Maintain it with the engine that writes it.");
    bool idle = last_seen.empty() || table_.entry.metadata_location == last_seen;

    bool expire = effort_ != Effort::kBackground || IsExpiryDue();
    if (HasFutureTimes(table_.metadata))
      Attempt([&] { CommitWithRetry(lake_, table_, &TableUpdate::CorrectTimes, stop); });
    if (expire && HasDeltaLog(table_.metadata)) Attempt([&] { UpdateDeltaLog(lake_, table_); });
    if (expire && hints_.retention) {
      Attempt([&] {
        report_.rows_dropped += DropOldRows(lake_, table_, Required(hints_.retention), stop);
      });
    }
    bool settled = false;
    Attempt([&] { settled = CompactInRounds(); });
    ThrowIfStopped(stop);
    if (expire) {
      std::optional<int64_t> planned = table_.metadata.current_snapshot_id;
      ExpireSnapshots(effort_ == Effort::kFull ||
                      NowMillis() - maintainer_.LastVisit().orphans_millis >=
                          kOrphanInterval.count());
      // Expiry may have caught up with a writer's commit, for which nothing has been planned.
      settled &= table_.metadata.current_snapshot_id == planned;
    }
    NoteVisit(settled && !failure_, idle && expire);
    if (failure_) throw Error(*failure_);
    if (idle && expire && settled) maintainer_.table_.reset();
  }

  // Expiry runs even if other steps fail, because it keeps the metadata small and frees a full
  // disk.
  void Attempt(const std::function<void()>& step) {
    try {
      step();
    } catch (...) {
      ThrowIfStopped(stop_.get_token());
      if (!failure_) failure_ = CurrentError();
    }
  }

  bool IsExpiryDue() const {
    return NowMillis() - maintainer_.expired_millis_ >= maintainer_.expiry_interval_.count();
  }

  void ExpireSnapshots(bool orphans) {
    // A version's time may be a little ahead of the clock.
    int64_t now =
        std::max(NowMillis(), std::min(table_.metadata.last_updated_ms, NowMillis() + 10));
    Visit& visit = maintainer_.LastVisit();
    maintainer_.expired_millis_ = now;
    ExpiryCounts counts =
        Expire(lake_, table_, maintainer_.reachability_, orphans, now, stop_.get_token());
    if (orphans) visit.orphans_millis = now;
    report_.expiry.snapshots_expired += counts.snapshots_expired;
    report_.expiry.files_removed += counts.files_removed;
    report_.expiry.next_millis = counts.next_millis;
  }

  // True if nothing is left to do.
  bool CompactInRounds() {
    for (int round = 0; round < (effort_ == Effort::kBackground ? 1 : kRounds); ++round) {
      // Later rounds use less effort, because full effort would never finish beside a busy writer.
      Effort effort = round > 1 ? Effort::kClosing : effort_;
      CompactionPlan plan = Plan(effort);
      if (plan.empty()) return true;
      std::shared_ptr<void> place;
      if (CountCheapRewrites(table_, plan) < plan.rewrites.size()) place = AwaitPlace();
      // The pin keeps the inputs, and what Compact needs of the later versions, from the expiry
      // that runs meanwhile. It covers only the versions from now on.
      state::LockGuard pin = lake_.catalog().locks().Pin(table_.entry.id);
      CatchUp(lake_, table_);
      if (table_.entry.metadata_location != planned_location_) plan = Plan(effort);
      if (!place) plan.rewrites.resize(CountCheapRewrites(table_, plan));
      report_.compaction +=
          Compact(lake_, table_, plan, hints_.key, stop_.get_token(), [this] { Attend(); });
    }
    return false;
  }

  CompactionPlan Plan(Effort effort) {
    bool shares = hints_.on_spark && !ObstacleToSpark(table_.metadata);
    planned_location_ = table_.entry.metadata_location;
    planned_millis_ = NowMillis();
    return PlanCompaction(table_, effort, planned_millis_, shares ? Share::kLight : Share::kAll);
  }

  // Background maintenance does not wait, since that would hold up the tables that are queued.
  std::shared_ptr<void> AwaitPlace() {
    std::shared_ptr<void> place = TakePlaceForLargeCompaction(Duration(0));
    while (!place && effort_ != Effort::kBackground) {
      Attend();
      ThrowIfStopped(stop_.get_token());
      place = TakePlaceForLargeCompaction(kDemandCheckInterval);
    }
    return place;
  }

  // Does what must not wait for the end of a compaction. It removes no orphans, because the
  // compaction's outputs are among them.
  void Attend() noexcept {
    try {
      auto now = SteadyClock::now();
      if (now < check_at_ || stop_.stop_requested()) return;
      check_at_ = now + kDemandCheckInterval / 2;
      is_demanded_ = IsMaintenanceLockDemanded(lake_.catalog().locks(), table_.entry.id);
      if (is_demanded_) stop_.request_stop();
      if (is_demanded_ || now < expire_at_ || !IsExpiryDue()) return;
      expire_at_ = now + kShortestExpiryInterval;
      CatchUp(lake_, table_);
      ExpireSnapshots(/*orphans=*/false);
    } catch (...) {
      if (!failure_) failure_ = CurrentError();
    }
  }

  // The longer a table has been idle, the less often it is visited. If it is `at_rest`, and only
  // the age of its snapshots can make work due, the next visit waits for that.
  void NoteVisit(bool finished, bool at_rest) {
    Visit& visit = maintainer_.LastVisit();
    bool retains = hints_.retention.has_value();
    Duration rest((NowMillis() - table_.metadata.last_updated_ms) / 4);
    Duration wait = std::clamp(rest, maintainer_.expiry_interval_,
                               retains ? kLongestExpiryInterval : kOrphanInterval);
    visit.version = maintainer_.VersionOf(table_.entry);
    visit.derives = retains || HasDeltaLog(table_.metadata);
    visit.next_millis = maintainer_.expired_millis_ + wait.count();
    if (at_rest && !visit.derives && !HasFutureTimes(table_.metadata)) {
      visit.next_millis =
          std::max(visit.next_millis,
                   std::min({report_.expiry.next_millis, NextRest(table_, planned_millis_),
                             visit.orphans_millis + kOrphanInterval.count()}));
    }
    if (!finished) visit.next_millis = 0;
    maintainer_.cache_.Put(maintainer_.table_id_ + "/.visit", Json(visit).dump());
  }

  TableMaintainer& maintainer_;
  Table& table_;
  Lake& lake_;
  Effort effort_;
  const WriterHints& hints_;
  MaintenanceReport& report_;
  std::stop_source stop_;
  bool is_demanded_ = false;
  std::optional<Error> failure_;
  std::string planned_location_;
  int64_t planned_millis_ = 0;
  SteadyClock::time_point check_at_;
  SteadyClock::time_point expire_at_ = SteadyClock::now() + kShortestExpiryInterval;
};

TableMaintainer::TableMaintainer(const Lake& lake, std::string table_id,
                                 const std::string& settings)
    : cache_(lake.files().cache),
      table_id_(std::move(table_id)),
      settings_(std::format("{} {} {} {} {}", settings, lake.history().keep_recent,
                            lake.history().keep_history, lake.history().keep_orphans,
                            lake.history().keep_changes)),
      expiry_interval_(std::min(lake.history().recent() / 4, kLongestExpiryInterval)) {}

Duration TableMaintainer::DueIn(Effort effort, const state::TableEntry& entry) {
  if (effort == Effort::kFull) return Duration(0);
  const Visit& visit = LastVisit();
  bool is_due = visit.version != VersionOf(entry) || (visit.derives && effort == Effort::kClosing);
  return std::max({Duration(is_due ? 0 : visit.next_millis - NowMillis()),
                   std::chrono::ceil<Duration>(resume_at_ - SteadyClock::now()), Duration(0)});
}

MaintenanceReport TableMaintainer::Run(Lake& lake, Effort effort, const WriterHints& hints,
                                       const std::stop_token& stop) {
  MaintenanceReport report;
  state::Locks& locks = lake.catalog().locks();
  bool full = effort == Effort::kFull;
  do {
    while (full && IsMaintenanceLockDemanded(locks, table_id_)) ThrowIfStopped(stop);
    state::LockGuard maintenance_lock = locks.Take(table_id_, state::LockKind::kMaintenance,
                                                   full ? Duration::max() : Duration(0), stop);
    if (!maintenance_lock) break;
    // The table needs no pin, since only the holder of the maintenance lock removes files.
    if (!table_) table_.emplace().entry.id = table_id_;
    if (Pass(*this, *table_, lake, effort, hints, report).Run(stop)) break;
    resume_at_ = SteadyClock::now() + kPauseAfterDemand;
  } while (full);
  return report;
}

std::string TableMaintainer::VersionOf(const state::TableEntry& entry) const {
  return entry.metadata_location + " " + settings_;
}

TableMaintainer::Visit& TableMaintainer::LastVisit() {
  if (!visit_) {
    auto cached = cache_.Find(table_id_ + "/.visit");
    visit_ = cached ? Json::parse(cached->ToString()).get<Visit>() : Visit();
  }
  // The clock was ahead at the last visit, and the next one must not wait for that time to arrive.
  if (int64_t limit = NowMillis() + kClockToleranceMillis;
      visit_->next_millis > limit + kOrphanInterval.count() || visit_->orphans_millis > limit) {
    visit_ = Visit();
    expired_millis_ = 0;
  }
  return *visit_;
}

}  // namespace tarn::lake
