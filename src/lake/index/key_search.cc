// FindRows and ForEachIndex: which files need an index, and which indexes are built side by side.
#include <algorithm>

#include "core/limits.h"
#include "core/thread_pool.h"
#include "iceberg/bounds.h"
#include "lake/index/key_index.h"
#include "lake/index/key_values.h"
#include "lake/index/spent_work.h"
#include "storage/cache_room.h"

namespace tarn::lake {
namespace {

// The rows whose indexes are built at once. Each takes up to 46 bytes of memory.
constexpr int64_t kIndexedRowsAtOnce = 2 * kDataFileRows;
// Each check holds a file's filters in memory, which are a few megabytes.
constexpr size_t kFilterChecksAtOnce = 16;
// A smaller file's index is built as quickly as its footer and filters are read.
constexpr int64_t kLeastFilteredRows = 4 * kKilobyte;
// The cost of a search of a file's filters, as a share of the cost of building its index.
constexpr double kFilterSearchCost = 1.0 / 32;
constexpr int64_t kIndexBuildBytesPerRow = 22;

// A file that may have some of the keys.
struct SearchedFile {
  uint32_t file = 0;
  std::optional<KeyIndex> index;
  // If set, only these rows may have the keys, and they get an index that is not cached.
  std::optional<RowSet> only;
};

std::span<const Key> WithinBounds(std::span<const Key> keys, const iceberg::DataFile& file,
                                  const KeySpec& spec) {
  if (!spec.ordered) return keys;
  int id = spec.ordered->id;
  auto nulls = file.null_value_counts.find(id);
  if (!file.lower_bounds.contains(id) || !file.upper_bounds.contains(id) ||
      nulls == file.null_value_counts.end() || nulls->second > 0) {
    return keys;
  }
  uint64_t lower = OrderedBits(iceberg::DecodeInteger(file.lower_bounds.at(id)));
  uint64_t upper = OrderedBits(iceberg::DecodeInteger(file.upper_bounds.at(id)));
  return {std::ranges::lower_bound(keys, lower, {}, &Key::high),
          std::ranges::upper_bound(keys, upper, {}, &Key::high)};
}

class IndexSearch {
 public:
  IndexSearch(const Files& io, const std::string& table_id, std::span<const TableFile> files,
              const KeySpec& spec)
      : io_(io), table_id_(table_id), files_(files), spec_(spec) {}

  // Calls `visit`, in order and on this thread, for the files that have rows and that neither
  // `is_wanted` nor `values` rules out.
  void Run(const std::function<bool(const iceberg::DataFile&)>& is_wanted, const KeyValues& values,
           const std::function<void(uint32_t, const KeyIndex&)>& visit) const {
    std::vector<SearchedFile> candidates;
    for (uint32_t file = 0; file < files_.size(); ++file) {
      const iceberg::DataFile& data = files_[file].data;
      if (!is_wanted(data) || !values.MayBeIn(data) || files_[file].remaining_rows() == 0) continue;
      candidates.push_back(
          {.file = file, .index = KeyIndex::OpenCached(io_, table_id_, data, spec_)});
    }
    ForEachUnindexed(candidates, kFilterChecksAtOnce,
                     [&](SearchedFile& candidate) { Narrow(values, candidate); });
    std::erase_if(candidates,
                  [](const SearchedFile& one) { return one.only && one.only->isEmpty(); });

    for (std::span<SearchedFile> rest = candidates; !rest.empty();) {
      std::span<SearchedFile> batch = rest.first(BatchSize(rest));
      rest = rest.subspan(batch.size());
      ForEachUnindexed(batch, batch.size(), [&](SearchedFile& candidate) { Index(candidate); });
      for (SearchedFile& candidate : batch) {
        visit(candidate.file, Required(candidate.index));
        candidate.index.reset();
      }
    }
  }

