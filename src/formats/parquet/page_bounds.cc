#include "formats/parquet/page_bounds.h"

#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/statistics.h>

#include <format>

#include "core/error.h"

namespace tarn {
namespace {

// The rows of one row group, counted from its start.
RowSet PagesWithinBounds(parquet::ParquetFileReader& file, int group, int leaf,
                         const BoundsTest& test) {
  auto metadata = file.metadata()->RowGroup(group);
  auto chunk = metadata->ColumnChunk(leaf);
  RowSet all = AllRows(metadata->num_rows());
  if (!chunk->is_stats_set()) return all;
  auto statistics = chunk->encoded_statistics();
  if (statistics->has_min && statistics->has_max && !test(statistics->min(), statistics->max()))
    return {};
  auto indexes = file.GetPageIndexReader()->RowGroup(group);
  auto bounds = indexes ? indexes->GetColumnIndex(leaf) : nullptr;
  auto offsets = bounds ? indexes->GetOffsetIndex(leaf) : nullptr;
  if (!offsets || offsets->page_locations().size() != bounds->null_pages().size()) return all;
  RowSet rows;
  const std::vector<parquet::PageLocation>& pages = offsets->page_locations();
  for (size_t page = 0; page < pages.size(); ++page) {
    if (bounds->null_pages()[page] ||
        !test(bounds->encoded_min_values()[page], bounds->encoded_max_values()[page]))
      continue;
    rows.addRange(pages[page].first_row_index,
                  page + 1 < pages.size() ? pages[page + 1].first_row_index : metadata->num_rows());
  }
  return rows & all;
}

}  // namespace

RowSet RowsWithinBounds(const Storage& storage, const std::string& location,
                        const std::map<int, BoundsTest>& tests) try {
  auto file = parquet::ParquetFileReader::Open(storage.Open(location));
  std::shared_ptr<parquet::FileMetaData> footer = file->metadata();
  std::map<int, const BoundsTest*> by_leaf;
  for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
    auto test = tests.find(footer->schema()->GetColumnRoot(leaf)->field_id());
    if (test != tests.end()) by_leaf[leaf] = &test->second;
  }
  RowSet rows;
  int64_t first = 0;
  for (int group = 0; group < footer->num_row_groups(); ++group) {
    int64_t count = footer->RowGroup(group)->num_rows();
    RowSet here = AllRows(count);
    for (auto [leaf, test] : by_leaf) {
      if (!here.isEmpty()) here &= PagesWithinBounds(*file, group, leaf, *test);
    }
    rows |= RowSet(roaring::api::roaring_bitmap_add_offset(&here.roaring, first));
    first += count;
  }
  return rows;
} catch (const parquet::ParquetStatusException& failure) {
  ThrowStatus(failure.status(), "read " + location);
} catch (const parquet::ParquetException& failure) {
  throw Error(ErrorKind::kInvalidInput,
              std::format("cannot read {}: {}", location, failure.what()));
}

}  // namespace tarn
