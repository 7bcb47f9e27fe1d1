#pragma once

#include <optional>
#include <string>
#include <vector>

#include "lake/index/key.h"
#include "lake/write/data_writer.h"
#include "pipelines/cdc/copy/seen_hashes.h"

namespace tarn::pipelines {

// The layout for the files of a copy that are merged row by row instead of reused.
lake::Layout BareLayout(lake::Layout layout);

// Writes the rows of one range of a copy to files, with the system columns of a layout.
//
// In a table with no key, a row's `_fivetran_id` counts the equal rows before it, in any range. A
// row that is certainly the first of its kind gets its id here. The others go to files of their
// own, with the bare layout, and get their ids when the merge inserts them.
class RangeWriter {
 public:
  // What the ranges of one copy share. Safe to share between threads.
  struct Target {
    // `start` is the time of the copy's snapshot.
    Target(const lake::Files& files, const lake::Layout& layout, std::string data_folder,
           std::string repeats_folder, int64_t start);

    const lake::Files& files;
    const lake::Layout& layout;
    std::string data_folder;
    std::string repeats_folder;
    lake::RowStamp stamp;
    iceberg::TableMetadata table;  // The metadata of a new table with the layout.
    SchemaPtr change_schema;
    SchemaPtr stored_schema;
    lake::Layout system_layout;            // The layout without the source's columns.
    std::optional<lake::KeySpec> content;  // Set if the rows need ids.
    SeenHashes seen;
  };

  struct Files {
    std::vector<iceberg::DataFile> data;
    std::vector<iceberg::DataFile> repeats;
  };

  explicit RangeWriter(Target& target);

  // `rows` are in the layout's change schema.
  void Write(const BatchPtr& rows);
  Files Finish();

 private:
  void WriteStamped(const BatchPtr& rows, const ArrayPtr& row_ids);
  void WriteRepeats(const BatchPtr& rows);

  Target& target_;
  lake::DataWriter data_;
  std::optional<lake::DataWriter> repeats_;
  std::vector<lake::RowStamp> stamps_;
};

}  // namespace tarn::pipelines
