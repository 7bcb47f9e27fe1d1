#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/parquet_writer.h"
#include "iceberg/manifest.h"
#include "lake/layout.h"

namespace tarn::lake {

// The manifest's view of a Parquet file that holds some of `fields`.
iceberg::DataFile DescribeFile(const std::string& location,
                               const std::vector<iceberg::Field>& fields,
                               const ParquetSummary& summary);

// Writes rows of a layout's stored schema, in order, to as many data files as they need. A file has
// `_tarn_rescued` only if one of its rows does.
class DataWriter {
 public:
  DataWriter(const Storage& storage, std::string folder, const Layout& layout);

  void Write(const BatchPtr& rows);

  // The files written since the last call.
  std::vector<iceberg::DataFile> Finish();

 private:
  void CloseFile();

  const Storage& storage_;
  std::string folder_;
  std::vector<iceberg::Field> fields_;
  int rescued_column_;
  std::optional<ParquetWriter> writer_;
  std::string location_;
  bool with_rescued_ = false;
  std::vector<iceberg::DataFile> finished_;
};

}  // namespace tarn::lake
