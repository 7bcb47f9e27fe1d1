#include "state/catalog.h"

#include <algorithm>
#include <format>

#include "core/error.h"
#include "core/json_members.h"
#include "core/text.h"
#include "state/db/postgres_schema.h"
#include "state/journal/journal_secrets.h"
#include "state/locks/local_locks.h"
#include "state/namespaces.h"
#include "state/privacy/erasures.h"

namespace tarn::state {
namespace {

std::optional<TableEntry> First(std::vector<TableEntry> entries) {
  return entries.empty() ? std::nullopt : std::optional(std::move(entries.front()));
}

}  // namespace

TARN_DEFINE_JSON(TableName, name_space, name)

std::string LeaseName(const std::string& pipeline) { return pipeline + ".lease"; }

std::string Dotted(std::string name_space) {
  std::ranges::replace(name_space, kLevelSeparator, '.');
  return name_space;
}

std::string Nested(std::string schema) {
  std::ranges::replace(schema, '.', kLevelSeparator);
  return schema;
}

const std::string& ValidName(const std::string& name) {
  constexpr size_t kNameBytes = 255;
  Demand(!name.empty() && name.size() <= kNameBytes, "a name has 1 to {} bytes", kNameBytes);
  Demand(IsUtf8(name) &&
             std::ranges::none_of(name, [](unsigned char c) { return c < ' ' || c == 0x7f; }),
         "a name is UTF-8 with no control characters");
  return name;  // NOLINT(bugprone-return-const-ref-from-parameter)
}

Checkpoint Difference(const Checkpoint& from, const Checkpoint& to) {
  Checkpoint entries;
  std::ranges::set_difference(to, from, std::inserter(entries, entries.end()));
  for (const auto& [key, value] : from) {
    if (!to.contains(key)) entries[key] = "";
  }
  return entries;
}

bool StateExists(const StateAddress& address) {
  if (!address.is_shared()) return std::filesystem::exists(address.path);
  return OpenSharedState(std::make_shared<AdvisoryLocks>(address), Access::kRead) != nullptr;
}

Catalog::Catalog(StateAddress address, Access access)
    : address_(std::move(address)),
      machine_locks_(std::make_shared<LocalLocks>(address_.path.string() + ".locks")),
      locks_(machine_locks_) {
  if (address_.is_shared()) {
    advisory_locks_ = std::make_shared<AdvisoryLocks>(address_);
    database_ = OpenSharedState(advisory_locks_, access);
    if (database_) {
      locks_ = advisory_locks_;
      return;
    }
    advisory_locks_.reset();
  }
  database_ = address_.is_shared() ? EmptyState() : OpenStateDatabase(address_.path, access);
}

std::vector<TableEntry> Catalog::Tables() {
  return Select("WHERE is_view = 0 AND namespace <> '' ORDER BY namespace, name");
}

std::vector<TableEntry> Catalog::TablesAndViews() {
  return Select("WHERE namespace <> '' ORDER BY namespace, name");
}

std::vector<TableEntry> Catalog::TablesOf(const std::string& pipeline) {
  return Select("WHERE owner = ? ORDER BY namespace, name", {pipeline});
}

std::unordered_map<std::string, int64_t> Catalog::ErasureEpochsOf(const std::string& pipeline) {
  std::vector<db::Row> rows = database_->Run(
      "SELECT id, epoch FROM tables LEFT JOIN erasures ON table_id = id WHERE owner = ?",
      {pipeline});
  std::unordered_map<std::string, int64_t> epochs(rows.size());
  for (db::Row& row : rows) epochs.emplace(std::move(row.cells().front()), row.Integer(1));
  return epochs;
}

std::vector<TableEntry> Catalog::HiddenTables() {
  return Select("WHERE namespace = '' ORDER BY name");
}

bool Catalog::HasUnmanagedTables() {
  return !database_->Run("SELECT 1 FROM tables WHERE managed = 0 AND is_view = 0 LIMIT 1").empty();
}

std::vector<TableEntry> Catalog::Page(const TableName& after, bool views, int64_t limit) {
  return Select("WHERE namespace = ? AND name > ? AND is_view = ? ORDER BY name LIMIT ?",
                {after.name_space, after.name, int64_t{views}, limit});
}

std::optional<TableEntry> Catalog::FindByName(const TableName& name) {
  return First(Select("WHERE namespace = ? AND name = ?", {name.name_space, name.name}));
}

std::optional<TableEntry> Catalog::FindIgnoringCase(const TableName& name) {
  return First(Select("WHERE lower(replace(namespace, char(31), '.')) = ? AND lower(name) = ?",
                      {AsciiLower(Dotted(name.name_space)), AsciiLower(name.name)}));
}

std::vector<TableEntry> Catalog::FindAllIgnoringCase(const std::vector<TableName>& names) {
  if (names.empty()) return {};
  std::vector<std::string> conditions;
  std::vector<db::Value> parameters;
  for (const TableName& name : names) {
    parameters.emplace_back(AsciiLower(Dotted(name.name_space)));
    parameters.emplace_back(AsciiLower(name.name));
    // On a column, SQLite's lower() changes all letters, and PostgreSQL's only those of ASCII.
    conditions.push_back(
        std::format("(lower(replace(namespace, char(31), '.')) IN (?{0}, lower(?{0})) AND "
                    "lower(name) IN (?{1}, lower(?{1})))",
                    parameters.size() - 1, parameters.size()));
  }
  // With ORDER BY, a database may prefer to scan the index that has that order.
  std::vector<TableEntry> entries = Select("WHERE " + Join(conditions, " OR "), parameters);
  std::erase_if(entries, [](const TableEntry& entry) { return entry.name.name_space.empty(); });
  std::ranges::sort(entries, {}, &TableEntry::name);
  return entries;
}

std::optional<TableEntry> Catalog::FindOverlapping(const std::string& location,
                                                   const std::string& except_id) {
  return First(
      Select("WHERE id <> ?2 AND location <> '' AND (instr(location || '/', ?1 || '/') = 1 OR "
             "instr(?1, location || '/') = 1) LIMIT 1",
             {location, except_id}));
}

std::optional<TableEntry> Catalog::FindTable(const std::string& id) {
  return First(Select("WHERE id = ?", {id}));
}

Checkpoint Catalog::ReadCheckpoint(const std::string& pipeline, const std::string& prefix) {
  Checkpoint checkpoint;
  for (const auto& row : database_->Run(
           "SELECT key, value FROM checkpoints WHERE pipeline = ? AND key BETWEEN ? AND ?",
           {pipeline, prefix, prefix + "\xff"})) {
    if (row.Text(1) == kSealedValue) throw StillSealed("its position");
    checkpoint[row.Text(0)] = row.Text(1);
  }
  return checkpoint;
}

std::string Catalog::ReadCheckpointEntry(const std::string& pipeline, const std::string& key) {
  auto rows = database_->Run("SELECT value FROM checkpoints WHERE pipeline = ? AND key = ?",
                             {pipeline, key});
  return rows.empty() ? "" : rows.front().Text(0);
}

std::vector<std::string> Catalog::PipelinesWith(const std::string& key) {
  std::vector<std::string> names;
  // Starts from the leases because there are few, whereas a checkpoint may have an entry for each
  // file.
  for (const auto& row : database_->Run("SELECT pipeline FROM leases l WHERE EXISTS (SELECT 1 FROM "
                                        "checkpoints WHERE pipeline = l.pipeline AND key = ?)",
                                        {key}))
    names.push_back(row.Text(0));
  return names;
}

std::optional<Lease> Catalog::TryLease(const std::string& pipeline) {
  LockGuard lock = locks_->TryLock(LeaseName(pipeline));
  if (!lock) return std::nullopt;
  auto rows = database_->Run(
      "INSERT INTO leases VALUES (?, 1) ON CONFLICT (pipeline) DO UPDATE SET fence = leases.fence "
      "+ 1 RETURNING fence",
      {pipeline});
  return Lease{.pipeline = pipeline, .fence = rows.front().Integer(0), .lock = std::move(lock)};
}

bool Catalog::IsLeased(const std::string& pipeline) const {
  return locks_->IsLocked(LeaseName(pipeline));
}

LockGuard Catalog::RegisterServer() {
  return advisory_locks_ ? advisory_locks_->RegisterServer() : nullptr;
}

std::vector<Peer> Catalog::Peers() {
  return advisory_locks_ ? advisory_locks_->Peers() : std::vector<Peer>();
}

void Catalog::Commit(const Lease& lease, const std::vector<TableSwap>& swaps,
                     const Checkpoint& entries) {
  database_->Transact([&] {
    if (database_
            ->Run("SELECT 1 FROM leases WHERE pipeline = ? AND fence = ?",
                  {lease.pipeline, lease.fence})
            .empty()) {
      throw Error(ErrorKind::kConflict, "another process has taken over");
    }
    for (const TableSwap& swap : swaps) {
      RequireUnchanged(swap);
      RemoveTable(swap.table.id);
    }
    // All inserts come after all deletes, so that two tables can trade names.
    for (const TableSwap& swap : swaps) Insert(swap.table, lease.pipeline);
    for (const auto& [key, value] : entries) {
      database_->Run("DELETE FROM checkpoints WHERE pipeline = ? AND key = ?",
                     {lease.pipeline, key});
      if (!value.empty())
        database_->Run("INSERT INTO checkpoints VALUES (?, ?, ?)", {lease.pipeline, key, value});
    }
    // Flushes the journal even if this commit changed nothing: the caller is about to acknowledge
    // earlier commits too, and one of them may not have reached the journal.
    database_->RequestFollowUp();
  });
}

void Catalog::Commit(const std::vector<TableSwap>& swaps) {
  database_->Transact([&] {
    for (const TableSwap& swap : swaps) {
      RequireUnchanged(swap);
      const TableEntry& table = swap.table;
      if (swap.expected_location.empty()) {
        Insert(table, "");
      } else {
        database_->Run("UPDATE tables SET metadata_location = ?, location = ? WHERE id = ?",
                       {table.metadata_location, table.location, table.id});
      }
    }
  });
}

void Catalog::Rename(const std::string& id, const TableName& name) {
  database_->Run("UPDATE tables SET namespace = ?, name = ? WHERE id = ?",
                 {name.name_space, name.name, id});
}

void Catalog::RemoveTable(const std::string& id) {
  database_->Run("DELETE FROM tables WHERE id = ?", {id});
}

std::string Catalog::Setting(const std::string& name) {
  auto rows = database_->Run("SELECT value FROM settings WHERE name = ?", {name});
  if (!rows.empty() && rows.front().Text(0) == kSealedValue)
    throw StillSealed("the setting " + name);
  return rows.empty() ? "" : rows.front().Text(0);
}

std::string Catalog::EnsureSetting(const std::string& name, const std::string& initial) {
  if (Setting(name).empty())
    database_->Run("INSERT INTO settings VALUES (?, ?) ON CONFLICT DO NOTHING", {name, initial});
  return Setting(name);
}

void Catalog::SetSetting(const std::string& name, const std::string& value) {
  database_->Run("INSERT INTO settings VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = ?2",
                 {name, value});
}

std::vector<TableEntry> Catalog::Select(std::string_view clauses,
                                        const std::vector<db::Value>& parameters) {
  std::vector<TableEntry> entries;
  for (const db::Row& row : database_->Run(
           std::format("SELECT id, namespace, name, metadata_location, managed, is_view, owner, "
                       "location, epoch, by_sql FROM tables LEFT JOIN erasures ON table_id = id {}",
                       clauses),
           parameters)) {
    entries.push_back({.id = row.Text(0),
                       .name = {.name_space = row.Text(1), .name = row.Text(2)},
                       .metadata_location = row.Text(3),
                       .managed = row.Integer(4) != 0,
                       .is_view = row.Integer(5) != 0,
                       .owner = row.Text(6),
                       .location = row.Text(7),
                       .erasure_epoch = row.Integer(8),
                       .by_sql = row.Integer(9) != 0});
  }
  return entries;
}

void Catalog::RequireUnchanged(const TableSwap& swap) {
  const TableEntry& table = swap.table;
  if (FindTable(table.id).value_or(TableEntry{}).metadata_location != swap.expected_location ||
      Erasures(*this, table.id).Read().epoch != table.erasure_epoch) {
    throw Error(ErrorKind::kConflict, table.name.ToString() + " was changed by another writer");
  }
}

void Catalog::Insert(const TableEntry& table, const std::string& owner) {
  if (!table.name.name_space.empty()) Namespaces(*this).Ensure(table.name.name_space);
  database_->Run("INSERT INTO tables VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                 {table.id, table.name.name_space, table.name.name, table.metadata_location,
                  int64_t{table.managed}, int64_t{table.is_view}, owner, table.location,
                  int64_t{table.by_sql}});
}

}  // namespace tarn::state
