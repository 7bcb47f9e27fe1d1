#pragma once

#include <arrow/buffer.h>

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>

#include "core/error.h"
#include "storage/backend.h"

namespace tarn {

// An object store in memory, which records its reads, and can hold or fail them.
class FakeBackend final : public Backend {
 public:
  struct Request {
    std::string location;
    ByteRange range;
  };
  using Filter = std::function<bool(const Request&)>;

  StoredFile Add(const std::string& location, std::shared_ptr<arrow::Buffer> bytes) {
    std::scoped_lock lock(mutex_);
    StoredFile file{.location = location, .bytes = bytes->size()};
    files_[location] = std::move(bytes);
    return file;
  }

  // Requests wait from now until Release.
  void Hold() {
    std::scoped_lock lock(mutex_);
    holds_ = true;
  }
  void Release() {
    std::scoped_lock lock(mutex_);
    holds_ = false;
    changed_.notify_all();
  }
  void Fail(Filter fails) {
    std::scoped_lock lock(mutex_);
    fails_ = std::move(fails);
  }

  // Returns false if they never come.
  bool AwaitRequests(size_t count) const {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, std::chrono::minutes(1),
                             [&] { return requests_.size() >= count; });
  }
  std::vector<Request> requests() const {
    std::scoped_lock lock(mutex_);
    return requests_;
  }
  int64_t requested_bytes() const {
    int64_t bytes = 0;
    for (const Request& request : requests()) bytes += request.range.bytes;
    return bytes;
  }

  std::shared_ptr<arrow::Buffer> Read(const StoredFile& file, int64_t offset,
                                      int64_t length) const override {
    std::unique_lock lock(mutex_);
    Request request{.location = file.location, .range = {.offset = offset, .bytes = length}};
    requests_.push_back(request);
    changed_.notify_all();
    changed_.wait(lock, [&] { return !holds_; });
    if (fails_ && fails_(request)) throw Error(ErrorKind::kDenied, "cannot read " + file.location);
    return arrow::SliceBuffer(files_.at(file.location), offset, length);
  }

  std::shared_ptr<arrow::io::OutputStream> Create(const std::string& location) const override {
    return std::make_shared<Upload>(*this, location);
  }
  void WriteAtomically(const std::string&, std::string_view) const override { Refuse(); }
  bool WriteIfAbsent(const std::string&, std::string_view) const override { Refuse(); }
  std::optional<StoredFile> Find(const std::string&) const override { Refuse(); }
  std::vector<StoredFile> List(const std::string&) const override { Refuse(); }
  void Remove(const std::string&) const override { Refuse(); }
  void RemoveFolder(const std::string&) const override { Refuse(); }

 private:
  class Upload final : public arrow::io::OutputStream {
   public:
    Upload(const FakeBackend& store, std::string location)
        : store_(store), location_(std::move(location)) {}

    arrow::Status Write(const void* data, int64_t size) override {
      bytes_.append(static_cast<const char*>(data), size);
      return arrow::Status::OK();
    }
    arrow::Status Close() override {
      std::scoped_lock lock(store_.mutex_);
      store_.files_[location_] = arrow::Buffer::FromString(bytes_);
      is_closed_ = true;
      return arrow::Status::OK();
    }
    arrow::Result<int64_t> Tell() const override { return std::ssize(bytes_); }
    bool closed() const override { return is_closed_; }

   private:
    const FakeBackend& store_;
    std::string location_;
    std::string bytes_;
    bool is_closed_ = false;
  };

  [[noreturn]] static void Refuse() { throw Error(ErrorKind::kInternal, "unexpected request"); }

  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  mutable std::vector<Request> requests_;
  mutable std::map<std::string, std::shared_ptr<arrow::Buffer>> files_;
  bool holds_ = false;
  Filter fails_;
};

}  // namespace tarn
