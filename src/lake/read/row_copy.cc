#include "lake/read/row_copy.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include <algorithm>
#include <format>
#include <set>

#include "core/crypto.h"
#include "core/limits.h"
#include "core/text.h"
#include "lake/index/value_encoding.h"
#include "storage/file_blocks.h"

namespace tarn::lake {
namespace {

// The entry begins with the offset of each row and of the last one's end. Each row begins with a
// checksum, since the cache verifies only entries that are read whole.
using RowOffset = uint32_t;
using RowChecksum = uint32_t;

constexpr size_t kMostCopyBytes = 2 * kRowGroupBytes;
// The rows are decoded in parts, so that the same memory serves each.
constexpr int64_t kCopiedRowsAtOnce = 2 * kPageRows;

// Ends the reading of a row group whose dictionaries expand to too much.
struct CopyTooLarge : std::exception {};

RowChecksum ChecksumOfRow(std::string_view values, int64_t row) {
  return static_cast<RowChecksum>(XXH3_64bits_withSeed(values.data(), values.size(), row + 1));
}

void AppendToCopy(const arrow::RecordBatch& rows, int64_t first, EncodedBytes& copy) {
  std::vector<ValueEncoder> columns(rows.columns().begin(), rows.columns().end());
  for (int64_t row = 0; row < rows.num_rows(); ++row) {
    size_t start = copy.size();
    copy.Extend(sizeof(RowChecksum));
    for (const ValueEncoder& column : columns) column.Append(row, copy);
    if (copy.size() > kMostCopyBytes) throw CopyTooLarge();
    RowChecksum checksum = ChecksumOfRow(copy.view().substr(start + sizeof checksum), first + row);
    std::memcpy(copy.data() + start, &checksum, sizeof checksum);
    std::array offsets = {static_cast<RowOffset>(start), static_cast<RowOffset>(copy.size())};
    std::memcpy(copy.data() + ((first + row) * sizeof(RowOffset)), offsets.data(), sizeof offsets);
  }
}

// The row's encoded values, which are in `buffer`. Returns nullopt if the entry is damaged.
std::optional<std::string_view> ReadFromCopy(const FileDescriptor& entry, int64_t row,
                                             std::string& buffer) {
  std::array<RowOffset, 2> offsets{};
  auto read = [&](void* out, size_t bytes, size_t offset) {
    return std::cmp_equal(pread(entry.get(), out, bytes, static_cast<off_t>(offset)), bytes);
  };
  if (!read(offsets.data(), sizeof offsets, row * sizeof(RowOffset))) return std::nullopt;
  auto [start, end] = offsets;
  if (end > kMostCopyBytes || start + sizeof(RowChecksum) > end) return std::nullopt;
  buffer.resize(end - start);
  if (!read(buffer.data(), buffer.size(), start)) return std::nullopt;
  RowChecksum checksum = 0;
  std::memcpy(&checksum, buffer.data(), sizeof checksum);
  std::string_view values = std::string_view(buffer).substr(sizeof checksum);
  return checksum == ChecksumOfRow(values, row) ? std::optional(values) : std::nullopt;
}

}  // namespace

std::optional<std::string> RowCopy::KindOf(const arrow::Schema& schema) {
  std::string columns;
  for (const FieldPtr& field : schema.fields()) {
    if (!IsDecodable(*field->type())) return std::nullopt;
    columns += std::format("{} {};", FieldId(*field), field->type()->ToString());
  }
  return ToHex(Sha256(columns)).substr(0, 16) + ".v1.rows";
}

RowCopy::RowCopy(const Cache& cache, const std::string& table_id, const ParquetFile& file,
                 const RowGroupExtent& group, SchemaPtr schema, const std::string& kind)
    : cache_(cache),
      file_(file),
      group_(group),
      schema_(std::move(schema)),
      name_(Files::CacheName(table_id, file.location, std::format("{}.{}", group.first, kind))) {}

BatchPtr RowCopy::Read(std::span<const uint32_t> positions) const {
  FileDescriptor entry(open((cache_.root() / name_).c_str(), O_RDONLY | O_CLOEXEC));
  if (!entry) return nullptr;
  futimens(entry.get(), nullptr);  // The cache evicts by this time.
  posix_fadvise(entry.get(), 0, 0, POSIX_FADV_RANDOM);
  auto builder = Unwrap(arrow::RecordBatchBuilder::Make(schema_, arrow::default_memory_pool(),
                                                        std::ssize(positions)));
  std::string buffer;
  for (uint32_t position : positions) {
    std::optional<std::string_view> values = ReadFromCopy(entry, position - group_.first, buffer);
    if (!values) {
      cache_.Remove(name_);
      return nullptr;
    }
    for (int column = 0; const FieldPtr& field : schema_->fields())
      DecodeValue(*field->type(), *values, *builder->GetField(column++));
  }
  return Unwrap(builder->Flush(/*reset_builders=*/false));
}

bool RowCopy::Build() const try {
  // The folder is opened before the rows are read, so that a purge meanwhile also discards them.
  std::filesystem::path path = name_;
  Cache::Folder folder = cache_.OpenFolder(path.parent_path());
  EncodedBytes copy;
  copy.Reserve(kMostCopyBytes / 2);
  copy.Extend((group_.rows + 1) * sizeof(RowOffset));
  for (int64_t done = 0; done < group_.rows; done += kCopiedRowsAtOnce) {
    RowSet part;
    part.addRange(group_.first + done,
                  group_.first + std::min(done + kCopiedRowsAtOnce, group_.rows));
    ReadParquetRows(file_, schema_, part, [&](const BatchPtr& rows, std::span<const uint32_t> at) {
      AppendToCopy(*rows, at.front() - group_.first, copy);
    });
  }
  cache_.TryPut(folder, path.filename(), copy.view());
  return true;
} catch (const CopyTooLarge&) {
  return false;
}

void RemoveRowCopiesOfDroppedTables(const Cache& cache, state::Catalog& catalog) {
  std::set<std::string> folders;
  std::error_code absent;
  for (const auto& folder : std::filesystem::directory_iterator(cache.root(), absent)) {
    if (folder.is_directory(absent)) folders.insert(folder.path().filename());
  }
  folders.erase(kBlocksFolder);
  for (const state::TableEntry& table : catalog.Tables()) folders.erase(table.id);
  // The other entries stay, since they may serve a first copy that is not yet committed.
  for (const std::string& folder : folders) {
    for (const StoredFile& entry : cache.List(folder)) {
      if (entry.location.ends_with(".rows")) cache.Remove(entry.location);
    }
  }
}

}  // namespace tarn::lake
