#include "storage/cache.h"

#include <arrow/io/file.h>
#include <aws/checksums/crc.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>
#include <format>
#include <map>
#include <mutex>

#include "core/arrow.h"
#include "core/crypto.h"
#include "core/error.h"
#include "core/limits.h"
#include "core/time.h"
#include "storage/mapped_file.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;

// An entry up to this size has its checksum verified on each read. A larger one is synced when it
// is written instead, which costs less than reading all of it in every process.
constexpr int64_t kCheckedBytes = kMegabyte;
constexpr int64_t kDiskBlockBytes = 4 * kKilobyte;
constexpr int64_t kTrimsPerLimit = 16;
// A file that grows by one byte for each disk block that any process has added since the last trim.
constexpr const char* kTally = ".added";
constexpr int kRemovalAttempts = 1000;
constexpr size_t kMostMappings = 8192;
constexpr std::chrono::minutes kMappingLife{1};

// Processors have an instruction for CRC-32C, which AWS's implementation uses. It looks for the
// instruction in its first call, which must not run beside another.
uint32_t Crc32c(const void* bytes, size_t size) {
  static const uint32_t kOfNothing = aws_checksums_crc32c_ex(nullptr, 0, 0);
  return aws_checksums_crc32c_ex(static_cast<const uint8_t*>(bytes), size, kOfNothing);
}

// For a large entry, the checksum covers only the size, which reveals a truncation. It is never 0:
// see MapFile.
uint32_t Checksum(std::string_view bytes) {
  int64_t size = std::ssize(bytes);
  uint32_t checksum =
      size > kCheckedBytes ? Crc32c(&size, sizeof size) : Crc32c(bytes.data(), size);
  return std::max(checksum, 1U);
}

int64_t DiskBlocks(int64_t bytes) { return (bytes / kDiskBlockBytes) + 1; }

arrow::Result<std::shared_ptr<arrow::Buffer>> ReadWhole(const fs::path& path) {
  ARROW_ASSIGN_OR_RAISE(auto file, arrow::io::ReadableFile::Open(path));
  ARROW_ASSIGN_OR_RAISE(int64_t size, file->GetSize());
  return file->ReadAt(0, size);
}

// The entry in `stored`, which is the content of the file at `path`. Null if it is damaged.
std::shared_ptr<arrow::Buffer> EntryIn(const std::shared_ptr<arrow::Buffer>& stored,
                                       const fs::path& path) {
  uint32_t checksum = 0;
  if (!stored || std::cmp_less_equal(stored->size(), sizeof checksum)) return nullptr;
  MappedRead read(*stored);
  auto bytes = arrow::SliceBuffer(stored, 0, stored->size() - int64_t{sizeof checksum});
  std::memcpy(&checksum, stored->data() + bytes->size(), sizeof checksum);
  if (checksum != Checksum(std::string_view(*bytes))) return nullptr;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);
  return bytes;
}

// Removes a folder that other threads and processes may be writing to. Each subfolder is itself
// removed, which is what stops the writers that have it open.
void RemoveCacheTree(const fs::path& folder) {
  for (int attempt = 0; attempt < kRemovalAttempts; ++attempt) {
    bool has_subfolders = false;
    std::error_code failure;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder, failure)) {
      if (std::error_code gone; fs::is_directory(entry.symlink_status(gone))) {
        has_subfolders = true;
        RemoveCacheTree(entry);
      } else {
        LocalDisk().Remove(entry.path());
      }
    }
    if (failure && failure.value() != ENOENT)
      throw SystemError(failure.value(), "list " + folder.string());
    // A subfolder that exists now was created after the removal began, so it may stay.
    if (rmdir(folder.c_str()) == 0 || errno != ENOTEMPTY || (has_subfolders && attempt > 0)) return;
  }
}

}  // namespace

struct Cache::Mappings {
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<arrow::Buffer>> by_name;
  SteadyClock::time_point since;
};

Cache::Cache(fs::path root, int64_t limit_bytes)
    : root_(std::move(root)), limit_bytes_(limit_bytes), mappings_(std::make_shared<Mappings>()) {}

bool Cache::Has(const std::string& name) const { return access((root_ / name).c_str(), F_OK) == 0; }

std::shared_ptr<arrow::Buffer> Cache::Find(const std::string& name) const {
  fs::path path = root_ / name;
  return EntryIn(ReadWhole(path).ValueOr(nullptr), path);
}