 private:
  void ForEachUnindexed(std::span<SearchedFile> candidates, size_t most,
                        const std::function<void(SearchedFile&)>& work) const {
    std::vector<SearchedFile*> unindexed;
    for (SearchedFile& candidate : candidates) {
      if (!candidate.index) unindexed.push_back(&candidate);
    }
    if (unindexed.empty()) return;
    bool is_remote = IsRemote(files_[unindexed.front()->file].data.file_path);
    ParallelFor(unindexed.size(), is_remote ? Bound::kIo : Bound::kCpu, most,
                [&](size_t i) { work(*unindexed[i]); });
  }

  // Rules out rows by what the file itself says. A file that is searched like this again and again
  // gets its whole index in the end, if the cache has room, since no search is cheaper than that.
  void Narrow(const KeyValues& values, SearchedFile& candidate) const {
    const iceberg::DataFile& file = files_[candidate.file].data;
    if (file.record_count < kLeastFilteredRows) return;
    if (!values.UuidsMayBeIn(io_, table_id_, file)) {
      candidate.only.emplace();
      return;
    }
    std::optional<RowSet> rows = values.PassFilters(io_.storage, file);
    if (!rows || static_cast<int64_t>(rows->cardinality()) * 2 > file.record_count) return;
    double share =
        static_cast<double>(rows->cardinality()) / static_cast<double>(file.record_count);
    double spent =
        AddSpentWork(io_.cache, Files::CacheName(table_id_, file.file_path, spec_.Name()),
                     kFilterSearchCost + share);
    if (spent < 1 || !ReserveCacheRoom(io_.cache, file.record_count * kIndexBuildBytesPerRow,
                                       CachePriority::kNormal))
      candidate.only = std::move(rows);
  }

  // The number of candidates whose indexes fit in memory together.
  size_t BatchSize(std::span<const SearchedFile> candidates) const {
    int64_t rows = 0;
    for (auto [count, candidate] : std::views::enumerate(candidates)) {
      if (candidate.index) continue;
      rows += candidate.only ? static_cast<int64_t>(candidate.only->cardinality())
                             : files_[candidate.file].data.record_count;
      if (rows > kIndexedRowsAtOnce) return std::max<size_t>(count, 1);
    }
    return candidates.size();
  }

  void Index(SearchedFile& candidate) const {
    const iceberg::DataFile& file = files_[candidate.file].data;
    candidate.index = candidate.only ? KeyIndex::OfRows(io_.storage, file, spec_, *candidate.only)
                                     : KeyIndex::Open(io_, table_id_, file, spec_);
  }

  const Files& io_;
  const std::string& table_id_;
  std::span<const TableFile> files_;
  const KeySpec& spec_;
};

}  // namespace

void FindRows(const Files& io, const std::string& table_id, std::span<const TableFile> files,
              const KeySpec& spec, std::span<const Key> sorted_keys,
              const std::function<void(size_t, RowLocation)>& found,
              const arrow::RecordBatch* keyed_rows) {
  if (sorted_keys.empty()) return;
  auto is_wanted = [&](const iceberg::DataFile& file) {
    return !WithinBounds(sorted_keys, file, spec).empty();
  };
  auto search = [&](uint32_t file, const KeyIndex& index) {
    std::span<const Key> keys = WithinBounds(sorted_keys, files[file].data, spec);
    size_t first = keys.data() - sorted_keys.data();
    index.Find(keys, [&](size_t key, uint32_t row) {
      if (!files[file].deleted.contains(row)) found(first + key, {.file = file, .row = row});
    });
  };
  IndexSearch(io, table_id, files, spec)
      .Run(is_wanted, keyed_rows ? KeyValues(spec, *keyed_rows) : KeyValues(), search);
}

void ForEachIndex(const Files& io, const std::string& table_id, std::span<const TableFile> files,
                  const KeySpec& spec, const std::function<void(const KeyIndex&)>& visit) {
  IndexSearch(io, table_id, files, spec)
      .Run([](const iceberg::DataFile&) { return true; }, KeyValues(),
           [&](uint32_t, const KeyIndex& index) { visit(index); });
}

}  // namespace tarn::lake
