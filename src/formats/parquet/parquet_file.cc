#include "formats/parquet/parquet_file.h"

#include <arrow/io/memory.h>
#include <parquet/file_reader.h>

#include <cstring>
#include <format>
#include <mutex>
#include <unordered_map>

#include "core/error.h"
#include "core/limits.h"

namespace tarn {
namespace {

// A file ends with the footer, the footer's size in four bytes, and four magic bytes.
constexpr int64_t kFooterTrailerBytes = 8;
constexpr int64_t kUsualFooterBytes = 32 * kKilobyte;
// A footer takes about ten times its size once it is parsed.
constexpr size_t kKeptFooterBytes = 2 * kMegabyte;

// Parsed footers by their bytes, so that an entry cannot go stale.
class ParsedFooters {
 public:
  std::shared_ptr<parquet::FileMetaData> Parse(const std::shared_ptr<arrow::Buffer>& ending) {
    std::string key = ending->ToString();
    std::unique_lock lock(mutex_);
    if (auto known = by_bytes_.find(key); known != by_bytes_.end()) return known->second;
    lock.unlock();
    auto footer = parquet::ReadMetaData(std::make_shared<arrow::io::BufferReader>(ending));
    if (key.size() > kKeptFooterBytes) return footer;
    lock.lock();
    // Evicting in no particular order keeps some of a larger set of files that are read in turn.
    while (bytes_ + key.size() > kKeptFooterBytes) {
      bytes_ -= by_bytes_.begin()->first.size();
      by_bytes_.erase(by_bytes_.begin());
    }
    if (by_bytes_.emplace(key, footer).second) bytes_ += key.size();
    return footer;
  }

 private:
  std::mutex mutex_;  // Guards the other members.
  std::unordered_map<std::string, std::shared_ptr<parquet::FileMetaData>> by_bytes_;
  size_t bytes_ = 0;
};

std::shared_ptr<parquet::FileMetaData> ReadFooter(const ParquetFile& file) {
  // It is never destroyed, since a pool thread may still use it while the process exits.
  static auto* const kFooters = new ParsedFooters;
  std::string action = "read " + file.location;
  int64_t file_bytes = Unwrap(file.input->GetSize(), action);
  auto last = [&](int64_t bytes) {
    return Unwrap(file.input->ReadAt(file_bytes - bytes, bytes), action);
  };
  std::shared_ptr<arrow::Buffer> ending = last(std::min(file_bytes, kUsualFooterBytes));
  uint32_t size = 0;
  if (ending->size() >= kFooterTrailerBytes)
    std::memcpy(&size, ending->data() + ending->size() - kFooterTrailerBytes, sizeof size);
  int64_t bytes = size + kFooterTrailerBytes;
  // The library says what is wrong with such a file.
  if (bytes > file_bytes || !std::string_view(*ending).ends_with("PAR1"))
    return parquet::ReadMetaData(file.input);
  return kFooters->Parse(
      bytes > ending->size() ? last(bytes) : arrow::SliceBuffer(ending, ending->size() - bytes));
}

}  // namespace

ParquetFile ParquetFile::Open(const Storage& storage, const std::string& location,
                              std::optional<int64_t> size, Caching caching) {
  ParquetFile file{.location = location, .input = storage.Open(location, size), .caching = caching};
  file.Reading([&] { file.footer = ReadFooter(file); });
  return file;
}

RowSet RowGroupExtent::Rows() const {
  RowSet positions;
  positions.addRange(first, first + rows);
  return positions;
}

std::vector<RowGroupExtent> ParquetFile::RowGroups() const {
  std::vector<RowGroupExtent> groups;
  int64_t first = 0;
  for (int index = 0; index < footer->num_row_groups(); ++index) {
    auto group = footer->RowGroup(index);
    groups.push_back(
        {.first = first, .rows = group->num_rows(), .bytes = group->total_byte_size()});
    first += group->num_rows();
  }
  return groups;
}

std::optional<int> ParquetFile::LeafOf(int field_id) const {
  for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
    const parquet::schema::Node& root = *footer->schema()->GetColumnRoot(leaf);
    if (root.field_id() == field_id && root.is_primitive() && !root.is_repeated()) return leaf;
  }
  return std::nullopt;
}

void ParquetFile::RequireRows(const RowSet& rows) const {
  if (!rows.isEmpty() && rows.maximum() >= footer->num_rows())
    throw Error(ErrorKind::kInvalidInput, location + " has fewer rows than its table says");
}

void ParquetFile::Reading(const std::function<void()>& read) const try {
  read();
} catch (const parquet::ParquetStatusException& failure) {
  ThrowStatus(failure.status(), "read " + location);
} catch (const parquet::ParquetException& failure) {
  throw Error(ErrorKind::kInvalidInput,
              std::format("cannot read {}: {}", location, failure.what()));
}

}  // namespace tarn
