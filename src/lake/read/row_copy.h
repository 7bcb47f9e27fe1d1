#pragma once

#include <span>
#include <string>

#include "formats/parquet/parquet_file.h"
#include "lake/table/table.h"

namespace tarn::lake {

// A copy in the cache of some columns of one row group, uncompressed and stored row by row. Reading
// a row from it costs two small reads, where Parquet needs a page of each column decompressed.
class RowCopy {
 public:
  // Names the copies that have these columns. Returns nullopt if a copy cannot hold their types.
  static std::optional<std::string> KindOf(const arrow::Schema& schema);

  // `kind` is that of `schema`. The references must outlive this object. Does no I/O.
  RowCopy(const Cache& cache, const std::string& table_id, const ParquetFile& file,
          const RowGroupExtent& group, SchemaPtr schema, const std::string& kind);

  const std::string& name() const { return name_; }

  // The rows at `positions` in the file. Null if the copy is absent or damaged.
  BatchPtr Read(std::span<const uint32_t> positions) const;

  // Stores the copy. Returns false if the rows turn out to be too large for one.
  bool Build() const;

 private:
  const Cache& cache_;
  const ParquetFile& file_;
  RowGroupExtent group_;
  SchemaPtr schema_;
  std::string name_;
};

// Removes the row copies of tables that no longer exist. The node that drops a table removes only
// its own.
void RemoveRowCopiesOfDroppedTables(const Cache& cache, state::Catalog& catalog);

}  // namespace tarn::lake