std::shared_ptr<arrow::Buffer> Cache::FindHot(const std::string& name) const {
  std::scoped_lock lock(mappings_->mutex);
  auto& by_name = mappings_->by_name;
  // Mappings are dropped regularly, because each holds the disk space of its entry even after
  // another process has removed it.
  if (by_name.size() >= kMostMappings || SteadyClock::now() - mappings_->since > kMappingLife) {
    by_name.clear();
    mappings_->since = SteadyClock::now();
  }
  std::shared_ptr<arrow::Buffer>& bytes = by_name[name];
  if (!bytes || !MappedRead(*bytes).intact()) bytes = EntryIn(MapFile(root_ / name), root_ / name);
  return bytes;
}

void Cache::Put(const std::string& name, std::string_view bytes) const {
  fs::path path = root_ / name;
  std::error_code ignored;  // If this fails, opening the file reports why.
  fs::create_directories(path.parent_path(), ignored);
  Write(path, bytes);
}

Cache::Folder Cache::OpenFolder(const std::string& folder) const {
  fs::path path = root_ / folder;
  std::error_code ignored;
  fs::create_directories(path, ignored);
  return {FileDescriptor(open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC))};
}

// The kernel creates no file in a folder that has been removed, even if another now has its name.
void Cache::TryPut(const Folder& folder, const std::string& name, std::string_view bytes) const
    try {
  if (folder.descriptor)
    Write(std::format("/proc/self/fd/{}/{}", folder.descriptor.get(), name), bytes);
} catch (const Error&) {
  return;
}

void Cache::Write(const fs::path& path, std::string_view bytes) const {
  fs::path temporary = path.string() + "." + RandomHex(8) + ".tmp";
  std::string action = "write " + path.string();
  std::error_code ignored;
  try {
    auto file = Unwrap(arrow::io::FileOutputStream::Open(temporary), action);
    uint32_t checksum = Checksum(bytes);
    Check(file->Write(bytes), action);
    Check(file->Write(&checksum, sizeof checksum), action);
    if (std::ssize(bytes) > kCheckedBytes && fsync(file->file_descriptor()) != 0)
      throw SystemError(errno, action);
    Check(file->Close(), action);
    if (rename(temporary.c_str(), path.c_str()) != 0) throw SystemError(errno, action);
  } catch (const Error& error) {
    fs::remove(temporary, ignored);
    // The entry's folder was removed meanwhile, which is no different from its removal just after
    // the write.
    if (error.kind() == ErrorKind::kNotFound) return;
    throw;
  }
  Charge(std::ssize(bytes));
}

std::vector<StoredFile> Cache::List(const std::string& folder) const {
  std::vector<StoredFile> entries = LocalDisk().List(root_ / folder);
  for (StoredFile& entry : entries) entry.location.erase(0, root_.string().size() + 1);
  return entries;
}

void Cache::Remove(const std::string& name) const {
  LocalDisk().Remove(root_ / name);
  std::scoped_lock lock(mappings_->mutex);
  mappings_->by_name.erase(name);
}

void Cache::RemoveFolder(const std::string& folder) const {
  RemoveCacheTree(root_ / folder);
  std::scoped_lock lock(mappings_->mutex);
  std::erase_if(mappings_->by_name,
                [&](const auto& entry) { return entry.first.starts_with(folder + "/"); });
}

FileDescriptor Cache::CreateScratch() const {
  std::error_code ignored;
  fs::create_directories(root_, ignored);
  std::string path = root_ / "scratch-XXXXXX";
  FileDescriptor file(mkostemp(path.data(), O_CLOEXEC));
  if (!file) throw SystemError(errno, "write in " + root_.string());
  unlink(path.c_str());
  return file;
}

void Cache::Charge(int64_t bytes) const {
  FileDescriptor tally(
      open((root_ / kTally).c_str(), O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666));
  std::string marks(DiskBlocks(bytes), '.');
  bool counted = write(tally.get(), marks.data(), marks.size()) == std::ssize(marks);
  if (counted && lseek(tally.get(), 0, SEEK_CUR) * kDiskBlockBytes < limit_bytes_ / kTrimsPerLimit)
    return;
  Remove(kTally);
  Trim();
}

// Removes the least recently used entries, leaving room for what is added before the next trim.
void Cache::Trim() const {
  std::vector<StoredFile> entries = LocalDisk().List(root_);
  std::ranges::sort(entries, std::greater(), &StoredFile::modified_micros);
  int64_t room = limit_bytes_ - (limit_bytes_ / kTrimsPerLimit);
  for (const StoredFile& entry : entries) {
    room -= DiskBlocks(entry.bytes) * kDiskBlockBytes;
    if (room >= 0) continue;
    LocalDisk().Remove(entry.location);
    rmdir(fs::path(entry.location).parent_path().c_str());
  }
}

}  // namespace tarn
