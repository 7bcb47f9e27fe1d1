#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "clients/http/http_server.h"
#include "core/error.h"
#include "iceberg/manifest.h"
#include "sql/engine/duckdb_handle.h"
#include "sql/engine/read_ahead.h"
#include "storage/storage.h"

namespace tarn::sql {

// Lets DuckDB read remote files through Storage, by ranges over loopback HTTP. So every cloud has
// one credential chain and one cache, and DuckDB holds no secret. It serves only the files that it
// has been given, each at an address that cannot be guessed.
class FileGateway {
 public:
  explicit FileGateway(DuckDbHandle& duckdb) : duckdb_(duckdb) {}
  ~FileGateway() { Forget(); }

  // Permanently restricts DuckDB to the files in `folder` and, if `serves`, to this gateway.
  void Confine(const std::string& folder, bool serves);

  // Returns the path or URL to pass to read_parquet for `file`. It is valid until Forget. Call it
  // for a table's files in the order of their scan, which is the order in which they are read
  // ahead.
  std::string PathOf(const Storage& storage, const iceberg::DataFile& file);
  // Also stops reading ahead.
  void Forget();

  // Throws the storage's error if a read has failed since ClearFailure, because DuckDB learns only
  // that a read failed, and not why. Until ClearFailure, all further reads fail at once.
  void ThrowIfFailed();
  void ClearFailure();

 private:
  struct Transfer;

  void Start();
  std::string Url() const;
  HttpReply Answer(const HttpRequest& request);
  // Returns "" if the read fails, which aborts the HTTP reply.
  std::string Read(Transfer& transfer, int64_t offset, int64_t length);

  DuckDbHandle& duckdb_;
  std::optional<std::string> confined_to_;
  std::string secret_;
  std::mutex mutex_;  // Guards `files_`, `read_ahead_` and `failure_`.
  std::unordered_map<std::string, ReadAhead::FileId> files_;  // By the path of the URL.
  std::shared_ptr<ReadAhead> read_ahead_;                     // Null while there are no files.
  std::optional<Error> failure_;
  std::optional<HttpServer> server_;
};

}  // namespace tarn::sql
