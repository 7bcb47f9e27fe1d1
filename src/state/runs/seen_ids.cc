#include "state/runs/seen_ids.h"

#include <algorithm>
#include <bit>
#include <format>
#include <limits>

#include "core/error.h"
#include "core/text.h"
#include "state/runs/alert_state.h"

namespace tarn::state {
namespace {

// The log is also full at one row for this many of its ids, since SweepIds scans its rows.
constexpr size_t kIdsPerLogRow = 16;
constexpr int64_t kLogRowsAtOnce = 256;
constexpr size_t kIdsPerStatement = 256;
constexpr size_t kMovedPerAddedId = 4;
constexpr size_t kFilledPerAddedId = 8;
// The filter has this many words for each id of a full log: 16 MB by default.
constexpr size_t kFilterWordsPerLogId = 8;
// At this many ids for each word, the filter is wrong about one new id in a hundred.
constexpr size_t kIdsPerFilterWord = 5;
// A sweep goes through the index in steps, one for each value of an id's first three digits.
constexpr int64_t kSweepSteps = 4096;
constexpr int64_t kSweepsPerKeep = 8;
constexpr const char* kSweptTopic = "ids_swept";

// A statement takes a power of two of ids, so that only a few need to be prepared.
size_t NextStatementSize(size_t left) { return std::min(std::bit_floor(left), kIdsPerStatement); }

std::string Repeated(const std::string& text, size_t count) {
  return Join(std::vector(count, text), ",");
}

}  // namespace

size_t SeenIds::KeyHash::operator()(const Key& key) const noexcept {
  return std::hash<std::string_view>()({key.id.data(), key.id.size()}) + key.pipeline;
}

SeenIds::Key SeenIds::KeyOf(const std::string& pipeline, std::string_view id) {
  Invariant(id.size() == kEventIdLength, "an event's id is a hash");
  Key key{.pipeline =
              static_cast<size_t>(std::ranges::find(pipelines_, pipeline) - pipelines_.begin())};
  if (key.pipeline == pipelines_.size()) pipelines_.push_back(pipeline);
  std::ranges::copy(id, key.id.begin());
  return key;
}

void SeenIds::Reset() {
  last_row_ = last_micros_ = moving_through_ = 0;
  moved_ = recent_rows_ = added_ids_ = 0;
  moving_ = std::vector<Entry>();
  recent_.clear();
  filter_.clear();
  is_filled_ = false;
}

std::pair<size_t, uint64_t> SeenIds::PlaceInFilter(const Key& key) const {
  uint64_t hash = KeyHash()(key);
  uint64_t bits = 0;
  for (int shift : {40, 46, 52, 58}) bits |= uint64_t{1} << ((hash >> shift) % 64);
  return {hash % filter_.size(), bits};
}

void SeenIds::AddToFilter(const Key& key) {
  if (filter_.empty()) return;
  auto [word, bits] = PlaceInFilter(key);
  filter_[word] |= bits;
  ++filter_ids_;
}

bool SeenIds::MayBeKnown(const Key& key) const {
  if (!is_filled_) return true;
  auto [word, bits] = PlaceInFilter(key);
  return (filter_[word] & bits) == bits;
}

void SeenIds::FillFilter(size_t count) {
  if (filter_.empty()) {
    filter_.resize(kFilterWordsPerLogId * log_ids_);
    filled_through_ = {};
    filter_ids_ = 0;
    for (const Key& key : std::views::keys(recent_)) AddToFilter(key);
    for (const Key& key : std::views::keys(moving_)) AddToFilter(key);
  }
  std::vector<db::Row> rows = database_.Run(
      "SELECT pipeline, hash FROM inbox_ids WHERE (pipeline, hash) > (?, ?) ORDER BY pipeline, "
      "hash LIMIT ?",
      {filled_through_.first, filled_through_.second, static_cast<int64_t>(count)});
  for (const db::Row& row : rows) AddToFilter(KeyOf(row.Text(0), row.Text(1)));
  if (!rows.empty()) filled_through_ = {rows.back().Text(0), rows.back().Text(1)};
  is_filled_ = rows.size() < count;
  refill_at_ids_ = (2 * filter_ids_) + (kIdsPerFilterWord * filter_.size());
}

void SeenIds::Load(int64_t row, const std::string& pipeline, int64_t micros, std::string_view ids) {
  for (size_t at = 0; at < ids.size(); at += kEventIdLength) {
    Key key = KeyOf(pipeline, ids.substr(at, kEventIdLength));
    AddToFilter(key);
    int64_t& seen = recent_[key];
    seen = std::max(seen, micros);
    ++added_ids_;
  }
  ++recent_rows_;
  last_row_ = row;
  last_micros_ = micros;
}

bool SeenIds::ReadNewRows(size_t most_ids) {
  db::Row log = database_
                    .Run(
                        "SELECT (SELECT max(id) FROM inbox_id_log), (SELECT seen_at FROM "
                        "inbox_id_log WHERE id = ?)",
                        {last_row_})
                    .front();
  // The last row is gone if it has been moved or swept, and may differ after a restore. Then,
  // or without a last row, later rows may have come and gone unseen.
  if (last_row_ == 0 || log.Integer(1) != last_micros_) Reset();
  while (last_row_ < log.Integer(0)) {
    if (recent_.size() >= most_ids) return false;
    std::vector<db::Row> rows = database_.Run(
        "SELECT id, pipeline, seen_at, hashes FROM inbox_id_log WHERE id > ? ORDER BY id LIMIT ?",
        {last_row_, kLogRowsAtOnce});
    for (const db::Row& row : rows) Load(row.Integer(0), row.Text(1), row.Integer(2), row.Text(3));
  }
  return true;
}

bool SeenIds::IsLogged(const Key& key, int64_t since_micros) const {
  if (auto found = recent_.find(key); found != recent_.end() && found->second >= since_micros)
    return true;
  auto found = std::ranges::lower_bound(moving_, key, {}, &Entry::first);
  return found != moving_.end() && found->first == key && found->second >= since_micros;
}

std::unordered_set<std::string> SeenIds::Find(const std::string& pipeline,
                                              std::span<const std::string> ids,
                                              int64_t since_micros) {
  std::unordered_set<std::string> seen;
  if (ids.empty()) return seen;
  ReadNewRows(std::numeric_limits<size_t>::max());
  std::vector<std::string> unknown;
  for (const std::string& id : ids) {
    Key key = KeyOf(pipeline, id);
    if (!MayBeKnown(key)) continue;
    if (IsLogged(key, since_micros)) {
      seen.insert(id);
    } else {
      unknown.push_back(id);
    }
  }
  ids = unknown;
  for (size_t count = 0; !ids.empty(); ids = ids.subspan(count)) {
    count = NextStatementSize(ids.size());
    std::vector<db::Value> parameters = {pipeline, since_micros};
    parameters.insert(parameters.end(), ids.begin(), ids.begin() + static_cast<int64_t>(count));
    for (const db::Row& row : database_.Run(
             std::format(
                 "SELECT hash FROM inbox_ids WHERE pipeline = ? AND seen_at >= ? AND hash IN ({})",
                 Repeated("?", count)),
             parameters))
      seen.insert(row.Text(0));
  }
  return seen;
}

void SeenIds::Record(const std::string& pipeline, std::span<const std::string> ids,
                     int64_t micros) {
  if (ids.empty()) return;
  std::string hashes;
  for (const std::string& id : ids) hashes += id;
  std::vector<db::Row> inserted = database_.Run(
      "INSERT INTO inbox_id_log (pipeline, seen_at, hashes) VALUES (?, ?, ?) RETURNING id",
      {pipeline, micros, hashes});
  Load(inserted.front().Integer(0), pipeline, micros, hashes);
}

void SeenIds::IndexSome() {
  size_t added = std::exchange(added_ids_, 0);
  if (added == 0) return;
  if (!is_filled_) FillFilter(kFilledPerAddedId * added);
  if (moving_.empty() && std::max(recent_.size(), recent_rows_ * kIdsPerLogRow) >= log_ids_)
    BeginMove();
  if (!moving_.empty())
    Move(std::max(kMovedPerAddedId * added, std::min(kIdsPerStatement, log_ids_ / 4)));
  if (is_filled_ && filter_ids_ > refill_at_ids_) {
    filter_.clear();
    is_filled_ = false;
  }
}

void SeenIds::IndexAll() {
  Reset();
  for (bool is_last = false; !is_last;) {
    is_last = ReadNewRows(log_ids_);
    BeginMove();
    Move(moving_.size());
  }
  database_.Run("DELETE FROM inbox_id_log");
  Reset();
}

void SeenIds::BeginMove() {
  moving_.assign(recent_.begin(), recent_.end());
  std::ranges::sort(moving_);
  moved_ = 0;
  moving_through_ = last_row_;
  recent_.clear();
  recent_rows_ = 0;
}

// Several processes may move the same rows, which does no harm.
void SeenIds::Move(size_t count) {
  for (size_t end = std::min(moved_ + count, moving_.size()); moved_ < end;) {
    size_t size = NextStatementSize(end - moved_);
    std::vector<db::Value> parameters;
    parameters.reserve(3 * size);
    for (const auto& [key, micros] : std::span(moving_).subspan(moved_, size)) {
      parameters.emplace_back(pipelines_[key.pipeline]);
      parameters.emplace_back(std::string(key.id.data(), key.id.size()));
      parameters.emplace_back(micros);
    }
    database_.Run(std::format("INSERT INTO inbox_ids VALUES {} ON CONFLICT (pipeline, hash) DO "
                              "UPDATE SET seen_at = excluded.seen_at WHERE inbox_ids.seen_at < "
                              "excluded.seen_at",
                              Repeated("(?,?,?)", size)),
                  parameters);
    moved_ += size;
  }
  if (moved_ < moving_.size()) return;
  // The last row stays, so that no process has to reset.
  database_.Run("DELETE FROM inbox_id_log WHERE id < ?", {moving_through_});
  moving_ = std::vector<Entry>();
}

void SweepIds(Catalog& catalog, const std::string& pipeline, Duration keep, int64_t now_micros) {
  db::Database& database = catalog.database();
  int64_t keep_micros = keep.count() * kMicrosPerMilli;
  int64_t step_micros = std::max<int64_t>(1, keep_micros / kSweepsPerKeep / kSweepSteps);
  std::string swept = ReadWatches(catalog, pipeline)[kSweptTopic];
  int64_t end = now_micros / step_micros;
  int64_t step =
      std::max<int64_t>(swept.empty() ? 0 : std::stoll(swept) / step_micros, end - kSweepSteps);
  if (step == end) return;
  int64_t cutoff = now_micros - keep_micros;
  database.Transact([&] {
    while (step < end) {
      int64_t first = step % kSweepSteps;
      int64_t count = std::min(end - step, kSweepSteps - first);
      database.Run(
          "DELETE FROM inbox_ids WHERE pipeline = ? AND hash BETWEEN ? AND ? AND seen_at < ?",
          {pipeline, std::format("{:03x}", first), std::format("{:03x}g", first + count - 1),
           cutoff});
      step += count;
    }
    database.Run("DELETE FROM inbox_id_log WHERE pipeline = ? AND seen_at < ?", {pipeline, cutoff});
    SetWatch(catalog, pipeline, kSweptTopic, std::to_string(now_micros));
  });
}

}  // namespace tarn::state
