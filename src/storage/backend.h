// The interface between Storage and a disk or a cloud. Only src/storage uses it.
#pragma once

#include <arrow/io/interfaces.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "storage/address.h"
#include "storage/options.h"

namespace tarn {

struct StoredFile {
  std::string location;
  int64_t bytes = 0;
  int64_t modified_micros = 0;  // By the storage's clock.
};

struct ByteRange {
  int64_t offset = 0;
  int64_t bytes = 0;

  static ByteRange Between(int64_t start, int64_t end) {
    return {.offset = start, .bytes = end - start};
  }
  int64_t end() const { return offset + bytes; }
};

// The methods are documented in storage/storage.h. Safe to share between threads. The streams throw
// their failures, because Parquet would flatten a returned status into text, and an outage could
// then not be told from bad data.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::shared_ptr<arrow::io::OutputStream> Create(const std::string& location) const = 0;
  virtual void WriteAtomically(const std::string& location, std::string_view bytes) const = 0;
  virtual bool WriteIfAbsent(const std::string& location, std::string_view bytes) const = 0;
  virtual std::shared_ptr<arrow::Buffer> Read(const StoredFile& file, int64_t offset,
                                              int64_t length) const = 0;
  virtual std::optional<StoredFile> Find(const std::string& location) const = 0;
  virtual std::vector<StoredFile> List(const std::string& folder) const = 0;
  virtual void Remove(const std::string& location) const = 0;
  virtual void RemoveAll(std::span<const std::string> locations) const {
    for (const std::string& location : locations) Remove(location);
  }
  virtual void RemoveFolder(const std::string& folder) const = 0;
};

// Connects to the storage. It is called only for a request, since starting a cloud's library and
// finding credentials would cost more than a cached read.
using LazyBackend = std::function<std::shared_ptr<const Backend>()>;

const Backend& LocalDisk();

// Serves every location with the origin of `address`.
std::unique_ptr<Backend> ConnectObjectStore(const ObjectAddress& address,
                                            const CloudOptions& options);

}  // namespace tarn
