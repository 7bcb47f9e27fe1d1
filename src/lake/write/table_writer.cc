#include "lake/write/table_writer.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "core/limits.h"
#include "lake/read/row_access.h"
#include "lake/write/data_writer.h"
#include "lake/write/filtered_changes.h"
#include "lake/write/repeated_rows.h"

namespace tarn::lake {
namespace {

// Runs SettleFiltered against the rows that are current in `update`.
std::optional<ChangeBatch> SettleAgainst(const TableUpdate& update, const Layout& layout,
                                         const SupersededRows& superseded_rows,
                                         const ChangeBatch& changes) {
  std::vector<Key> keys;
  std::vector<size_t> key_of_row(changes.size());
  for (const KeyedRow& change : SortedKeys(KeySpec::Identity(layout), *changes.rows)) {
    if (keys.empty() || keys.back() != change.key) keys.push_back(change.key);
    key_of_row[change.row] = keys.size() - 1;
  }
  std::vector<bool> present(keys.size());
  FindRows(
      update.io(), update.table().entry.id, update.files(), KeySpec::CurrentIdentity(layout), keys,
      [&](size_t key, RowLocation at) {
        if (!superseded_rows.EndOf(at)) present[key] = true;
      },
      changes.rows.get());
  return SettleFiltered(changes, key_of_row, std::move(present));
}

// Sorts `rows`, each of which is another one of `count` changes, by that change.
std::vector<NewRow> InStreamOrder(std::span<const NewRow> rows, int32_t count) {
  std::vector<int32_t> places(count, -1);
  for (int32_t place = 0; const NewRow& row : rows) places[row.row] = place++;
  std::vector<NewRow> ordered;
  ordered.reserve(rows.size());
  for (int32_t place : places) {
    if (place >= 0) ordered.push_back(rows[place]);
  }
  Invariant(ordered.size() == rows.size(), "a change is written at most once");
  return ordered;
}

}  // namespace

TableWriter::TableWriter(TableUpdate update, Layout layout)
    : update_(std::move(update)),
      layout_(std::move(layout)),
      identity_(KeySpec::Identity(layout_)) {
  update_.SetLayout(layout_);
}

void TableWriter::Apply(ChangeBatch changes) {
  if (changes.size() == 0) return;
  if (std::ranges::contains(changes.operations, Operation::kGap)) {
    throw Error(
        ErrorKind::kConflict,
        "its changes were made under an earlier schema of the table, which is no longer known");
  }
  int64_t bytes = ByteSize(*changes.rows) + (changes.size() * kRowOverheadBytes);
  // Joining a very large row to the others would copy it.
  if (bytes >= kPendingChangeBytes) Flush();
  pending_bytes_ += bytes;
  pending_.push_back(std::move(changes));
  if (pending_bytes_ >= kPendingChangeBytes) Flush();
}

void TableWriter::Flush() {
  if (pending_.empty()) return;
  ChangeBatch changes = ChangeBatch::Concatenate(pending_);
  pending_.clear();
  pending_bytes_ = 0;
  has_folded_ = true;
  int32_t begin = 0;
  for (int32_t row = 0; row < changes.size(); ++row) {
    if (changes.operations[row] != Operation::kTruncate) continue;
    FoldRelevant(changes.Slice(begin, row));
    Truncate(changes.TransactionOf(row));
    begin = row + 1;
  }
  FoldRelevant(changes.Slice(begin, changes.size()));
}

void TableWriter::DeleteRows(uint32_t file, const RowSet& rows, int64_t micros) {
  if (rows.isEmpty()) return;
  ReadParquetRows(update_.io().storage, update_.files()[file].data.file_path, identity_.Inputs(),
                  rows, [&](const BatchPtr& batch, std::span<const uint32_t>) {
                    for (const Key& key : EncodeKeys(identity_, *batch))
                      update_.activity().keys.Add(HashOf(key));
                  });
  if (layout_.mode == Mode::kLive) {
    update_.Delete(file, rows);
  } else {
    superseded_rows_.Add(file, rows, HistoryTime(micros));
  }
}

TableUpdate& TableWriter::Finish() {
  Flush();
  superseded_rows_.Apply(update_, layout_);
  open_transaction_.reset();
  open_rows_.clear();
  has_folded_ = false;
  update_.SetLayout(layout_);
  return update_;
}

void TableWriter::FoldRelevant(const ChangeBatch& changes) {
  if (changes.size() == 0) return;
  if (!is_filtered_ && !skips_repeats_) return Fold(changes);
  auto choose = is_filtered_ ? SettleAgainst : WithoutRepeats;
  if (auto relevant = choose(update_, layout_, superseded_rows_, changes)) Fold(*relevant);
}

void TableWriter::Fold(const ChangeBatch& changes) {
  // A row is kept out of the table while it names an erased person. If an update then assigns it to
  // someone else, the table lacks the values that the update omits, or has outdated ones in a
  // deleted version.
  if (update_.table().entry.erasure_epoch > 0 && !changes.unchanged.empty() && !skips_absent_ &&
      !is_filtered_ && !layout_.key.empty()) {
    std::optional<ChangeBatch> whole = SettleAgainst(update_, layout_, superseded_rows_, changes);
    if (!whole || whole->unchanged.size() < changes.unchanged.size())
      throw Error(ErrorKind::kConflict, "an update left out a value that the lake does not have");
  }
  std::vector<KeyedRow> sorted = SortedKeys(identity_, *changes.rows);
  auto groups = sorted | std::views::chunk_by(
                             [](const KeyedRow& a, const KeyedRow& b) { return a.key == b.key; });
  auto puts = [&](const KeyedRow& change) { return Puts(changes.operations[change.row]); };
  // With no key, an insert replaces nothing and so needs no lookup.
  auto needs_base = [&](const auto& group) {
    return !layout_.key.empty() || !std::ranges::all_of(group, puts);
  };
  std::vector<Key> keys;
  keys.reserve(sorted.size());
  std::vector<size_t> removals;
  for (const auto& group : groups) {
    // With no key, identical rows each count as an active row.
    int64_t rows =
        layout_.key.empty() ? std::max<int64_t>(std::ranges::count_if(group, puts), 1) : 1;
    for (Key key = group.front().key; rows-- > 0; ++key.low)
      update_.activity().keys.Add(HashOf(key));
    if (!needs_base(group)) continue;
    keys.push_back(group.front().key);
    if (layout_.key.empty()) removals.push_back(std::ranges::count_if(group, std::not_fn(puts)));
  }
  Matches matches = Match(changes, keys, removals);

  std::vector<NewRow> survivors;
  survivors.reserve(sorted.size());
  std::vector<UnchangedValues::Origin> prior(changes.unchanged.empty() ? 0 : changes.size());
  for (size_t key = 0; const auto& group : groups) {
    std::span<BaseRow> base;
    if (needs_base(group)) {
      base = std::span(matches.rows)
                 .subspan(matches.first[key], matches.first[key + 1] - matches.first[key]);
      ++key;
    }
    if (!prior.empty()) {
      UnchangedValues::Origin latest;
      if (!base.empty())
        latest =
            std::ranges::max(base, {}, [](const BaseRow& row) { return row.stamp.current; }).at;
      for (const KeyedRow& change : group) {
        prior[change.row] = latest;
        if (puts(change)) latest = change.row;
        if (skips_absent_ && !puts(change) && layout_.mode == Mode::kLive) latest = {};
      }
    }
    FoldKey(layout_, changes, group, base, survivors);
  }

  survivors = InStreamOrder(survivors, changes.size());
  UnchangedValues unchanged(changes, prior);
  // Skips the updates whose omitted values are missing. A new copy would supply them, but would
  // also undo every other delete that was made in the lake.
  if (!prior.empty() && (skips_absent_ || !LastEdit(update_.table().metadata).empty()))
    has_skipped_ |=
        std::erase_if(survivors, [&](const NewRow& row) { return unchanged.Lacks(row.row); }) > 0;
  Append(changes, sorted, survivors, unchanged);
  for (const BaseRow& row : matches.rows) Settle(row);
}

void TableWriter::Truncate(const SourceTransaction& transaction) {
  update_.MarkDestructive(kCauseTruncate);
  if (open_transaction_ == transaction.position) {
    for (const auto& [file, rows] : open_rows_) update_.Delete(file, rows);
  }
  for (uint32_t file = 0; file < update_.files().size(); ++file) {
    DeleteRows(file, CurrentRows(update_.io().storage, update_.files()[file], layout_),
               transaction.commit_micros);
  }
}

std::vector<std::pair<size_t, RowLocation>> TableWriter::Find(
    const ChangeBatch& changes, std::span<const Key> keys, std::span<const size_t> removals) const {
  std::vector<std::pair<size_t, RowLocation>> found;
  found.reserve(keys.size());
  // Any number of rows can be identical, so only the newest few are kept, in a ring for each key.
  std::vector<std::vector<RowLocation>> newest(removals.size());
  std::vector<size_t> seen(removals.size());
  FindRows(
      update_.io(), update_.table().entry.id, update_.files(), identity_, keys,
      [&](size_t key, RowLocation at) {
        if (removals.empty()) {
          found.emplace_back(key, at);
        } else if (!superseded_rows_.EndOf(at)) {
          newest[key].resize(std::min(seen[key] + 1, removals[key]));
          newest[key][seen[key]++ % removals[key]] = at;
        }
      },
      changes.rows.get());
  for (size_t key = 0; key < newest.size(); ++key) {
    std::ranges::sort(newest[key]);
    for (RowLocation at : newest[key]) found.emplace_back(key, at);
  }
  return found;
}

TableWriter::Matches TableWriter::Match(const ChangeBatch& changes, std::span<const Key> keys,
                                        std::span<const size_t> removals) const {
  std::vector<std::pair<size_t, RowLocation>> found = Find(changes, keys, removals);
  Matches matches{.rows = std::vector<BaseRow>(found.size()),
                  .first = std::vector<size_t>(keys.size() + 1)};
  for (const auto& [key, at] : found) ++matches.first[key + 1];
  std::partial_sum(matches.first.begin(), matches.first.end(), matches.first.begin());

  ArrayPtr starts;
  if (layout_.mode == Mode::kHistory) {
    auto locations = found | std::views::values | std::ranges::to<std::vector>();
    starts = FetchRows(update_, arrow::schema({iceberg::ToArrow(layout_.System(kStartColumn))}),
                       locations)
                 ->column(0);
  }
  std::vector<size_t> next = matches.first;
  for (int64_t i = 0; const auto& [key, at] : found) {
    std::optional<int64_t> end = superseded_rows_.EndOf(at);
    bool open = open_rows_.contains(at.file) && open_rows_.at(at.file).contains(at.row);
    matches.rows[next[key]++] = {
        .at = at,
        .stamp = {.current = !end,
                  .start = starts ? As<arrow::TimestampArray>(*starts).Value(i++) : 0,
                  .end = end.value_or(kEndOfTime)},
        .open_transaction = open ? open_transaction_ : std::nullopt};
  }
  return matches;
}

void TableWriter::Settle(const BaseRow& row) {
  if (row.fate == BaseRow::Fate::kRemoved) {
    update_.Delete(row.at.file, row.at.row);
  } else if (row.fate == BaseRow::Fate::kSuperseded) {
    superseded_rows_.Add(row.at, layout_.mode == Mode::kHistory ? row.stamp.end : 0);
  }
}

void TableWriter::Append(const ChangeBatch& changes, std::span<const KeyedRow> sorted,
                         std::span<const NewRow> rows, const UnchangedValues& unchanged) {
  if (rows.empty()) return;
  auto indices = rows | std::views::transform(&NewRow::row) | std::ranges::to<std::vector>();
  auto stamps = rows | std::views::transform(&NewRow::stamp) | std::ranges::to<std::vector>();
  // The last transaction may yet bring back a key that it has deleted, and so move that version's
  // end. Such a version is written as current, so that it can still be found, and is superseded
  // later. Only recent versions are treated so. The versions of a row that changes more than once a
  // millisecond all end in the future, and if all were written as current, every fold would find
  // those of all earlier folds.
  std::vector<std::pair<int64_t, int64_t>> unsettled;
  if (layout_.mode == Mode::kHistory && !layout_.key.empty()) {
    int64_t now = HistoryTime(changes.transactions.back().commit_micros);
    for (auto [i, stamp] : std::views::enumerate(stamps)) {
      if (rows[i].is_recent && !stamp.current && stamp.end >= now)
        unsettled.emplace_back(i, std::exchange(stamp, {.start = stamp.start}).end);
    }
  }
  ArrayPtr row_ids;
  if (layout_.key.empty()) {
    std::vector<Key> by_change(sorted.size());
    for (const KeyedRow& change : sorted) by_change[change.row] = change.key;
    auto content_of = [&](int32_t change) { return by_change[change]; };
    row_ids =
        NewRowIds(update_, layout_,
                  indices | std::views::transform(content_of) | std::ranges::to<std::vector>());
  }

  bool history = layout_.mode == Mode::kHistory;
  DataWriter writer(update_.io(), update_.table().metadata, layout_.StoredFields(),
                    {.track_rows = history});
  std::vector<uint32_t> written_as(rows.size());
  uint32_t written = 0;
  unchanged.Complete(
      update_, indices, [&](const BatchPtr& values, std::span<const int32_t> places) {
        std::vector<RowStamp> own_stamps;
        own_stamps.reserve(places.size());
        for (int32_t place : places) {
          own_stamps.push_back(stamps[place]);
          written_as[place] = written++;
        }
        writer.Write(Stamp(layout_, values, own_stamps, row_ids ? Take(row_ids, places) : nullptr));
      });

  auto first_file = static_cast<uint32_t>(update_.files().size());
  update_.Add(writer.Finish());
  if (!history) return;
  auto locate = [&](int64_t row) {
    RowLocation at = Locate(writer.runs(), written_as[row]);
    return RowLocation{.file = first_file + at.file, .row = at.row};
  };
  for (auto [row, end] : unsettled) superseded_rows_.Add(locate(row), end);
  const SourceTransaction& last = changes.TransactionOf(indices.back());
  if (std::exchange(open_transaction_, last.position) != last.position) open_rows_.clear();
  for (int64_t row = std::ranges::lower_bound(indices, last.first_row) - indices.begin();
       row < std::ssize(indices); ++row) {
    RowLocation at = locate(row);
    open_rows_[at.file].add(at.row);
  }
}

}  // namespace tarn::lake
