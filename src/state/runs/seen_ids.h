// Remembers the ids of webhook events, so that an event that is sent again is dropped.
//
// A commit appends its ids to the table `inbox_id_log`, as one row. Every process that receives
// events has the log in memory, and reads the rows of the others before each look-up. A full log is
// moved into the index `inbox_ids` in sorted order, so that many ids share the write of each page.
// An id is in at least one of the two tables at every commit.
//
// A Bloom filter of both tables spares most new ids the look-up in the index. It has a fixed size,
// so with tens of millions of ids it spares fewer.
#pragma once

#include <array>
#include <span>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "state/catalog.h"

namespace tarn::state {

// An id is a hash, as this many lower-case hex digits.
inline constexpr size_t kEventIdLength = 32;

// For one thread at a time. Call all methods but Reset within a transaction.
class SeenIds {
 public:
  // The log is full at `log_ids` ids, of all pipelines together.
  explicit SeenIds(Catalog& catalog, size_t log_ids = size_t{1} << 18)
      : database_(catalog.database()), log_ids_(log_ids) {}

  // Those of `ids` that were recorded with a time of `since_micros` or later.
  std::unordered_set<std::string> Find(const std::string& pipeline,
                                       std::span<const std::string> ids, int64_t since_micros);
  // The transaction must have called Find.
  void Record(const std::string& pipeline, std::span<const std::string> ids, int64_t micros);
  // If the log is full, moves a part of it into the index. Call it at the end of each transaction.
  // The part is larger than what the transaction has added, which bounds the log. It also reads a
  // part of the index into the filter, until that is complete.
  void IndexSome();
  // Moves the whole log into the index, which makes every other process reset.
  void IndexAll();
  // Drops all that is in memory. Call it after a transaction has failed.
  void Reset();

  size_t ids_in_memory() const { return recent_.size() + moving_.size(); }

 private:
  struct Key {
    size_t pipeline = 0;  // An index into `pipelines_`.
    std::array<char, kEventIdLength> id{};

    auto operator<=>(const Key&) const = default;
  };
  struct KeyHash {
    size_t operator()(const Key& key) const noexcept;
  };
  using Entry = std::pair<Key, int64_t>;

  Key KeyOf(const std::string& pipeline, std::string_view id);
  void Load(int64_t row, const std::string& pipeline, int64_t micros, std::string_view ids);
  // Returns false if it has stopped at `most_ids`, and not at the end of the log.
  bool ReadNewRows(size_t most_ids);
  bool IsLogged(const Key& key, int64_t since_micros) const;
  // The filter's word for `key`, and the key's bits in it.
  std::pair<size_t, uint64_t> PlaceInFilter(const Key& key) const;
  void AddToFilter(const Key& key);
  bool MayBeKnown(const Key& key) const;
  void FillFilter(size_t count);
  void BeginMove();
  void Move(size_t count);

  db::Database& database_;
  size_t log_ids_;
  std::vector<std::string> pipelines_;
  // The last row of the log that is in memory, and its time.
  int64_t last_row_ = 0;
  int64_t last_micros_ = 0;
  // The rows up to `moving_through_`, sorted. The first `moved_` entries are in the index.
  std::vector<Entry> moving_;
  size_t moved_ = 0;
  int64_t moving_through_ = 0;
  // The later rows, with the time of each id.
  std::unordered_map<Key, int64_t, KeyHash> recent_;
  size_t recent_rows_ = 0;
  size_t added_ids_ = 0;  // Since the last IndexSome.

  // Empty, or else it has the ids of the log, and those of the index up to `filled_through_`. That
  // holds only while this object reads every row of the log, so Reset empties it.
  std::vector<uint64_t> filter_;
  std::pair<std::string, std::string> filled_through_;
  bool is_filled_ = false;
  size_t filter_ids_ = 0;
  size_t refill_at_ids_ = 0;  // Ids that have been swept leave the filter only when it is refilled.
};

// Removes ids that are older than `keep`. Each call covers the part of the index that has become
// due since the last one, so an id is stored for up to an eighth longer than `keep`.
void SweepIds(Catalog& catalog, const std::string& pipeline, Duration keep, int64_t now_micros);

}  // namespace tarn::state
