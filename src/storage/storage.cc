#include "storage/storage.h"

#include <arrow/io/file.h>

#include <algorithm>
#include <map>
#include <mutex>

#include "core/arrow.h"
#include "core/error.h"
#include "storage/cached_file.h"

namespace tarn {
namespace {

constexpr int64_t kMostReadAheadBytes = 64 * kMegabyte;
constexpr int64_t kReadersPerCache = 16;

}  // namespace

struct Storage::Clouds {
  CloudOptions options;
  Cache cache;
  std::mutex mutex;
  std::map<std::string, std::shared_ptr<const Backend>> by_origin;
  std::shared_ptr<const Backend> only;  // If set, it serves every origin.
};

Storage::Storage(CloudOptions options, Cache cache)
    : clouds_(std::make_shared<Clouds>(std::move(options), std::move(cache))) {}

Storage::Storage(std::shared_ptr<const Backend> remote, Cache cache)
    : Storage(CloudOptions{}, std::move(cache)) {
  clouds_->only = std::move(remote);
}

std::shared_ptr<arrow::io::OutputStream> Storage::Create(const std::string& location) const {
  auto file = BackendOf(location)->Create(location);
  return IsRemote(location) ? CacheWhileWriting(file, clouds_->cache, location) : file;
}

void Storage::Write(const std::string& location, std::string_view bytes) const {
  if (IsRemote(location)) {
    WriteAtomically(location, bytes);
    return CacheWritten(clouds().cache, location, bytes);
  }
  auto file = Create(location);
  Check(file->Write(bytes));
  Check(file->Close());
}

std::shared_ptr<arrow::io::RandomAccessFile> Storage::Open(const std::string& location,
                                                           std::optional<int64_t> size) const {
  if (!IsRemote(location))
    return Unwrap(arrow::io::ReadableFile::Open(LocalPath(location)), "read " + location);
  return OpenCached(LazyBackendOf(location), clouds().cache, location, size);
}

std::string Storage::ReadCached(const std::string& location, std::optional<int64_t> size) const {
  auto file = Open(location, size);
  std::string action = "read " + location;
  return Unwrap(file->ReadAt(0, Unwrap(file->GetSize(), action)), action)->ToString();
}

bool Storage::IsCached(const StoredFile& file, ByteRange range) const {
  return !IsRemote(file.location) ||
         FileBlocks(LazyBackendOf(file.location), clouds().cache, file).IsCached(range);
}

void Storage::Preload(const StoredFile& file, ByteRange range) const {
  if (!IsRemote(file.location)) return;
  FileBlocks(LazyBackendOf(file.location), clouds().cache, file).Preload(range);
}

int64_t Storage::read_ahead_bytes() const {
  return clouds_ ? std::min(kMostReadAheadBytes, clouds_->cache.limit_bytes() / kReadersPerCache)
                 : 0;
}

void Storage::WriteAtomically(const std::string& location, std::string_view bytes) const {
  BackendOf(location)->WriteAtomically(location, bytes);
}

bool Storage::WriteIfAbsent(const std::string& location, std::string_view bytes) const {
  return BackendOf(location)->WriteIfAbsent(location, bytes);
}

std::string Storage::Read(const std::string& location) const {
  std::optional<std::string> bytes = TryRead(location);
  if (!bytes) throw SystemError(ENOENT, "read " + location);
  return std::move(*bytes);
}

std::optional<std::string> Storage::TryRead(const std::string& location) const {
  std::shared_ptr<const Backend> backend = BackendOf(location);
  std::optional<StoredFile> file = backend->Find(location);
  if (!file) return std::nullopt;
  try {
    return backend->Read(*file, 0, file->bytes)->ToString();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kNotFound) throw;
    return std::nullopt;  // The file was removed between Find and Read.
  }
}

std::optional<StoredFile> Storage::Find(const std::string& location) const {
  return BackendOf(location)->Find(location);
}

std::vector<StoredFile> Storage::List(const std::string& folder) const {
  return BackendOf(folder)->List(folder);
}

void Storage::Remove(const std::string& location) const {
  BackendOf(location)->Remove(location);
  if (IsRemote(location)) ForgetCached(clouds_->cache, location);
}

void Storage::RemoveAll(std::span<const std::string> locations) const {
  std::map<std::shared_ptr<const Backend>, std::vector<std::string>> by_backend;
  for (const std::string& location : locations) {
    by_backend[BackendOf(location)].push_back(location);
    if (IsRemote(location)) ForgetCached(clouds_->cache, location);
  }
  for (const auto& [backend, own] : by_backend) backend->RemoveAll(own);
}

void Storage::RemoveFolder(const std::string& folder) const {
  if (IsRemote(folder)) {
    std::vector<StoredFile> files = List(folder);
    if (files.empty()) return;
    for (const StoredFile& file : files) ForgetCached(clouds_->cache, file.location);
  }
  BackendOf(folder)->RemoveFolder(folder);
}

Storage::Clouds& Storage::clouds() const {
  Invariant(clouds_ != nullptr, "a storage for local files is given no URL");
  return *clouds_;
}

LazyBackend Storage::LazyBackendOf(const std::string& location) const {
  return [storage = *this, location] { return storage.BackendOf(location); };
}

std::shared_ptr<const Backend> Storage::BackendOf(const std::string& location) const {
  std::optional<ObjectAddress> address = ParseAddress(location);
  if (!address) return {std::shared_ptr<void>(), &LocalDisk()};
  if (clouds().only) return clouds_->only;
  std::scoped_lock lock(clouds_->mutex);
  std::shared_ptr<const Backend>& backend = clouds_->by_origin[address->origin];
  if (!backend) backend = ConnectObjectStore(*address, clouds_->options);
  return backend;
}

bool IsRemote(std::string_view location) { return ParseAddress(location).has_value(); }

}  // namespace tarn
