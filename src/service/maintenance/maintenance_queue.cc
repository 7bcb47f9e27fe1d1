#include "service/maintenance/maintenance_queue.h"

#include "core/log.h"
#include "service/maintenance/maintenance_options.h"
#include "service/maintenance/table_job.h"
#include "state/locks/commit_reservations.h"

namespace tarn::service {
namespace {

// An unchanged table is looked at this often, in case it has moved to another node or the clock has
// jumped. A look does no I/O.
constexpr Duration kLookInterval{10'000};

}  // namespace

MaintenanceQueue::MaintenanceQueue(const project::Project& project, lake::Lake& lake,
                                   NodeAssignment& node_assignment)
    : project_(project),
      lake_(lake),
      node_assignment_(node_assignment),
      lakes_(project.lake, state::Access::kWrite, lake.files()) {}

void MaintenanceQueue::Dispatch() {
  listing_.RunIfDue(lake_.catalog(), [&] { List(); });
  if (SteadyClock::now() >= scan_at_) QueueDueTables();
  runners_.remove_if(std::mem_fn(&Task<void>::ready));
  std::scoped_lock lock(mutex_);
  size_t wanted = std::min(runners_.size() + jobs_.size(), TablesAtOnce(lake_.files()));
  while (runners_.size() < wanted) runners_.push_back(Async(Bound::kIo, [this] { RunJobs(); }));
}

void MaintenanceQueue::QueueDueTables() {
  auto now = SteadyClock::now();
  auto next = now + kLookInterval;
  for (const std::shared_ptr<Slot>& slot : std::views::values(slots_)) {
    if (!slot->is_queued && (now >= slot->look_at || (slot->has_changed && !slot->has_failed)) &&
        IsDue(*slot)) {
      slot->is_queued = true;
      std::scoped_lock lock(mutex_);
      jobs_.push_back({slot, slot->entry});
    }
    next = std::min(next, slot->is_queued ? now : slot->look_at);
  }
  scan_at_ = next;
}

void MaintenanceQueue::List() {
  std::vector<state::TableEntry> entries = WithStores(lake_, lake_.catalog().Tables());
  std::erase_if(entries, std::not_fn(IsMaintainedUnasked));
  auto before = std::exchange(slots_, {});
  for (state::TableEntry& entry : entries) {
    slots_.insert(before.extract(entry.id));
    std::shared_ptr<Slot>& slot = slots_[entry.id];
    if (!slot) slot = std::make_shared<Slot>();
    if (slot->listed == entry) continue;
    slot->entry = slot->listed = std::move(entry);
    slot->has_changed = true;
    scan_at_ = {};
  }
}

// If the table is not due, this sets when to look at it again.
bool MaintenanceQueue::IsDue(Slot& slot) {
  slot.has_changed = slot.has_failed = false;
  slot.look_at = SteadyClock::now() + kLookInterval;
  if (!node_assignment_.Maintains(slot.entry)) {
    slot.maintainer.reset();
    return false;
  }
  if (!slot.maintainer)
    slot.maintainer =
        std::make_unique<lake::TableMaintainer>(lake_, slot.entry.id, project_.digest);
  Duration wait = slot.maintainer->DueIn(lake::Effort::kBackground, slot.entry);
  if (wait == Duration(0)) {
    // The listing may be from before the last job's own commits.
    std::optional<state::TableEntry> current = lake_.catalog().FindTable(slot.entry.id);
    if (!current) return false;
    slot.entry = std::move(*current);
    wait = slot.maintainer->DueIn(lake::Effort::kBackground, slot.entry);
  }
  slot.look_at = SteadyClock::now() + std::min(wait, kLookInterval);
  return wait == Duration(0);
}

void MaintenanceQueue::RunJobs() {
  while (!stop_.stop_requested()) {
    std::unique_lock lock(mutex_);
    if (jobs_.empty()) return;
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    try {
      Run(job);
    } catch (...) {
      if (!stop_.stop_requested()) LogWarning(DescribeFailure(job.entry));
      job.slot->has_failed = true;
      job.slot->look_at = SteadyClock::now() + kMaintenanceBackOff;
    }
    job.slot->is_queued = false;
  }
}

void MaintenanceQueue::Run(const Job& job) {
  std::shared_ptr<lake::Lake> lake = lakes_.Borrow();
  state::Catalog& catalog = lake->catalog();
  if (IsReserved(catalog, job.entry.id)) return;
  try {
    lake->journal().CatchUp(catalog);
    job.slot->maintainer->Run(*lake, lake::Effort::kBackground, Advise(project_, *lake, job.entry),
                              stop_.get_token());
  } catch (...) {
    bool is_dropped = catalog.FindTable(job.entry.id).value_or(state::TableEntry()).location !=
                      job.entry.location;
    if (!is_dropped) throw;
  }
}

}  // namespace tarn::service
