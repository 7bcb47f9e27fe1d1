#include "storage/storage.h"

#include <arrow/filesystem/localfs.h>
#include <arrow/io/file.h>
#include <fcntl.h>

#include <filesystem>

#include "clients/file_descriptor.h"
#include "core/arrow.h"
#include "core/crypto.h"
#include "core/error.h"
#include "core/limits.h"

namespace tarn {
namespace {

namespace fs = std::filesystem;

void SyncFolder(const fs::path& folder) {
  FileDescriptor handle(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (!handle || fsync(handle.get()) != 0) throw SystemError(errno, "sync " + folder.string());
}

void MakeFolderDurably(const fs::path& folder) {
  std::error_code failure;
  if (fs::is_directory(folder, failure)) return;
  MakeFolderDurably(folder.parent_path());
  fs::create_directory(folder, failure);
  if (failure) throw SystemError(failure.value(), "create " + folder.string());
  SyncFolder(folder.parent_path());
}

// Arrow's local files are not synced. This one throws its failures, because Parquet's writer would
// flatten a status into text and so lose what tells a full disk from a fault of the data.
class DurableFile final : public arrow::io::OutputStream {
 public:
  explicit DurableFile(const std::string& location)
      : location_(location),
        action_("write " + location),
        file_(Unwrap(arrow::io::FileOutputStream::Open(location), action_)) {}

  arrow::Status Write(const void* data, int64_t size) override {
    buffer_.append(static_cast<const char*>(data), size);
    position_ += size;
    if (std::ssize(buffer_) >= kMegabyte) Drain();
    return arrow::Status::OK();
  }

  arrow::Status Close() override {
    if (closed()) return arrow::Status::OK();
    Drain();
    if (fsync(file_->file_descriptor()) != 0) throw SystemError(errno, action_);
    Check(file_->Close(), action_);
    SyncFolder(fs::path(location_).parent_path());
    return arrow::Status::OK();
  }

  arrow::Result<int64_t> Tell() const override { return position_; }
  bool closed() const override { return file_->closed(); }

 private:
  void Drain() {
    Check(file_->Write(buffer_.data(), std::ssize(buffer_)), action_);
    buffer_.clear();
    // Starts the disk now, so that the fsync has little left to wait for.
    sync_file_range(file_->file_descriptor(), 0, 0, SYNC_FILE_RANGE_WRITE);
  }

  std::string location_;
  std::string action_;
  std::shared_ptr<arrow::io::FileOutputStream> file_;
  std::string buffer_;
  int64_t position_ = 0;
};

}  // namespace

Storage::Storage(std::string root)
    : root_(std::move(root)), files_(std::make_shared<arrow::fs::LocalFileSystem>()) {}

std::shared_ptr<arrow::io::OutputStream> Storage::Create(const std::string& location) const {
  MakeFolderDurably(fs::path(location).parent_path());
  return std::make_shared<DurableFile>(location);
}

void Storage::Write(const std::string& location, std::string_view bytes) const {
  auto file = Create(location);
  Check(file->Write(bytes));
  Check(file->Close());
}

void Storage::WriteAtomically(const std::string& location, std::string_view bytes) const {
  std::string draft = location + "." + RandomHex(8) + ".tmp";
  Write(draft, bytes);
  Check(files_->Move(draft, location), "write " + location);
  SyncFolder(fs::path(location).parent_path());
}

std::shared_ptr<arrow::io::RandomAccessFile> Storage::Open(const std::string& location) const {
  return Unwrap(files_->OpenInputFile(location), "read " + location);
}

std::string Storage::Read(const std::string& location) const {
  auto file = Open(location);
  std::string action = "read " + location;
  return Unwrap(file->Read(Unwrap(file->GetSize(), action)), action)->ToString();
}

bool Storage::Exists(const std::string& location) const {
  return Unwrap(files_->GetFileInfo(location), "look for " + location).type() !=
         arrow::fs::FileType::NotFound;
}

std::vector<std::string> Storage::List(const std::string& folder) const {
  arrow::fs::FileSelector selector;
  selector.base_dir = folder;
  selector.recursive = true;
  selector.allow_not_found = true;
  std::vector<std::string> locations;
  for (const auto& info : Unwrap(files_->GetFileInfo(selector), "list " + folder)) {
    if (info.IsFile()) locations.push_back(info.path());
  }
  return locations;
}

void Storage::Remove(const std::string& location) const {
  if (Exists(location)) Check(files_->DeleteFile(location), "remove " + location);
}

void Storage::RemoveFolder(const std::string& folder) const {
  if (Exists(folder)) Check(files_->DeleteDir(folder), "remove " + folder);
}

}  // namespace tarn
