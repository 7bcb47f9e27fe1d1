#pragma once

#include <arrow/buffer.h>

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "clients/file_descriptor.h"
#include "storage/backend.h"

namespace tarn {

// A local folder of bounded size, for data that can be derived again. Entries are named by relative
// paths, and any of them may disappear at any time. Safe to share between threads and processes.
class Cache {
 public:
  // A folder of the cache, as it was when it was opened.
  struct Folder {
    FileDescriptor descriptor;
  };

  // Creates nothing on disk until an entry is written.
  Cache(std::filesystem::path root, int64_t limit_bytes);

  const std::filesystem::path& root() const { return root_; }
  int64_t limit_bytes() const { return limit_bytes_; }

  // Does not read the entry, so Find may still find it damaged.
  bool Has(const std::string& name) const;
  // A copy of the entry. Null if it is absent, truncated, or was torn by a crash.
  std::shared_ptr<arrow::Buffer> Find(const std::string& name) const;
  // Like Find, for an entry that never changes and is used often: it stays mapped into memory. Read
  // the result within a MappedRead.
  std::shared_ptr<arrow::Buffer> FindHot(const std::string& name) const;
  void Put(const std::string& name, std::string_view bytes) const;

  // For data that must not outlast a purge: open the folder before obtaining the data, and put the
  // entry through it. If any process has removed the folder in between, nothing is stored. Nor is
  // it if the write fails, as on a full disk.
  Folder OpenFolder(const std::string& folder) const;
  void TryPut(const Folder& folder, const std::string& name, std::string_view bytes) const;

  // The entries below `folder`, with their names and the times of their last use.
  std::vector<StoredFile> List(const std::string& folder) const;
  void Remove(const std::string& name) const;
  void RemoveFolder(const std::string& folder) const;

  // An unnamed temporary file on the cache's disk, which disappears once it is closed.
  FileDescriptor CreateScratch() const;

 private:
  struct Mappings;

  void Write(const std::filesystem::path& path, std::string_view bytes) const;
  void Charge(int64_t bytes) const;
  void Trim() const;

  std::filesystem::path root_;
  int64_t limit_bytes_;
  std::shared_ptr<Mappings> mappings_;
};

}  // namespace tarn
