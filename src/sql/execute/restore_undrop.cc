// Carries out RESTORE TABLE and UNDROP TABLE.
#include <algorithm>
#include <format>

#include "core/json_members.h"
#include "core/rescued.h"
#include "core/text.h"
#include "sql/engine/sql_error.h"
#include "sql/execute/execution.h"
#include "sql/execute/row_sink.h"
#include "sql/execute/table_definition.h"
#include "sql/planner/table_scan.h"

namespace tarn::sql {
namespace {

using iceberg::Field;

// The column of `past` that has the values for `field`, or null. A column that was retyped, or was
// dropped and has come back, has a new id and so is found by its name.
const Field* OriginOf(const Field& field, const iceberg::Schema& past,
                      const iceberg::Schema& present) {
  if (const Field* same = past.Find(field.id)) return same;
  auto namesake = std::ranges::find(past.fields, field.name, &Field::name);
  bool found = namesake != past.fields.end() && !present.Find(namesake->id);
  return found ? &*namesake : nullptr;
}

// Refuses a snapshot from another sync mode. The system columns mark rows as deleted or historical,
// and mean nothing in another mode.
void RequireSameMode(const lake::Table& past, const lake::Table& present) {
  auto has = [](const lake::Table& table, const std::string& name) {
    return std::ranges::contains(table.metadata.schema().fields, name, &Field::name);
  };
  for (const std::string& name : lake::SystemColumnNames()) {
    if (name == kRescuedColumn || has(past, name) == has(present, name)) continue;
    throw Error(ErrorKind::kInvalidInput,
                std::format("{} has changed its mode or its key since that snapshot",
                            present.entry.name.ToString()),
                "Copy the rows that you need with CREATE TABLE ... AS and AT (VERSION => ...).");
  }
}

// The select list that turns the rows of `past` into rows of `present`.
std::string RestoredValues(Planner& planner, const lake::Table& past, const lake::Table& present) {
  const auto& find_hashed = planner.scope().options.hashed_fields;
  std::set<int> hashed;
  if (find_hashed) hashed = find_hashed(planner.transaction().lake(), present.entry);
  std::vector<std::string> values;
  for (const Field& field : present.metadata.schema().fields) {
    const Field* origin = OriginOf(field, past.metadata.schema(), present.metadata.schema());
    std::string value = origin ? QuoteIdentifier(origin->name) : "NULL";
    // Hashing a column removes the table's old snapshots, but an earlier column of the same name
    // may still hold unhashed values.
    if (origin && origin->id != field.id && hashed.contains(field.id)) {
      value = std::format(
          "CASE WHEN NOT regexp_full_match({0}::VARCHAR, '[0-9a-f]{{64}}') THEN error({1}) ELSE "
          "{0}::VARCHAR END",
          value,
          QuoteLiteral(
              std::format("column {} is hashed, and was not in that snapshot", field.name)));
    }
    values.push_back(value);
  }
  return Join(values, ", ");
}

// Deletes from `update` the rows that `past` does not have. Returns the files of `past`, with all
// rows marked deleted except those that `update` now lacks. A file that both have is kept if it has
// the right columns.
std::vector<lake::TableFile> KeepCommonRows(const lake::Table& past, lake::TableUpdate& update) {
  const iceberg::Schema& present = update.table().metadata.schema();
  bool files_fit = std::ranges::all_of(present.fields, [&](const Field& field) {
    const Field* origin = OriginOf(field, past.metadata.schema(), present);
    return origin ? origin->id == field.id : !field.required;
  });
  std::vector<lake::TableFile> lacking = past.files;
  std::map<std::string_view, lake::TableFile*> by_path;
  for (lake::TableFile& file : lacking) by_path[file.data.file_path] = &file;
  for (size_t i = 0; i < update.files().size(); ++i) {
    const lake::TableFile& file = update.files()[i];
    auto common = by_path.find(file.data.file_path);
    if (!files_fit || common == by_path.end()) {
      update.Delete(i, file.Remaining());
    } else {
      update.Delete(i, common->second->deleted);
      common->second->deleted |= file.Remaining();
    }
  }
  return lacking;
}

std::string ColumnNamesOf(const lake::Table& table) {
  return Join(table.metadata.schema().fields | std::views::transform(&Field::name) |
                  std::ranges::to<std::vector>(),
              ", ");
}

// A name with no schema is looked for along the search path.
state::DroppedTable RequireDropped(const Scope& scope, const Path& path) {
  state::TableName name = scope.Place(path, /*temporary=*/false);
  Demand(!name.name_space.empty(), "a temporary table cannot be undropped");
  for (const std::string& schema :
       path.size() == 1 ? scope.search_path : std::vector{name.name_space}) {
    if (auto dropped = scope.transaction.FindDropped({schema, name.name})) return *dropped;
  }
  throw SqlError(ErrorKind::kNotFound, "42P01",
                 std::format("no dropped table named {} is kept", Join(path, ".")),
                 "tarn.dropped_tables lists those that are.");
}

}  // namespace

// The missing rows are written again instead of re-adding their old files. That makes the restore
// an ordinary commit for a running compaction or sync, and for readers of the table's changes.
Outcome Execute(Planner& planner, const Restore& restore) {
  Transaction& transaction = planner.transaction();
  Named target = planner.scope().Require(restore.name, "table");
  Demand(target.entry.has_value(), "{} has no snapshots", Join(restore.name, "."));
  const state::TableEntry& entry = Required(target.entry);
  const lake::Files& io = transaction.lake().files();
  transaction.Edit(entry, Intent::kEdit);
  Demand(state::Erasures(transaction.lake().catalog(), entry.id).Read().job.empty(),
         "{} cannot be restored until its erasure is finished", entry.name.ToString());
  // A copy, since the expression may read the table and so rebase its pending update.
  lake::Table seen = transaction.Read(entry);
  int64_t snapshot_id = planner.FindSnapshot(seen, restore.by_time, restore.point);
  lake::Table past = lake::LoadSnapshot(io, seen.entry, seen.metadata, snapshot_id, &seen);
  RequireScannable(past.metadata);

  lake::TableUpdate& update = transaction.Edit(entry, Intent::kEdit);
  transaction.NoteWrite(update, transaction.OriginsOf(entry, lake::Reading::kPast));
  if (entry.owner.empty()) {
    RestoreColumns(transaction, past.metadata.schema(), update);
    if (ColumnNamesOf(seen) != ColumnNamesOf(past))
      planner.notices.push_back(std::format("{} has the columns of that snapshot again: {}",
                                            entry.name.ToString(), ColumnNamesOf(past)));
  } else {
    RequireSameMode(past, update.table());
    planner.notices.push_back(std::format(
        "what {} has synced since that snapshot is undone too. `tarn resync` brings the "
        "table back in step with its source",
        entry.owner));
  }
  std::string rows = ScanOfFiles(planner.engine(), io.storage, past, KeepCommonRows(past, update));
  Append(planner,
         std::format("SELECT {} FROM ({})", RestoredValues(planner, past, update.table()), rows),
         update);
  transaction.Note("RESTORE TABLE", entry.name.ToString());
  return {.command = "RESTORE TABLE"};
}

Outcome Execute(Planner& planner, const Undrop& undrop) {
  const Scope& scope = planner.scope();
  Transaction& transaction = planner.transaction();
  state::DroppedTable dropped = RequireDropped(scope, undrop.name);
  state::TableName name = dropped.entry.name;
  bool renames = !undrop.new_name.empty();
  if (renames) name = scope.Place(undrop.new_name, /*temporary=*/false);
  Demand(!name.name_space.empty(), "a table cannot be undropped as a temporary one");
  transaction.RequireMayWrite(name.name_space);
  if (transaction.Find(name))
    throw SqlError(ErrorKind::kInvalidInput, "42P07", name.ToString() + " already exists",
                   "Rename it first, or add AS and a new name.");
  if (!transaction.FindNamespace(name.name_space)) {
    if (renames) throw Missing("schema", name.name_space, "Make it with CREATE SCHEMA.");
    transaction.CreateNamespace(state::Dotted(name.name_space));
  }
  transaction.Undrop(dropped, name, /*as_own=*/renames);
  transaction.Note("UNDROP TABLE", dropped.entry.name.ToString());
  return {.command = "UNDROP TABLE"};
}

}  // namespace tarn::sql
