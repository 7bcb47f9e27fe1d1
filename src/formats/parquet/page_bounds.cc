#include "formats/parquet/page_bounds.h"

#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/page_index.h>
#include <parquet/statistics.h>

#include <algorithm>

namespace tarn {
namespace {

// The rows of one row group, counted from its start.
RowSet PagesWithinBounds(const ParquetFile& file, int group, int leaf, const BoundsTest& test) {
  auto metadata = file.footer->RowGroup(group);
  auto chunk = metadata->ColumnChunk(leaf);
  RowSet all = AllRows(metadata->num_rows());
  if (!chunk->is_stats_set()) return all;
  auto statistics = chunk->encoded_statistics();
  if (statistics->has_min && statistics->has_max && !test(statistics->min(), statistics->max()))
    return {};
  parquet::ReaderProperties properties;  // The reader keeps a reference to it.
  auto all_indexes = parquet::PageIndexReader::Make(file.input.get(), file.footer, properties);
  auto indexes = all_indexes->RowGroup(group);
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

RowSet RowsWithinBounds(const ParquetFile& file, const std::map<int, BoundsTest>& tests) {
  RowSet rows;
  file.Reading([&] {
    for (int index = 0; const RowGroupExtent& group : file.RowGroups()) {
      RowSet here = AllRows(group.rows);
      for (const auto& [id, test] : tests) {
        std::optional<int> leaf = file.LeafOf(id);
        if (leaf && !here.isEmpty()) here &= PagesWithinBounds(file, index, *leaf, test);
      }
      rows |= RowSet(roaring::api::roaring_bitmap_add_offset(&here.roaring, group.first));
      ++index;
    }
  });
  return rows;
}

std::optional<std::pair<std::string, std::string>> BytesBounds(const ParquetFile& file,
                                                               int field_id) {
  std::optional<int> leaf = file.LeafOf(field_id);
  if (!leaf) return std::nullopt;
  std::optional<std::pair<std::string, std::string>> bounds;
  for (int group = 0; group < file.footer->num_row_groups(); ++group) {
    auto chunk = file.footer->RowGroup(group)->ColumnChunk(*leaf);
    auto statistics = chunk->is_stats_set() ? chunk->encoded_statistics() : nullptr;
    if (!statistics || !statistics->has_min || !statistics->has_max) return std::nullopt;
    if (!bounds) bounds = {statistics->min(), statistics->max()};
    bounds->first = std::min(bounds->first, statistics->min());
    bounds->second = std::max(bounds->second, statistics->max());
  }
  return bounds;
}

}  // namespace tarn
