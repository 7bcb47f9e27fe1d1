#pragma once

#include <arrow/io/interfaces.h>

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/backend.h"
#include "storage/cache.h"
#include "storage/options.h"

namespace tarn {

// Reads and writes files on a local disk, S3, GCS or Azure, by absolute path or URL. Safe to share
// between threads.
class Storage {
 public:
  // For local files only.
  Storage() = default;
  // Does no I/O. It connects to a cloud, or creates a folder, only when a file needs it.
  Storage(CloudOptions options, Cache cache);
  // Uses `remote` for every URL.
  Storage(std::shared_ptr<const Backend> remote, Cache cache);

  // The next four methods are for files that never change. Remote ones are read in ranges, through
  // the cache.

  // The file and its name are durable once Close() has succeeded.
  std::shared_ptr<arrow::io::OutputStream> Create(const std::string& location) const;
  void Write(const std::string& location, std::string_view bytes) const;
  // Passing `size` saves a request.
  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& location,
                                                    std::optional<int64_t> size = {}) const;
  std::string ReadCached(const std::string& location, std::optional<int64_t> size = {}) const;

  // The next three methods are for reading remote files ahead.

  bool IsCached(const StoredFile& file, ByteRange range) const;
  // Brings `range` into the cache, apart from the blocks that another thread is already fetching.
  void Preload(const StoredFile& file, ByteRange range) const;
  // How far a reader may fetch ahead, so that the cache still has the data when it is needed.
  int64_t read_ahead_bytes() const;

  // The remaining methods bypass the cache.

  // Creates or replaces a file. No reader sees a partial file, even after a crash.
  void WriteAtomically(const std::string& location, std::string_view bytes) const;
  // Like WriteAtomically, but returns false if the file exists. Of writers that race, exactly one
  // succeeds. The existing file may be this call's own, if a reply was lost and the request was
  // sent again.
  bool WriteIfAbsent(const std::string& location, std::string_view bytes) const;
  std::string Read(const std::string& location) const;
  // Returns nullopt if there is no such file.
  std::optional<std::string> TryRead(const std::string& location) const;
  std::optional<StoredFile> Find(const std::string& location) const;
  bool Exists(const std::string& location) const { return Find(location).has_value(); }
  // Every file below `folder`, at any depth. `t_2/x` is not below `t`.
  std::vector<StoredFile> List(const std::string& folder) const;

  // These succeed even if there is nothing to remove.
  void Remove(const std::string& location) const;
  void RemoveAll(std::span<const std::string> locations) const;
  void RemoveFolder(const std::string& folder) const;

 private:
  struct Clouds;

  Clouds& clouds() const;
  LazyBackend LazyBackendOf(const std::string& location) const;
  std::shared_ptr<const Backend> BackendOf(const std::string& location) const;

  std::shared_ptr<Clouds> clouds_;
};

bool IsRemote(std::string_view location);

// Stops the clouds' libraries. Call it before the program ends, when no Storage is left.
void ShutDownStorage();

}  // namespace tarn
