#pragma once

#include <arrow/io/interfaces.h>

#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace arrow::fs {
class FileSystem;
}

namespace tarn {

// Files that are written once and never changed, by absolute location. Safe to share between
// threads.
class Storage {
 public:
  // Touches nothing: folders are made when a file needs them.
  explicit Storage(std::string root);

  const std::string& root() const { return root_; }

  // The file and its name are durable once Close() has succeeded.
  std::shared_ptr<arrow::io::OutputStream> Create(const std::string& location) const;
  void Write(const std::string& location, std::string_view bytes) const;

  // Like Write, but no reader sees a part of it, even after a crash, and it may replace a file.
  void WriteAtomically(const std::string& location, std::string_view bytes) const;

  std::shared_ptr<arrow::io::RandomAccessFile> Open(const std::string& location) const;
  std::string Read(const std::string& location) const;
  bool Exists(const std::string& location) const;

  // Every file below `folder`, at any depth.
  std::vector<std::string> List(const std::string& folder) const;

  // Neither minds if there is nothing to remove.
  void Remove(const std::string& location) const;
  void RemoveFolder(const std::string& folder) const;

 private:
  std::string root_;
  std::shared_ptr<arrow::fs::FileSystem> files_;
};

}  // namespace tarn
