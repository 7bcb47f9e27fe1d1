#include "catalog/catalog.h"

#include <format>

#include "core/error.h"

namespace tarn::catalog {
namespace {

constexpr std::string_view kSelectTables =
    "SELECT id, namespace, name, metadata_location, managed FROM tables ";

TableEntry ToEntry(const sqlite::Row& row) {
  return {.id = row.Text(0),
          .name = {.name_space = row.Text(1), .name = row.Text(2)},
          .metadata_location = row.Text(3),
          .managed = row.Integer(4) != 0};
}

}  // namespace

TARN_DEFINE_JSON(TableName, name_space, name)

Checkpoint Difference(const Checkpoint& from, const Checkpoint& to) {
  Checkpoint entries;
  std::ranges::set_difference(to, from, std::inserter(entries, entries.end()));
  for (const auto& [key, value] : from) {
    if (!to.contains(key)) entries[key] = "";
  }
  return entries;
}

Catalog::Catalog(std::filesystem::path path, Access access)
    : path_(std::move(path)),
      database_(OpenStateDatabase(path_, access)),
      locks_(path_.string() + ".locks/tables") {}

std::vector<TableEntry> Catalog::Tables() {
  std::vector<TableEntry> tables;
  for (const sqlite::Row& row :
       database_.Run(std::format("{} ORDER BY namespace, name", kSelectTables))) {
    tables.push_back(ToEntry(row));
  }
  return tables;
}

std::optional<TableEntry> Catalog::FindTable(const std::string& id) {
  auto rows = database_.Run(std::format("{} WHERE id = ?", kSelectTables), {id});
  if (rows.empty()) return std::nullopt;
  return ToEntry(rows.front());
}

Checkpoint Catalog::ReadCheckpoint(const std::string& pipeline) {
  Checkpoint checkpoint;
  for (const auto& row :
       database_.Run("SELECT key, value FROM checkpoints WHERE pipeline = ?", {pipeline})) {
    checkpoint[row.Text(0)] = row.Text(1);
  }
  return checkpoint;
}

std::string Catalog::ReadCheckpointEntry(const std::string& pipeline, const std::string& key) {
  auto rows = database_.Run("SELECT value FROM checkpoints WHERE pipeline = ? AND key = ?",
                            {pipeline, key});
  return rows.empty() ? "" : rows.front().Text(0);
}

std::optional<Lease> Catalog::TryLease(const std::string& pipeline) {
  std::optional<FileLock> lock = FileLock::TryAcquire(LockPath(pipeline));
  if (!lock) return std::nullopt;
  auto rows = database_.Run(
      "INSERT INTO leases VALUES (?, 1) ON CONFLICT DO UPDATE SET fence = fence + 1 RETURNING "
      "fence",
      {pipeline});
  return Lease{.pipeline = pipeline, .fence = rows.front().Integer(0), .lock = std::move(*lock)};
}

bool Catalog::IsLeased(const std::string& pipeline) const {
  return std::filesystem::exists(LockPath(pipeline)) && !FileLock::TryAcquire(LockPath(pipeline));
}

void Catalog::Commit(const Lease& lease, const std::vector<TableSwap>& swaps,
                     const Checkpoint& entries) {
  database_.Transact([&] {
    if (database_
            .Run("SELECT 1 FROM leases WHERE pipeline = ? AND fence = ?",
                 {lease.pipeline, lease.fence})
            .empty()) {
      throw Error(ErrorKind::kConflict, "another process has taken over");
    }
    Swap(swaps);
    for (const auto& [key, value] : entries) {
      database_.Run("DELETE FROM checkpoints WHERE pipeline = ? AND key = ?",
                    {lease.pipeline, key});
      if (!value.empty())
        database_.Run("INSERT INTO checkpoints VALUES (?, ?, ?)", {lease.pipeline, key, value});
    }
  });
}

void Catalog::Commit(const std::vector<TableSwap>& swaps) {
  database_.Transact([&] { Swap(swaps); });
}

void Catalog::RemoveTable(const std::string& id) {
  database_.Run("DELETE FROM tables WHERE id = ?", {id});
}

std::string Catalog::Setting(const std::string& name) {
  auto rows = database_.Run("SELECT value FROM settings WHERE name = ?", {name});
  return rows.empty() ? "" : rows.front().Text(0);
}

std::string Catalog::EnsureSetting(const std::string& name, const std::string& initial) {
  if (Setting(name).empty())
    database_.Run("INSERT OR IGNORE INTO settings VALUES (?, ?)", {name, initial});
  return Setting(name);
}

void Catalog::Swap(const std::vector<TableSwap>& swaps) {
  for (const auto& [table, expected_location] : swaps) {
    if (FindTable(table.id).value_or(TableEntry{}).metadata_location != expected_location)
      throw Error(ErrorKind::kConflict, table.name.ToString() + " was changed by another writer");
    RemoveTable(table.id);
  }
  // Apart from the deletes, so that tables can trade names.
  for (const auto& [table, expected_location] : swaps) {
    database_.Run("INSERT INTO tables VALUES (?, ?, ?, ?, ?)",
                  {table.id, table.name.name_space, table.name.name, table.metadata_location,
                   int64_t{table.managed}});
  }
}

std::filesystem::path Catalog::LockPath(const std::string& pipeline) const {
  return std::format("{}.locks/{}.lease", path_.string(), pipeline);
}

}  // namespace tarn::catalog
