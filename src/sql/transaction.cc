#include "sql/transaction.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/json_members.h"
#include "core/text.h"
#include "core/threads.h"
#include "iceberg/updates.h"
#include "lake/write/rewrite.h"
#include "sql/engine/sql_error.h"
#include "state/leftover_folders.h"
#include "state/locks/commit_reservations.h"

namespace tarn::sql {
namespace {

using state::TableEntry;
using state::TableName;

constexpr size_t kLevels = 16;
constexpr Duration kLockWaitWhileReserving{1000};

}  // namespace

void Transaction::Look(std::stop_token stop) {
  stop_ = std::move(stop);
  if (mode_.repeatable) return;
  was_torn_ |= committed_ && committed_->is_torn();
  committed_.reset();
  begun_reads_.clear();
  read_.clear();
}

void Transaction::EndStatement() {
  read_.clear();
  if (mode_.repeatable) return;
  pins_.clear();
  committed_.reset();
  was_torn_ = false;
}

bool Transaction::Reaches(const std::string& schema) {
  const access::Principal& who = client_.principal;
  if (!who.limited()) return true;
  // Most schemas are out of reach however the catalog spells them, which saves asking it.
  std::string folded = Folded(schema) + ".";
  return std::ranges::any_of(
             who.namespaces,
             [&](const std::string& own) { return folded.starts_with(Folded(own) + "."); }) &&
         who.Reaches(FindNamespace(schema).value_or(state::Nested(schema)));
}

void Transaction::RequireReach(const std::string& schema) {
  if (!Reaches(schema))
    throw Refused(
        std::format("{} may not use the schema {}", client_.principal.name, state::Dotted(schema)));
}

void Transaction::RequireMayWrite(const std::string& schema) {
  if (client_.principal.role < access::Role::kWriter)
    throw Refused(client_.principal.name + " is a reader, and may not change the lake");
  RequireReach(schema);
  if (mode_.read_only)
    throw SqlError(ErrorKind::kInvalidInput, "25006", "the transaction is read-only");
}

std::optional<std::string> Transaction::FindNamespace(const std::string& schema) {
  std::string folded = Folded(schema);
  bool dropped = false;
  for (const auto& [name, exists] : namespaces_) {
    if (Folded(name) != folded) continue;
    if (exists) return name;
    dropped = true;
  }
  return dropped ? std::nullopt : Committed().FindNamespace(schema);
}

std::vector<std::string> Transaction::Namespaces() {
  auto names = std::views::values(Committed().Namespaces()) | std::ranges::to<std::set>();
  for (const auto& [name, exists] : namespaces_) {
    names.erase(name);
    if (exists) names.insert(name);
  }
  std::erase_if(names, [&](const std::string& name) { return !client_.principal.Reaches(name); });
  return {names.begin(), names.end()};
}

std::optional<TableEntry> Transaction::Find(const TableName& name) {
  RequireReach(name.name_space);
  TableName folded = Folded(name);
  for (const Changed& changed : std::views::values(changes_)) {
    if (changed.dropped || Folded(changed.name) != folded) continue;
    TableEntry entry = changed.base;
    entry.name = changed.name;
    return entry;
  }
  std::optional<TableEntry> found = Committed().Find(name);
  if (!found || changes_.contains(found->id) || !client_.principal.Reaches(found->name.name_space))
    return std::nullopt;
  return found;
}

std::vector<TableEntry> Transaction::Entries() {
  std::vector<TableEntry> entries;
  for (const TableEntry& entry : std::views::values(Committed().Entries())) {
    if (!changes_.contains(entry.id) && client_.principal.Reaches(entry.name.name_space))
      entries.push_back(entry);
  }
  for (const Changed& changed : std::views::values(changes_)) {
    if (!changed.dropped) entries.emplace_back(changed.base).name = changed.name;
  }
  return entries;
}

const lake::Table& Transaction::Read(const TableEntry& entry) {
  return Version(entry)->Whole(lake_.files());
}

std::shared_ptr<const lake::TableVersion> Transaction::Version(const TableEntry& entry) {
  auto changed = changes_.find(entry.id);
  if (changed == changes_.end()) {
    BeginRead(entry);
    return Load(entry);
  }
  Changed& own = changed->second;
  if (own.undropped) {
    pins_[entry.id] = own.pin;
    return Load(own.base);
  }
  std::optional<TableEntry> latest = own.is_new() ? std::nullopt : Committed().Find(own.base.name);
  if (latest && latest->id == entry.id) {
    BeginRead(entry);
    if (!own.update) return Load(*latest);
    CatchUp(own, *latest);
  }
  if (!own.update) throw Conflict(entry.name.ToString());
  return std::make_shared<lake::TableVersion>(&own.update->table());
}

lake::TableUpdate& Transaction::Edit(const TableEntry& entry, Intent intent) {
  RequireMayWrite(entry.name.name_space);
  if (!entry.managed)
    throw Refused(entry.name.ToString() + " belongs to another catalog, and is read-only here");
  if (entry.is_derived())
    throw Refused(entry.name.ToString() + " is a model", "Change its SQL, or the tables it reads.");
  if (HasChanged(entry) && changes_.at(entry.id).undropped)
    throw Unsupported("changing a table in the transaction that undrops it", "Commit first.");
  if (intent != Intent::kAppend) {
    bool must_wait = mode_.one_statement && !commit_locks_.contains(entry.id);
    bool must_reserve = !entry.owner.empty() && reserved_tables_.insert(entry.id).second;
    if (must_wait) TakeCommitLock(entry.id);
    if (reservation_id_.empty()) reservation_id_ = RandomUuid();
    holds_up_syncs_ |= must_reserve;
    if (must_reserve)
      BeginReservation(lake_.catalog(), entry.id, reservation_id_, state::kLongestReservation);
    // The previous holder of the lock may have committed, so start again.
    if (must_wait || must_reserve) throw Stale();
  }
  if (!HasChanged(entry)) lake_.ClaimStorage();
  const lake::Table& table = Read(entry);
  if (!HasChanged(entry) || !changes_.at(entry.id).update) {
    if (auto obstacle = lake::ObstacleToRewriting(table))
      throw Error(ErrorKind::kInvalidInput,
                  std::format("Tarn cannot write {}, because {}", entry.name.ToString(), *obstacle),
                  "Change it with the engine that writes it.");
    Touch(entry).update.emplace(lake_.files(), table).SetPin(pins_.at(entry.id));
  }
  Changed& changed = changes_.at(entry.id);
  changed.intent = std::max(changed.intent, intent);
  return *changed.update;
}

state::Origins Transaction::OriginsOf(const TableEntry& entry, lake::Reading reading) {
  const lake::Table& table = Version(entry)->head();
  if (!HasChanged(entry)) return lake::OriginsOf(lake_.catalog(), table, reading);
  const Changed& own = changes_.at(entry.id);
  if (own.replaces_rows && reading == lake::Reading::kPresent) reading = lake::Reading::kNewRows;
  state::Origins origins = own.origins;
  Merge(origins, lake::OriginsOf(lake_.catalog(), table, reading));
  if (own.undropped) Merge(origins, ReadLineage(lake_.catalog(), own.undropped->entry).past);
  return origins;
}

void Transaction::NoteWrite(const lake::TableUpdate& update, const state::Origins& origins) {
  Merge(changes_.at(update.table().entry.id).origins, origins);
}

void Transaction::NoteDelete(const lake::TableUpdate& update) {
  // An update without changes does not conflict with another writer's new rows, which would stay.
  if (!update.changed() || std::ranges::any_of(update.files(), &lake::TableFile::remaining_rows))
    return;
  changes_.at(update.table().entry.id).replaces_rows = true;
}

iceberg::TableMetadata Transaction::Metadata(const TableEntry& entry) {
  if (HasChanged(entry) && changes_.at(entry.id).update)
    return changes_.at(entry.id).update->table().metadata;
  return iceberg::DecodeMetadata(ReadNewest(entry));
}

Json Transaction::View(const TableEntry& entry) {
  if (HasChanged(entry) && !changes_.at(entry.id).view.is_null()) return changes_.at(entry.id).view;
  return iceberg::ParseView(ReadNewest(entry));
}

lake::TableUpdate& Transaction::CreateTable(const TableName& name) {
  Changed& changed = Create(name, /*is_view=*/false);
  lake::Table table = lake::NewTable(changed.base.id, changed.name, changed.base.location);
  table.entry = changed.base;
  changed.intent = Intent::kEdit;
  return changed.update.emplace(lake_.files(), std::move(table));
}

void Transaction::CreateView(const TableName& name, Json view) {
  Changed& changed = Create(name, /*is_view=*/true);
  changed.view = std::move(view);
  changed.view["location"] = changed.base.location;
}

void Transaction::ReplaceView(const TableEntry& entry, Json view) {
  Touch(entry).view = std::move(view);
}

void Transaction::Rename(const TableEntry& entry, const std::string& name) {
  RequireMayWrite(entry.name.name_space);
  Demand(!entry.is_derived(), "{} is a model, and has its name from tarn.yaml", entry.owner);
  Demand(entry.owner.empty(), "{} is synced by {}, and has its name from the source",
         entry.name.ToString(), entry.owner);
  std::optional<TableEntry> other = Find({entry.name.name_space, state::ValidName(name)});
  if (other && other->id != entry.id)
    throw Duplicate(other->is_view ? "view" : "table", other->name.ToString());
  Touch(entry).name.name = name;
}

void Transaction::Drop(const TableEntry& entry) {
  Changed& changed = Touch(entry);
  changed.dropped = true;
  if (changed.undropped) changes_.erase(entry.id);
}

void Transaction::CreateNamespace(const std::string& schema) {
  RequireMayWrite(schema);
  static const std::set<std::string> kReserved = {"information_schema", "pg_catalog", "pg_temp"};
  Demand(!kReserved.contains(Folded(schema)), "the name {} is reserved", schema);
  std::vector<std::string> levels = Split(schema, '.');
  Demand(levels.size() <= kLevels && !schema.ends_with('.'), "a namespace has 1 to {} levels",
         kLevels);
  std::string name;
  for (const std::string& level : levels) {
    name += (name.empty() ? "" : std::string(1, state::kLevelSeparator)) + state::ValidName(level);
    if (std::optional<std::string> present = FindNamespace(name)) {
      name = *present;
    } else {
      namespaces_[name] = true;
    }
  }
  RequireReach(name);
}

void Transaction::DropNamespace(const std::string& name_space) {
  RequireMayWrite(name_space);
  namespaces_[name_space] = false;
}

void Transaction::Note(const std::string& action, const std::string& target) {
  notes_.emplace(action, target);
}

CommittedCatalog& Transaction::Committed() {
  using enum CommittedCatalog::Mode;
  if (!committed_)
    committed_.emplace(lake_.catalog(), mode_.repeatable ? kPinned : was_torn_ ? kWhole : kByName);
  return *committed_;
}

// Only the first read of a table restarts the statement: a later one may follow its changes.
void Transaction::BeginRead(const TableEntry& entry) {
  if (Committed().pin()) pins_.try_emplace(entry.id, Committed().pin());
  if (begun_reads_.insert(entry.id).second && Committed().is_torn()) throw Stale();
}

std::shared_ptr<const lake::TableVersion> Transaction::Load(const TableEntry& entry) {
  if (read_.contains(entry.id)) return read_[entry.id];
  if (!pins_.contains(entry.id)) {
    pins_[entry.id] = lake_.catalog().locks().Pin(entry.id);
    if (lake_.catalog().FindTable(entry.id).value_or(TableEntry()).metadata_location !=
        entry.metadata_location)
      throw Stale();
  }
  return read_[entry.id] = lake::TableVersion::Current(lake_.files(), entry);
}

// Reads the newest metadata file, since an older one may be gone if the table was not pinned.
std::string Transaction::ReadNewest(const TableEntry& entry) {
  state::LockGuard pin = lake_.catalog().locks().Pin(entry.id);
  TableEntry newest =
      mode_.repeatable ? entry : lake_.catalog().FindTable(entry.id).value_or(entry);
  return lake::ReadMetadataFile(lake_.files().storage, newest);
}

Transaction::Changed& Transaction::Touch(const TableEntry& entry) {
  RequireMayWrite(entry.name.name_space);
  auto [changed, added] = changes_.try_emplace(entry.id);
  if (added) {
    changed->second.base = entry;
    changed->second.name = entry.name;
  }
  return changed->second;
}

Transaction::Changed& Transaction::Create(const TableName& name, bool is_view) {
  RequireMayWrite(name.name_space);
  std::optional<std::string> name_space = FindNamespace(name.name_space);
  if (!name_space) throw Missing("schema", name.name_space, "Make it with CREATE SCHEMA.");
  TableEntry entry{.id = RandomUuid(), .is_view = is_view, .by_sql = true};
  entry.name = {*name_space, state::ValidName(name.name)};
  entry.location = options_.fresh_folder(entry.name);
  lake_.ClaimStorage();
  Changed& changed = Touch(entry);
  changed.pin = lake_.catalog().locks().Pin(entry.id);
  AddLeftover(lake_.catalog(), {.location = entry.location,
                                .table_id = entry.id,
                                .name_space = *name_space,
                                .dropped_millis = NowMillis(),
                                .purge = true,
                                .patient = true});
  return changed;
}

void Transaction::TakeCommitLock(const std::string& table_id) {
  auto take = [&](Duration wait) {
    return lake_.catalog().locks().Take(table_id, state::LockKind::kStatement, wait, stop_);
  };
  state::LockGuard lock = take(holds_up_syncs_ ? kLockWaitWhileReserving : Duration::max());
  if (!lock && !stop_.stop_requested()) {
    // The lock's holder may be waiting for memory.
    StopHoldingUpSyncs();
    lock = take(Duration::max());
  }
  commit_locks_[table_id] = std::move(lock);
  ThrowIfStopped(stop_);
}

void Transaction::CatchUp(Changed& changed, const TableEntry& latest) {
  const lake::Table& own = changed.update->table();
  if (latest.metadata_location == own.entry.metadata_location &&
      latest.erasure_epoch == own.entry.erasure_epoch)
    return;
  if (changed.intent == Intent::kEdit && changed.update->changed()) {
    try {
      if (latest.erasure_epoch != own.entry.erasure_epoch) throw lake::CommitConflict(latest);
      // Unmarked, the update would pass for the sync's own, which may write a deleted row again.
      if (!latest.owner.empty()) changed.update->MarkEdited();
      return changed.update->Rebase(lake::LoadTable(lake_.files(), latest, &own));
    } catch (const lake::CommitConflict&) {
      throw Conflict(changed.name.ToString());
    }
  }
  lake::TableUpdate next(lake_.files(), lake::LoadTable(lake_.files(), latest, &own));
  next.SetPin(own.pin);
  for (const lake::TableFile& file :
       own.files | std::views::drop(changed.update->committed_files()))
    next.Add({file.data});
  if (next.changed() &&
      (latest.erasure_epoch != own.entry.erasure_epoch || latest.location != own.entry.location ||
       next.table().metadata.schema().fields != own.metadata.schema().fields))
    throw Conflict(changed.name.ToString());
  changed.update = std::move(next);
}

}  // namespace tarn::sql
