#include "pipelines/ingest/table/inferred_table.h"

#include "core/text.h"
#include "formats/inference/inference.h"
#include "lake/index/row_matcher.h"
#include "pipelines/ingest/privacy/stored_matches.h"
#include "pipelines/ingest/table/column_matching.h"
#include "pipelines/ingest/table/record_rows.h"
#include "pipelines/privacy/erased_rows.h"

namespace tarn::pipelines {
namespace {

bool MayHaveValues(const iceberg::DataFile& file, int field_id) {
  if (!file.value_counts.contains(field_id)) return file.value_counts.empty();
  auto nulls = file.null_value_counts.find(field_id);
  return nulls == file.null_value_counts.end() || nulls->second < file.value_counts.at(field_id);
}

// Drops new privacy rules from the reshaping if they match no stored value, so that the table is
// not rewritten and keeps its history.
void DropIdleRules(lake::Lake& lake, const lake::TableUpdate& update, lake::Reshaping& reshaping) {
  if (reshaping.concealed.empty() || reshaping.purge) return;
  lake::Table table = update.table();
  std::set<std::string> committed;
  for (const lake::TableFile& file : table.files) committed.insert(file.data.file_path);
  for (const lake::TableFile& file : update.files()) {
    if (!committed.contains(file.data.file_path)) table.files.push_back(file);
  }
  reshaping.purge = std::ranges::any_of(reshaping.to.columns, [&](const iceberg::Field& field) {
    auto rules = reshaping.concealed.find(field.id);
    return rules != reshaping.concealed.end() &&
           HasMembersToConceal(lake, table, field, rules->second);
  });
  if (!reshaping.purge) reshaping.concealed.clear();
}

// Adds, to the keys that each partial update gives, the names of the columns that they were matched
// to.
void RenameGivenKeys(std::span<const RawColumn> columns, Edits& edits) {
  std::map<std::string, std::string> matched;
  for (std::set<std::string>& given : std::views::values(edits.partial)) {
    std::set<std::string> renamed;
    for (const std::string& key : given) {
      auto [entry, is_new] = matched.try_emplace(key);
      if (is_new) entry->second = MatchedName(columns, key);
      if (entry->second != key) renamed.insert(entry->second);
    }
    given.merge(renamed);
  }
}

}  // namespace

InferredTable::InferredTable(lake::Lake& lake, lake::Table table, Mapping mapping, TableRules rules,
                             Warn warn, bool discard)
    : lake_(lake),
      id_(table.entry.id),
      name_(table.entry.name),
      rules_(std::move(rules)),
      warn_(std::move(warn)) {
  now_.mapping = std::move(mapping);
  bool is_new = table.entry.metadata_location.empty();
  // Erased keys are recorded by field id, so a table that has any must keep its columns.
  bool keeps_columns = !lake.Erased(table.entry.id)->empty();
  if (is_new) {
    blank_ = std::move(table);
    if (!keeps_columns) now_.mapping = Emptied(now_.mapping);
    rules_.known = Columns();
    return;
  }
  rules_.known = Columns();
  writer_.emplace(lake::TableUpdate(lake.files(), std::move(table)), now_.mapping.layout);
  Change([] {});
  Widening widening = pipelines::Widen(
      discard && !keeps_columns ? Emptied(now_.mapping) : now_.mapping, {}, rules_);
  if (discard) {
    Change([&] { writer_->update().DeleteAll(); });
    widening.reshaping.from = now_.mapping.layout;
    widening.reshaping.purge |=
        !std::ranges::includes(now_.mapping.private_columns, widening.mapping.private_columns);
  }
  Adopt(std::move(widening));
  erased_ = ErasureFilter(lake_, id_, name_, now_.mapping);
}

std::vector<std::string> InferredTable::DataColumns() const {
  std::vector<std::string> names;
  for (const MappedColumn& column : now_.mapping.columns) {
    if (!column.own) names.push_back(column.source_name);
  }
  return names;
}

void InferredTable::Widen(std::span<const RawColumn> columns, const IncomingFile& file) {
  Change([] {});
  std::vector<RawColumn> matched(columns.begin(), columns.end());
  MatchColumns(matched, rules_.known, rules_.policy);
  // What a privacy rule does depends on what it has matched so far, which may change at any time.
  bool adds_nothing = writer_ && rules_.policy.empty() && Covers(now_.mapping, matched);
  if (adds_nothing && settled_ == now_.mapping) return;
  Widening widening = pipelines::Widen(now_.mapping, matched, rules_);
  if (adds_nothing && widening.warnings.empty() && widening.mapping == now_.mapping)
    settled_ = now_.mapping;
  Adopt(std::move(widening), file);
}

std::vector<RawColumn> InferredTable::Columns() const {
  std::vector<RawColumn> columns;
  for (const MappedColumn& mapped : now_.mapping.columns)
    columns.emplace_back(mapped.source_name, mapped.number, mapped.own).evidence = mapped.evidence;
  return columns;
}

void InferredTable::SetRules(TableRules rules) {
  Change([] {});
  Widening widening = pipelines::Widen(now_.mapping, {}, rules);
  rules_ = std::move(rules);
  settled_.reset();
  rules_.known = Columns();
  Adopt(std::move(widening));
}

void InferredTable::Add(Records records, Edits edits) {
  // The table may have gained columns since the records were prepared.
  MatchColumns(records.columns, rules_.known, rules_.policy);
  RenameGivenKeys(records.columns, edits);
  // This must come before Widen: if it is false, Widen then applies every privacy rule to the
  // stored rows.
  bool must_hold = holds() || (records.size() > 0 && must_hold_ && must_hold_());
  Widen(records.columns);
  now_.rows_added += records.size();
  now_.rows_read += records.size();
  if (!must_hold) return Write(records, edits);
  Change([&] {
    held_.emplace_back([this, place = store_->Put(records, edits)] {
      auto [held, their_edits] = store_->Get(place);
      Write(held, their_edits);
    });
  });
}

void InferredTable::HoldWhile(std::function<bool()> must_hold, HeldRecords& store) {
  must_hold_ = std::move(must_hold);
  store_ = &store;
}

void InferredTable::InOrder(std::function<void()> change, bool waits) {
  if (!holds() && !waits) return change();
  Change([&] { held_.push_back(std::move(change)); });
}

void InferredTable::Release(const std::function<void()>& tick) try {
  if (!holds() || must_hold_()) return;
  Widen({});
  for (const std::function<void()>& change : std::exchange(held_, {})) {
    tick();
    change();
    if (pending_bytes() > kPendingChangeBytes) Flush();
  }
  Flush();  // Many tables may be released at once.
} catch (...) {
  broken_ = true;  // The queued changes that had not run yet are lost.
  throw;
}

void InferredTable::Write(const Records& records, const Edits& edits) {
  if (now_.mapping.appends) return Change([&] { Append(records); });
  ForEachSlice(records.size(), now_.mapping.columns.size(), [&](int64_t begin, int64_t count) {
    Change([&] {
      auto changes = ChangeBatch::Inserts(ToRows(records.columns, begin, count), {});
      if (!edits.operations.empty())
        std::copy_n(edits.operations.begin() + begin, count, changes.operations.begin());
      changes.unchanged = LeftOut(edits, begin, count);
      Apply(std::move(changes), edits.hard);
    });
  });
}

// The cells that partial updates leave unchanged. The first key column is included, so that the
// writer skips an update of a row that the table does not have.
std::vector<UnchangedCell> InferredTable::LeftOut(const Edits& edits, int64_t begin,
                                                  int64_t count) const {
  std::vector<UnchangedCell> cells;
  for (const auto& [row, given] : std::ranges::subrange(edits.partial.lower_bound(begin),
                                                        edits.partial.lower_bound(begin + count))) {
    for (auto [index, column] : std::views::enumerate(now_.mapping.columns)) {
      if (!given.contains(column.source_name) || column.source_name == rules_.key.front())
        cells.emplace_back(static_cast<int32_t>(row - begin), static_cast<int32_t>(index));
    }
  }
  return cells;
}

void InferredTable::Apply(ChangeBatch changes, bool hard) {
  if (!erased_.Apply(changes)) return;
  Date(changes);
  writer_->SkipUpdatesOfAbsentRows();
  writer_->SkipRepeatedRows();
  if (!hard) return writer_->Apply(std::move(changes));
  lake::Layout live = now_.mapping.layout;
  live.mode = lake::Mode::kLive;
  lake::TableWriter remover(std::move(writer_->Finish()), live);
  remover.Apply(std::move(changes));
  writer_.emplace(std::move(remover.Finish()), now_.mapping.layout);
}

// A connector says neither when a row changed nor which changes belong together. So each change is
// a transaction of its own, at the time when Tarn takes it.
void InferredTable::Date(ChangeBatch& changes) {
  if (now_.mapping.layout.mode != lake::Mode::kHistory) return;
  int64_t now = NowMicros();
  changes.transactions.clear();
  for (int32_t row = 0; row < changes.size(); ++row)
    changes.transactions.push_back({.first_row = row, .position = ++dated_, .commit_micros = now});
}

void InferredTable::Truncate() {
  Widen({});
  InOrder([this] {
    Change([&] {
      auto changes = ChangeBatch::Inserts(ToRows({}, 0, 1), {});
      changes.operations.front() = Operation::kTruncate;
      Date(changes);
      writer_->Apply(std::move(changes));
    });
  });
}

void InferredTable::Merge(InferredTable& copy, bool whole, const std::function<void()>& tick) {
  copy.Flush();
  std::vector<RawColumn> columns = copy.Columns();
  MatchColumns(columns, rules_.known, rules_.policy);
  Widen(columns);
  Flush();
  Change([&] {
    const lake::Layout& layout = now_.mapping.layout;
    lake::RowMatcher matcher(lake_.files(), id_, writer_->update().files(), layout);
    int64_t taken = 0;
    lake::BatchJoiner joiner([&](const BatchPtr& rows) {
      tick();
      std::vector<int32_t> differing = matcher.Match(lake::KeySpec::Content(layout), *rows);
      taken += std::ssize(differing);
      if (!differing.empty()) Apply(ChangeBatch::Inserts(Take(rows, differing), {}), false);
    });
    for (const lake::TableFile& file : copy.writer_->update().files()) {
      ReadParquetRows(lake_.files().storage, file.data.file_path,
                      copy.mapping().layout.ChangeSchema(), file.Remaining(),
                      [&](const BatchPtr& rows, std::span<const uint32_t>) {
                        for (auto [column, values] : std::views::zip(columns, rows->columns()))
                          column.values = values;
                        joiner.Add(ToRows(columns, 0, rows->num_rows()));
                      });
    }
    joiner.Flush();
    writer_->Flush();
    int64_t unmatched = 0;
    for (uint32_t file = 0; whole && file < matcher.files().size(); ++file) {
      RowSet rows = matcher.Unmatched(file);
      unmatched += static_cast<int64_t>(rows.cardinality());
      writer_->DeleteRows(file, rows, NowMicros());
    }
    // A row that differs is on both sides.
    now_.rows_added += std::max(taken, unmatched);
    now_.rows_read += copy.rows_read();
  });
}

void InferredTable::RemoveFile(const std::string& name) {
  if (!writer_) return;
  InOrder([this, name] { Change([&] { removals_[name] = writer_->update().files().size(); }); });
}

void InferredTable::Scan(const std::vector<iceberg::Field>& fields,
                         const std::function<void(const arrow::RecordBatch&)>& consume) {
  if (!writer_) return;
  Flush();
  for (const lake::TableFile& file : writer_->update().files()) {
    ReadParquetRows(lake_.files().storage, file.data.file_path, iceberg::ToArrow(fields),
                    file.Remaining(),
                    [&](const BatchPtr& rows, std::span<const uint32_t>) { consume(*rows); });
  }
}

void InferredTable::SetProperty(const std::string& name, const std::string& value) {
  Change([&] { writer_->update().definition().properties[name] = value; });
}

void InferredTable::Flush() {
  if (!writer_ || !touched_) return;
  Change([&] {
    AwaitAppend();
    lake::TableUpdate& update = writer_->Finish();
    if (appender_) appender_->Finish(update);
    appender_.reset();
    ApplyRemovals(update);
  });
}

void InferredTable::Mark() {
  marked_update_.reset();
  Change([&] { Flush(); });
  if (writer_) marked_update_ = writer_->update();
  marked_ = now_;
  marked_held_ = held_.size();
}

void InferredTable::Rollback() {
  Change([&] {
    AwaitAppend();
    appender_.reset();
    removals_.clear();
    size_t kept = marked_update_ ? marked_update_->files().size() : 0;
    if (writer_) {
      for (const lake::TableFile& file : writer_->update().files() | std::views::drop(kept))
        lake_.files().storage.Remove(file.data.file_path);
    }
    now_ = marked_;
    rules_.known = Columns();
    held_.resize(marked_held_);
    writer_.reset();
    if (!marked_update_) return;
    writer_.emplace(*marked_update_, now_.mapping.layout);
    erased_ = ErasureFilter(lake_, id_, name_, now_.mapping);
  });
}

bool InferredTable::Stage(const std::function<void(lake::TableUpdate&)>& commit) {
  Flush();
  if (writer_) commit(writer_->update());
  marked_update_.reset();
  touched_ = false;
  now_.rows_added = now_.rows_read = 0;
  return std::exchange(now_.purge, false);
}

// Runs a step that changes the table. If the step throws, the table is left marked as broken.
void InferredTable::Change(const std::function<void()>& step) {
  broken_ = true;
  if (!std::exchange(touched_, true) && writer_) {
    lake_.Refresh(writer_->update());
    NoteOutsideValues();
  }
  step();
  broken_ = false;
}

// Another engine may have filled a column that has had only nulls from the source.
void InferredTable::NoteOutsideValues() {
  for (auto [column, field] : std::views::zip(now_.mapping.columns, now_.mapping.layout.columns)) {
    auto has_values = [id = field.id](const lake::TableFile& file) {
      return MayHaveValues(file.data, id);
    };
    if (column.evidence.empty() && std::ranges::any_of(writer_->update().files(), has_values))
      column.evidence.kinds = kText;
  }
}

void InferredTable::Adopt(Widening widening, const IncomingFile& file) {
  const lake::Layout& layout = widening.mapping.layout;
  for (const std::string& warning : widening.warnings) warn_(warning);
  bool is_same = writer_ && layout == now_.mapping.layout && widening.reshaping.concealed.empty();
  if (is_same && widening.mapping == now_.mapping) return;
  lake::KeyFilter erased = ErasureFilter(lake_, id_, name_, widening.mapping);
  if (writer_ && MayNotFit(widening)) {
    Flush();
    PlanDeclaredConversions(writer_->update(), rules_, widening);
  }
  Change([&] {
    AwaitAppend();  // The appending thread reads the members that change below.
    if (!writer_) {
      lake_.ClaimStorage();
      writer_.emplace(lake::TableUpdate(lake_.files(), blank_), layout);
      lake_.Refresh(writer_->update());
    } else if (!is_same) {
      Reshape(WithRespelling(widening, rules_, file, warn_));
    }
    now_.mapping = widening.mapping;
    rules_.known = Columns();
    erased_ = std::move(erased);
  });
}

void InferredTable::Reshape(lake::Reshaping reshaping) {
  Flush();
  broken_ = true;
  lake::TableUpdate update = std::move(writer_->update());
  DropIdleRules(lake_, update, reshaping);
  lake::ConcealedValues concealed = lake::Reshape(update, reshaping);
  rules_.policy.NoteMatches(concealed.entries, concealed.entries);
  // Building the filter throws if erased rows are identified by values that have now changed.
  std::vector<iceberg::Field> unchanged = reshaping.to.StoredFields();
  std::erase_if(unchanged,
                [&](const iceberg::Field& field) { return concealed.fields.contains(field.id); });
  auto keys = std::make_shared<lake::ErasedKeys>(*lake_.Erased(id_));
  keys->subjects.reset();  // People are recognised by the hashes of their values too.
  std::ignore = lake::KeyFilter(keys, unchanged);
  writer_.emplace(std::move(update), reshaping.to);
  now_.purge |= reshaping.purge;
}

BatchPtr InferredTable::ToRows(std::span<const RawColumn> columns, int64_t begin,
                               int64_t count) const {
  return pipelines::ToRows(now_.mapping, now_.mapping.layout.ChangeSchema(), columns, begin, count);
}

void InferredTable::Append(const Records& records) {
  if (!appender_)
    appender_.emplace(lake_.files(), writer_->update().table(), now_.mapping, erased_);
  appender_->Add(records);
}

void InferredTable::AwaitAppend() {
  if (appender_) appender_->Wait();
}

void InferredTable::ApplyRemovals(lake::TableUpdate& update) {
  if (removals_.empty()) return;
  // In a table whose rows are replaced file by file, the first key column is `_file`.
  iceberg::Field field = now_.mapping.layout.KeyFields().front();
  for (size_t index = 0; index < update.files().size(); ++index) {
    const lake::TableFile& file = update.files()[index];
    auto lower = file.data.lower_bounds.find(field.id);
    auto upper = file.data.upper_bounds.find(field.id);
    auto may_have = [&](const auto& removal) {
      // Members of `a.zip` are named `a.zip/...`, which sorts before `a.zip0`.
      return index < removal.second &&
             (lower == file.data.lower_bounds.end() || lower->second < removal.first + "0") &&
             (upper == file.data.upper_bounds.end() || upper->second >= removal.first);
    };
    if (!std::ranges::any_of(removals_, may_have)) continue;

    auto has = [&](std::string_view name) {
      auto removal = removals_.find(name);
      return removal != removals_.end() && index < removal->second;
    };
    auto is_removed = [&](std::string_view name) {
      std::string lower_name = AsciiLower(name);
      for (size_t at = lower_name.find(".zip/"); at != std::string::npos;
           at = lower_name.find(".zip/", at + 1)) {
        if (has(name.substr(0, name.find('/', at)))) return true;
      }
      return has(name);
    };
    RowSet removed;
    ReadParquetRows(lake_.files().storage, file.data.file_path,
                    iceberg::ToArrow(std::vector{field}), file.Remaining(),
                    [&](const BatchPtr& rows, std::span<const uint32_t> places) {
                      const auto& names = As<arrow::StringArray>(*rows->column(0));
                      bool goes = false;
                      for (int64_t row = 0; row < names.length(); ++row) {
                        if (row == 0 || names.GetView(row) != names.GetView(row - 1))
                          goes = is_removed(names.GetView(row));
                        if (goes) removed.add(places[row]);
                      }
                    });
    update.Delete(index, removed);
  }
  removals_.clear();
}

void AddRejects(const Records& records, InferredTable& rejects,
                const std::function<arrow::ArrayVector(const Records& rows)>& own) {
  if (records.rejects.empty()) return;
  Records rows = RejectRows(records.rejects);
  rejects.rules().policy.Conceal(rows);
  rejects.rules().AddOwn(rows, own(rows));
  rejects.Add(rows);
}

}  // namespace tarn::pipelines
