#include "pipelines/cdc/copy/range_writer.h"

namespace tarn::pipelines {

lake::Layout BareLayout(lake::Layout layout) {
  layout.mode = lake::Mode::kLive;
  layout.system.clear();
  layout.properties = {};
  return layout;
}

RangeWriter::Target::Target(const lake::Files& files, const lake::Layout& layout,
                            std::string data_folder, std::string repeats_folder, int64_t start)
    : files(files),
      layout(layout),
      data_folder(std::move(data_folder)),
      repeats_folder(std::move(repeats_folder)),
      stamp{.start = lake::HistoryTime(start)},
      change_schema(layout.ChangeSchema()),
      stored_schema(layout.StoredSchema()),
      system_layout{.mode = layout.mode, .system = layout.system, .rescued = layout.rescued} {
  lake::Describe(layout, /*with_rescued=*/false, table);
  if (std::ranges::contains(layout.system, lake::kRowIdColumn, &iceberg::Field::name))
    content = lake::KeySpec::Content(layout);
}

RangeWriter::RangeWriter(Target& target)
    : target_(target),
      data_(target.files, target.table, target.layout.StoredFields(),
            {.folder = target.data_folder}) {}

void RangeWriter::Write(const BatchPtr& rows) {
  if (!target_.content) return WriteStamped(rows, nullptr);
  BatchPtr named =
      arrow::RecordBatch::Make(target_.change_schema, rows->num_rows(), rows->columns());
  auto hashes = lake::EncodeKeys(*target_.content, *named) |
                std::views::transform(&lake::Key::high) | std::ranges::to<std::vector>();
  std::vector<bool> is_first = target_.seen.Add(hashes);
  std::vector<int32_t> firsts;
  std::vector<int32_t> repeats;
  arrow::StringBuilder ids;
  for (int32_t row = 0; row < rows->num_rows(); ++row) {
    (is_first[row] ? firsts : repeats).push_back(row);
    if (is_first[row]) Check(ids.Append(lake::FormatRowId({.high = hashes[row]})));
  }
  if (!firsts.empty()) WriteStamped(Take(named, firsts), Unwrap(ids.Finish()));
  if (!repeats.empty()) WriteRepeats(Take(named, repeats));
}

RangeWriter::Files RangeWriter::Finish() {
  Files files{.data = data_.Finish()};
  if (repeats_) files.repeats = repeats_->Finish();
  return files;
}

// Stamps only the last column, `_tarn_rescued`, because Stamp makes the schema of its result anew,
// which for a wide table costs as much as a batch's values.
void RangeWriter::WriteStamped(const BatchPtr& rows, const ArrayPtr& row_ids) {
  stamps_.resize(rows->num_rows(), target_.stamp);
  BatchPtr last = Unwrap(rows->SelectColumns({rows->num_columns() - 1}));
  BatchPtr stamped = lake::Stamp(target_.system_layout, last, stamps_, row_ids);
  arrow::ArrayVector columns = rows->columns();
  columns.insert(columns.end(), stamped->columns().begin() + 1, stamped->columns().end());
  data_.Write(
      arrow::RecordBatch::Make(target_.stored_schema, rows->num_rows(), std::move(columns)));
}

void RangeWriter::WriteRepeats(const BatchPtr& rows) {
  if (!repeats_) {
    lake::Layout bare = BareLayout(target_.layout);
    iceberg::TableMetadata table;
    lake::Describe(bare, /*with_rescued=*/false, table);
    repeats_.emplace(target_.files, table, bare.StoredFields(),
                     lake::DataWriter::Options{.folder = target_.repeats_folder});
  }
  repeats_->Write(rows);
}

}  // namespace tarn::pipelines
