#pragma once

#include <functional>
#include <memory>
#include <span>

#include "lake/index/key.h"
#include "lake/table/table.h"

namespace tarn::lake {

// Finds the rows of one data file by key. Immutable, so safe to share between threads.
class KeyIndex {
 public:
  // Maps the cached index of `file`, first building it from the key columns if there is none.
  static KeyIndex Open(const Files& files, const std::string& table_id,
                       const iceberg::DataFile& file, const KeySpec& spec);
  // Like Open, but returns nullopt instead of building the index.
  static std::optional<KeyIndex> OpenCached(const Files& files, const std::string& table_id,
                                            const iceberg::DataFile& file, const KeySpec& spec);
  // An index of only some of the file's rows, which is not cached.
  static KeyIndex OfRows(const Storage& storage, const iceberg::DataFile& file, const KeySpec& spec,
                         const RowSet& rows);
  static bool IsCached(const Files& files, const std::string& table_id,
                       const iceberg::DataFile& file, const KeySpec& spec);

  // Calls `found` for every row that has one of the keys, with that key's index in `sorted_keys`.
  // Rows that are already deleted are reported too: the caller holds the deletes.
  void Find(std::span<const Key> sorted_keys,
            const std::function<void(size_t key, uint32_t row)>& found) const;

  // Raises the `low` of each of `keys`, which are sorted by `high`, above those of the file's keys
  // with the same `high`.
  void RaiseLows(std::span<KeyedRow> keys) const;

 private:
  // False if `bytes` is not a whole index.
  bool Attach(std::shared_ptr<arrow::Buffer> bytes);
  Key At(size_t entry) const {
    return {.high = highs_[entry], .low = lows_.empty() ? 0 : lows_[entry]};
  }
  // False if the filter rules out every key with this `high`.
  bool MayHave(uint64_t high) const;
  size_t Seek(size_t from, const Key& key) const;
  void FindInRuns(std::span<const Key> sorted_keys,
                  const std::function<void(size_t, uint32_t)>& found) const;

  std::shared_ptr<arrow::Buffer> bytes_;
  std::span<const uint64_t> filter_;
  std::span<const uint64_t> highs_;
  std::span<const uint64_t> lows_;
  std::span<const uint32_t> rows_;
  std::span<const uint32_t> lengths_;
};

// Calls `found` for each row of `files` that is not deleted and has one of `sorted_keys`, which are
// distinct. It does so file by file, on this thread. A file whose bounds or Bloom filters rule out
// all the keys needs no index. Unless the key is one integer, that takes the keys' values:
// `keyed_rows` are rows that have all the keys.
void FindRows(const Files& io, const std::string& table_id, std::span<const TableFile> files,
              const KeySpec& spec, std::span<const Key> sorted_keys,
              const std::function<void(size_t key, RowLocation at)>& found,
              const arrow::RecordBatch* keyed_rows = nullptr);

// Calls `visit`, on this thread, with the index of each of `files` that has rows left.
void ForEachIndex(const Files& io, const std::string& table_id, std::span<const TableFile> files,
                  const KeySpec& spec, const std::function<void(const KeyIndex&)>& visit);

// The rows of `file` that are not deleted and that the source still has.
RowSet CurrentRows(const Storage& storage, const TableFile& file, const Layout& layout);

}  // namespace tarn::lake
