// What a table's metadata says of the rows of a file or a manifest, without reading them.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "lake/table/table.h"

namespace tarn::lake {

// What may be in one column. The default says nothing.
struct ColumnRange {
  bool may_have_null = true;
  bool may_have_value = true;
  // Inclusive, and encoded as in iceberg/bounds.h. NaN counts as above every number.
  std::optional<std::string> lower;
  std::optional<std::string> upper;
};

// It points into the file or the manifest, which must outlive it.
class RowSummary {
 public:
  // The bounds of a delete file are not those of the rows that it deletes, so only its partition
  // counts.
  explicit RowSummary(const iceberg::DataFile& file);
  // `merged` is the result of MergeStatistics, or null if the manifest has not been read.
  RowSummary(const iceberg::ManifestFile& manifest, const iceberg::DataFile* merged);

  ColumnRange RangeOf(const iceberg::TableMetadata& table, const iceberg::Field& field) const;

  // The range of the values of the partition field with that index in the spec.
  ColumnRange PartitionRange(size_t index) const;
  int spec_id() const {
    return manifest_ ? manifest_->partition_spec_id : file_->partition.spec_id;
  }

 private:
  const iceberg::DataFile* file_ = nullptr;
  const iceberg::ManifestFile* manifest_ = nullptr;
  const iceberg::DataFile* statistics_ = nullptr;
};

// The counts and bounds of all the live files of a manifest, as if they were one file.
iceberg::DataFile MergeStatistics(const iceberg::Schema& schema, const Manifest& manifest);

// Returns the indexes of the summaries that may have a wanted row, in order.
using RowFilter = std::function<std::vector<size_t>(std::span<const RowSummary>)>;

}  // namespace tarn::lake
