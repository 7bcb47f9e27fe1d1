#pragma once

#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "clients/duckdb.h"
#include "clients/http_server.h"
#include "iceberg/manifest.h"
#include "storage/storage.h"

namespace tarn::sql {

// Lets DuckDB read remote files through Storage, by ranges over loopback HTTP. So every cloud has
// one credential chain and one cache, and DuckDB holds no secret. It serves only the files that it
// has been given, each at an address that cannot be guessed.
class FileGateway {
 public:
  FileGateway(const Storage& storage, DuckDb& duckdb) : storage_(storage), duckdb_(duckdb) {}

  // What to give to read_parquet.
  std::string PathOf(const iceberg::DataFile& file);

 private:
  HttpReply Answer(const std::string& path);

  const Storage& storage_;
  DuckDb& duckdb_;
  std::string secret_;
  std::mutex mutex_;  // Guards `files_`.
  std::map<std::string, StoredFile> files_;
  std::optional<HttpServer> server_;  // From the first remote file on.
};

}  // namespace tarn::sql
