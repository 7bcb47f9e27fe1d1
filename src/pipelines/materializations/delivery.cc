#include "pipelines/materializations/delivery.h"

#include <algorithm>
#include <format>

#include "core/json_members.h"
#include "core/log.h"
#include "core/rescued.h"
#include "core/text.h"
#include "sql/engine/types.h"

namespace tarn::pipelines {
namespace {

using destinations::Step;

// Matches the old columns by name, since the field ids of a replaced lake table mean nothing here.
std::vector<destinations::Field> ByName(std::vector<destinations::Field> had,
                                        const std::vector<destinations::Field>& wanted) {
  for (destinations::Field& field : had) {
    auto same = std::ranges::find(wanted, field.column.name,
                                  [](const auto& other) { return other.column.name; });
    field.id = same == wanted.end() ? 0 : same->id;
  }
  return had;
}

}  // namespace

Delivery::Delivery(sql::Scratch& scratch, destinations::Driver& driver, const Binding& binding,
                   Collection& collection)
    : scratch_(scratch),
      driver_(driver),
      warehouse_(driver.warehouse()),
      binding_(binding),
      collection_(collection),
      transport_(scratch, warehouse_, collection, /*with_key=*/!binding.delta_updates),
      name_{warehouse_.Stored(binding.schema), warehouse_.Stored(binding.into)},
      table_(warehouse_.Qualified(name_)) {}

std::optional<LoadBatch> Delivery::Prepare(Delivered delivered, Need need) {
  const iceberg::TableMetadata& metadata = collection_.table().metadata;
  if (delivered.into != binding_.Into()) delivered = {.resync = delivered.resync};
  destinations::Evolution evolution = PlanColumns(delivered, need);
  bool evolves = !evolution.alteration.empty();
  bool refills = !need.refill.empty() || evolution.creates || evolution.loses_values ||
                 (evolves && !binding_.reductions.empty() && !binding_.delta_updates);
  if (!refills && !evolves && !need.is_due) return std::nullopt;

  LoadBatch load_batch;
  if (evolution.creates) warehouse_.EnsureSchema(name_.schema);
  delivered.into = binding_.Into();
  if (evolves && warehouse_.HasTransactionalDdl()) {
    load_batch.steps.emplace_back(evolution.alteration);
  } else if (evolves) {
    // Record the intent first, so that after a crash it is clear that the table and columns are
    // Tarn's.
    for (const destinations::Field& field : transport_.fields()) {
      if (!std::ranges::contains(delivered.pending, field.column.name))
        delivered.pending.push_back(field.column.name);
    }
    if (evolution.creates) delivered = {.into = delivered.into, .resync = delivered.resync};
    driver_.Commit({}, {{binding_.Name(), Json(delivered).dump()}});
    for (const std::string& statement : evolution.alteration.renames) warehouse_.Run(statement);
    for (const std::string& statement : evolution.alteration.statements) warehouse_.Run(statement);
  }

  bool discards = need.resync && need.resync->discard_history;
  bool keeps_past =
      binding_.delta_updates ? !refills : binding_.soft_deletes && !evolution.creates && !discards;
  std::string erasure = keeps_past ? delivered.erasure : lake::LastErasure(metadata);
  load_batch.delivered = {.into = delivered.into,
                          .table_uuid = metadata.table_uuid,
                          .snapshot_id = metadata.current_snapshot_id.value_or(0),
                          .schema_id = metadata.current_schema_id,
                          .erasure = erasure,
                          .rules = collection_.Rules(),
                          .fields = transport_.fields(),
                          .is_delta = binding_.delta_updates,
                          .resync = need.resync ? need.resync->id : delivered.resync,
                          .batches = delivered.batches + 1,
                          .salts = SaltIds()};
  if (keeps_past) NoteOutdatedColumns(delivered, evolution, load_batch.delivered);
  if (refills) {
    Refill(evolution.creates, discards, load_batch);
    return load_batch;
  }
  Batch batch = collection_.Since(Required(need.feed), load_batch.delivered.batches,
                                  std::bind_front(&Delivery::Stored, this));
  load_batch.changes = batch.count;
  if (batch.count > 0 && batch.only_adds) {
    Insert(batch.rows, load_batch);
  } else if (batch.count > 0) {
    Merge(batch.rows, load_batch);
  }
  return load_batch;
}

std::optional<LoadBatch> Delivery::Scrub(const Delivered& delivered) {
  write_.reset();
  LoadBatch load_batch{.delivered = delivered};
  load_batch.delivered.erasure = lake::LastErasure(collection_.table().metadata);
  if (load_batch.delivered.erasure == delivered.erasure) return std::nullopt;
  if (std::optional<std::vector<Step>> steps = DeleteErased()) {
    load_batch.steps = std::move(*steps);
    return load_batch;
  }
  LogWarning(std::format(
      "{} loses all its {}, since those of an erasure cannot be told from the others",
      binding_.Into(), binding_.delta_updates ? "earlier delta updates" : "soft-deleted rows"));
  if (binding_.delta_updates) {
    Refill(/*from_nothing=*/false, /*discard_history=*/true, load_batch);
  } else {
    load_batch.steps.emplace_back(std::format("DELETE FROM {} WHERE {}", table_, IsDeleted("")));
  }
  return load_batch;
}

int64_t Delivery::Compare(
    int64_t limit, const std::function<void(const std::string&, const std::string&)>& differs) {
  std::vector<std::string> present = warehouse_.ColumnsOf(name_);
  for (const destinations::Column& column : transport_.Columns())
    Demand(std::ranges::contains(present, column.name), "the warehouse lacks it, or its column {}",
           column.name);
  sql::Indexes all = sql::FirstColumns(collection_.fields().size());
  std::string found = transport_.Fetch(
      all, table_ + " AS t" + (binding_.soft_deletes ? " WHERE NOT " + IsDeleted("t.") : ""));
  // The last digits of a sum of floats depend on how its rows fell into batches.
  std::vector<std::string> values;
  for (const iceberg::Field& field : collection_.fields()) {
    std::string value = sql::ColumnName(values.size());
    bool is_inexact = field.type.id == iceberg::TypeId::kDouble &&
                      collection_.ReductionOf(values.size()) == Reduction::kSum;
    values.push_back(is_inexact ? std::format("printf('%.7e', {})", value) : value);
  }
  auto comparable = [&](const std::string& rows) {
    return std::format("(SELECT {} FROM {})", sql::Numbered(values), rows);
  };
  sql::Changes changes =
      scratch_.Net(sql::Types(all.size()), {comparable(collection_.Whole(0))}, {comparable(found)});
  std::vector<std::string> members;
  for (size_t column : collection_.key())
    members.push_back(
        std::format("{}, c{}", QuoteLiteral(collection_.fields()[column].name), column));
  std::string keys = scratch_.Table(
      std::format("SELECT CASE WHEN min(w) > 0 THEN 'missing' WHEN max(w) < 0 THEN 'extra' ELSE "
                  "'different' END, "
                  "json_object({0})::VARCHAR FROM {1} GROUP BY {2} ORDER BY {2}",
                  Join(members, ", "), changes.table, sql::ColumnList(collection_.key())));
  for (const auto& row : scratch_.engine().Rows(std::format("FROM {} LIMIT {}", keys, limit)))
    differs(row[0], row[1]);
  return scratch_.Count(keys);
}

std::set<std::string> Delivery::FindKept(const lake::KeyHasher& hasher,
                                         const std::string& condition) {
  std::set<std::string> hashes;
  if (warehouse_.ColumnsOf(name_).empty()) return hashes;
  HashRows(hasher, FetchKept(), condition,
           [&](const std::string& hash, int64_t) { hashes.insert(hash); });
  return hashes;
}

destinations::Evolution Delivery::PlanColumns(const Delivered& delivered, const Need& need) {
  std::vector<std::string> present = warehouse_.ColumnsOf(name_);
  bool is_same = delivered.table_uuid == collection_.table().metadata.table_uuid;
  destinations::Evolution evolution = Evolve(
      warehouse_, name_, is_same ? delivered.fields : ByName(delivered.fields, transport_.fields()),
      delivered.pending, present, transport_.fields());
  if (need.resync || present.empty()) return evolution;

  auto foreign = [&](const std::string& what) {
    return Error(ErrorKind::kInvalidInput,
                 what + " exists, and this materialization did not make it",
                 "Rename or drop it, or have `tarn resync` replace it.");
  };
  if (delivered.into.empty()) throw foreign(name_.ToString());
  auto names = delivered.fields |
               std::views::transform([](const auto& field) { return field.column.name; }) |
               std::ranges::to<std::set>();
  names.insert(delivered.pending.begin(), delivered.pending.end());
  for (const destinations::Column& column :
       delivered.fields.empty() ? destinations::Columns() : transport_.Columns()) {
    if (std::ranges::contains(present, column.name) && !names.contains(column.name))
      throw foreign(std::format("the column {} of {}", column.name, name_.ToString()));
  }
  if (!evolution.creates && !evolution.loses_values) return evolution;
  constexpr const char* kReason = "its key or the type of a column has changed";
  if (delivered.is_delta) throw WouldLose("delta updates", kReason);
  // After an erasure, refill anyway: values that have been hashed or blocked must go.
  if (binding_.soft_deletes &&
      std::ranges::contains(delivered.fields, kDeletedField, &destinations::Field::id) &&
      delivered.erasure == lake::LastErasure(collection_.table().metadata) &&
      warehouse_.HasRows(table_ + " WHERE " + IsDeleted("")))
    throw WouldLose("soft-deleted rows", kReason);
  return evolution;
}

void Delivery::Refill(bool from_nothing, bool discard_history, LoadBatch& load_batch) {
  std::string rows = collection_.Whole(load_batch.delivered.batches);
  load_batch.copied = Totals(collection_.table()).rows;
  if (binding_.soft_deletes && !from_nothing && !discard_history) {
    load_batch.steps.emplace_back(
        std::format("UPDATE {} SET {} WHERE 1 = 1", table_, IsDeleted("")));
    return Merge(std::format("(SELECT *, 0 AS {} FROM {})",
                             sql::ColumnName(collection_.fields().size()), rows),
                 load_batch);
  }
  // Not TRUNCATE, which would commit, or show readers an empty table.
  if (!from_nothing)
    load_batch.steps.emplace_back(std::format("DELETE FROM {} WHERE 1 = 1", table_));
  Insert(rows, load_batch);
}

void Delivery::Insert(const std::string& rows, LoadBatch& load_batch) {
  destinations::Columns columns = transport_.Columns();
  auto open = transport_.Send(rows, columns);
  write_ = destinations::Write{.before = load_batch.steps, .load = {table_, columns, open}};
  load_batch.steps.push_back(driver_.Insert(table_, columns, open));
}

void Delivery::Merge(const std::string& rows, LoadBatch& load_batch) {
  destinations::Columns staged = transport_.StagedColumns();
  destinations::Merge merge{
      .table = table_, .columns = transport_.Columns(), .deletes = !binding_.soft_deletes};
  auto open = transport_.Send(rows, staged);
  write_ =
      destinations::Write{.before = load_batch.steps, .load = {"", staged, open}, .merge = merge};
  merge.stage = driver_.Stage(staged, open);
  std::ranges::move(warehouse_.MergeStatements(merge), std::back_inserter(load_batch.steps));
}

// Only the holder of the fencing token commits, so the rows cannot change before this batch does.
std::string Delivery::Stored(const std::string& keys) {
  destinations::Columns key = transport_.Columns(collection_.key());
  std::vector<std::string> tests;
  for (const destinations::Column& column : key)
    tests.push_back(std::format("t.{0} = s.{0}", warehouse_.Quote(column.name)));
  if (binding_.soft_deletes) tests.push_back("NOT " + IsDeleted("t."));
  auto open = transport_.Send(keys, key);
  write_ = destinations::Write{.load = {"", key, open}};
  std::string stage = driver_.Stage(key, open);
  return transport_.Fetch(
      sql::FirstColumns(collection_.table().metadata.schema().fields.size()),
      std::format("{} AS t JOIN {} AS s ON {}", table_, stage, Join(tests, " AND ")));
}

std::string Delivery::IsDeleted(const std::string& of) const {
  auto flag = std::ranges::find(transport_.fields(), kDeletedField, &destinations::Field::id);
  return std::format("{}{} = {}", of, warehouse_.Quote(flag->column.name), warehouse_.True());
}

std::string Delivery::FetchKept() {
  return scratch_.Table(
      "FROM " + transport_.Fetch(
                    sql::FirstColumns(collection_.fields().size()),
                    table_ + " AS t" + (binding_.soft_deletes ? " WHERE " + IsDeleted("t.") : "")));
}

void Delivery::HashRows(const lake::KeyHasher& hasher, const std::string& kept,
                        const std::string& condition,
                        const std::function<void(const std::string&, int64_t)>& visit) {
  ReadKept(kept, condition, [&](const arrow::RecordBatch& rows, const arrow::Int64Array& ids) {
    for (int64_t row = 0; const std::string& hash : hasher.Hash(rows))
      visit(hash, ids.Value(row++));
  });
}

std::optional<std::vector<Step>> Delivery::DeleteErased() {
  const lake::Table& table = collection_.table();
  auto erased = scratch_.planner().transaction().lake().Erased(table.entry.id);
  if (table.entry.is_derived()) return std::nullopt;
  if (erased->empty()) return std::vector<Step>();
  if (!binding_.reductions.empty() || collection_.key().empty()) return std::nullopt;
  return DeleteKept({erased, table.metadata.schema().fields});
}

}  // namespace tarn::pipelines
