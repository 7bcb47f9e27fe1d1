#include "lake/read/scattered_rows.h"

#include <algorithm>
#include <limits>
#include <mutex>

#include "core/limits.h"
#include "core/thread_pool.h"
#include "lake/index/spent_work.h"
#include "lake/read/row_copy.h"

namespace tarn::lake {
namespace {

// Each takes a file handle.
constexpr size_t kOpenFilesAtOnce = 64;
// The memory that the threads share for the row groups that they are reading.
constexpr int64_t kScatteredReadBytes = 4 * kRowGroupBytes;

// A copy is quicker than Parquet if at most one row in this many is wanted.
constexpr int64_t kCopyReadsOneRowIn = 32;
// A smaller row group, or one of larger rows, has so few rows on a page that it needs no copy.
constexpr int64_t kLeastCopiedRows = 2 * kKilobyte;
constexpr int64_t kMostCopiedRowBytes = 4 * kKilobyte;
// Building a copy costs about as much as decompressing its row group this many times.
constexpr double kCopyCost = 4;
// So that no one commit is held up, a read builds copies for at most one in this many of the rows
// of the row groups that it touches, or for two row groups if that is more.
constexpr int64_t kCopiesOneRowIn = 12;

// The wanted rows of one row group.
struct GroupRead {
  uint32_t file = 0;
  const ParquetFile* parquet = nullptr;
  RowGroupExtent group;
  RowSet rows;
  std::optional<RowCopy> copy;  // Set if a copy would be quicker, whether or not it exists.
  bool builds_copy = false;

  int64_t count() const { return static_cast<int64_t>(rows.cardinality()); }
};

class ScatteredReader {
 public:
  using Wanted = std::pair<uint32_t, const RowSet*>;

  ScatteredReader(const Files& io, const std::string& table_id, std::span<const TableFile> files,
                  const SchemaPtr& schema, const ScatteredConsumer& consume)
      : io_(io), table_id_(table_id), files_(files), schema_(schema), consume_(consume) {}

  void Read(std::span<const Wanted> wanted) {
    bool is_remote = IsRemote(files_[wanted.front().first].data.file_path);
    Bound bound = is_remote ? Bound::kIo : Bound::kCpu;
    std::vector<ParquetFile> opened(wanted.size());
    ParallelFor(wanted.size(), bound, [&](size_t i) {
      const iceberg::DataFile& file = files_[wanted[i].first].data;
      opened[i] = ParquetFile::Open(io_.storage, file.file_path, file.file_size_in_bytes);
      opened[i].RequireRows(*wanted[i].second);
    });
    std::vector<GroupRead> reads;
    for (auto [one, parquet] : std::views::zip(wanted, opened)) Plan(one, parquet, reads);
    ChooseCopiesToBuild(reads);
    int64_t most_bytes = 1;
    for (const GroupRead& read : reads)
      most_bytes = std::max(most_bytes, MemoryOf(read, is_remote));
    ParallelFor(reads.size(), bound, std::max<int64_t>(kScatteredReadBytes / most_bytes, 1),
                [&](size_t i) { ReadGroup(reads[i]); });
  }

 private:
  void Plan(const Wanted& wanted, const ParquetFile& parquet, std::vector<GroupRead>& reads) const {
    for (const RowGroupExtent& group : parquet.RowGroups()) {
      RowSet rows = group.Rows() & *wanted.second;
      if (rows.isEmpty()) continue;
      GroupRead& read = reads.emplace_back(wanted.first, &parquet, group, std::move(rows));
      if (copy_kind_ && read.count() * kCopyReadsOneRowIn <= group.rows &&
          group.rows >= kLeastCopiedRows && group.bytes <= 2 * kRowGroupBytes &&
          group.bytes <= group.rows * kMostCopiedRowBytes) {
        read.copy.emplace(io_.cache, table_id_, parquet, group, schema_, *copy_kind_);
      }
    }
  }

  void ChooseCopiesToBuild(std::span<GroupRead> reads) {
    for (const GroupRead& read : reads) touched_rows_ += read.group.rows;
    int64_t most_rows = std::max(touched_rows_ / kCopiesOneRowIn, 2 * kRowGroupRows);
    for (GroupRead& read : reads) {
      if (!read.copy || io_.cache.Has(read.copy->name())) continue;
      // The share of the pages that this read decompresses. Most pages are cut by bytes before they
      // have kPageRows rows.
      double work = std::min(1.0, static_cast<double>(read.count() * kPageRows) /
                                      static_cast<double>(2 * read.group.rows));
      double spent = AddSpentWork(io_.cache, read.copy->name(), work);
      if (spent < kCopyCost || copied_rows_ + read.group.rows > most_rows ||
          !ReserveCacheRoom(io_.cache, CopyBytes(read.group), CachePriority::kLow)) {
        continue;
      }
      read.builds_copy = true;
      copied_rows_ += read.group.rows;
      AddSpentWork(io_.cache, read.copy->name(), -spent);  // The copy may be evicted.
    }
  }

  // An estimate, which the cache corrects when it next measures itself. Most values take about ten
  // bytes, and Parquet's size shows whether there are longer ones.
  int64_t CopyBytes(const RowGroupExtent& group) const {
    constexpr int64_t kValueBytes = 10;
    return std::max(group.bytes, group.rows * (schema_->num_fields() + 1) * kValueBytes);
  }

  // An estimate of the memory that a read takes: its pages, and its rows before and after they are
  // picked out.
  static int64_t MemoryOf(const GroupRead& read, bool is_remote) {
    if (read.builds_copy) return kRowGroupBytes;
    int64_t bytes = read.group.bytes;
    return (bytes / (is_remote ? 2 : 8)) + (2 * bytes / read.group.rows * read.count());
  }

  void ReadGroup(const GroupRead& read) {
    auto deliver = [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
      std::scoped_lock lock(consuming_);
      consume_(read.file, rows, positions);
    };
    if (read.copy) {
      if (read.builds_copy && !read.copy->Build())
        AddSpentWork(io_.cache, read.copy->name(), -std::numeric_limits<double>::infinity());
      std::vector<uint32_t> positions(read.count());
      read.rows.toUint32Array(positions.data());
      if (BatchPtr rows = read.copy->Read(positions)) return deliver(rows, positions);
    }
    ReadParquetRows(*read.parquet, schema_, read.rows, deliver);
  }

  const Files& io_;
  const std::string& table_id_;
  std::span<const TableFile> files_;
  const SchemaPtr& schema_;
  const ScatteredConsumer& consume_;
  std::optional<std::string> copy_kind_ = RowCopy::KindOf(*schema_);
  int64_t touched_rows_ = 0;  // The rows of the row groups that have wanted rows.
  int64_t copied_rows_ = 0;   // The rows of those that get a copy now.
  std::mutex consuming_;
};

}  // namespace

void ReadScatteredRows(const Files& io, const std::string& table_id,
                       std::span<const TableFile> files, const SchemaPtr& schema,
                       const std::map<uint32_t, RowSet>& wanted, const ScatteredConsumer& consume) {
  std::vector<ScatteredReader::Wanted> by_file;
  for (const auto& [file, rows] : wanted) {
    if (!rows.isEmpty()) by_file.emplace_back(file, &rows);
  }
  ScatteredReader reader(io, table_id, files, schema, consume);
  for (auto some : by_file | std::views::chunk(kOpenFilesAtOnce)) reader.Read(some);
}

}  // namespace tarn::lake
