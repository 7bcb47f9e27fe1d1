#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "lake/index/key.h"
#include "lake/table/table.h"

namespace tarn::lake {

// The values that some rows have in the columns of a hashed key. They rule out files that have none
// of those rows' keys, without an index. Safe to share between threads.
class KeyValues {
 public:
  // Rules out nothing.
  KeyValues();
  // `rows` must have the spec's inputs among its columns.
  KeyValues(const KeySpec& spec, const arrow::RecordBatch& rows);
  ~KeyValues();

  // False if the bounds in the file's manifest entry rule out every key.
  bool MayBeIn(const iceberg::DataFile& file) const;

  // The same for UUIDs, whose bounds are only in the file's footer. It caches those bounds.
  bool UuidsMayBeIn(const Files& io, const std::string& table_id,
                    const iceberg::DataFile& file) const;

  // The rows of the row groups that the file's Bloom filters do not rule out. Returns nullopt if it
  // has no filter for the key, or if there are so many values that a filter would rule out little.
  std::optional<RowSet> PassFilters(const Storage& storage, const iceberg::DataFile& file) const;

 private:
  class Column;

  std::vector<std::unique_ptr<Column>> columns_;
};

}  // namespace tarn::lake
