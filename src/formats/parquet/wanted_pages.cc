#include "formats/parquet/wanted_pages.h"

#include <parquet/metadata.h>

#include <algorithm>

#include "formats/parquet/column_chunks.h"
#include "storage/cached_file.h"

namespace tarn {
namespace {

// This many rows that are spread over a row group lie on nearly all of its pages.
constexpr int64_t kRowsOnAllPages = 1024;

}  // namespace

PageFetcher::PageFetcher(const ParquetFile& file, int group, std::span<const int32_t> rows)
    : file_(file), rows_(rows), group_(file.footer->RowGroup(group)) {
  bool is_spread = rows.back() - rows.front() >= group_->num_rows() / 8 * 7;
  if (is_spread && std::ssize(rows) >= std::min(kRowsOnAllPages, group_->num_rows())) return;
  indexes_ = parquet::PageIndexReader::Make(file.input.get(), file.footer, properties_);
  index_ = indexes_->RowGroup(group);
}

std::vector<std::vector<PageRun>> PageFetcher::Fetch(std::span<const int> leaves) const {
  std::vector<std::vector<PageRun>> runs;
  std::vector<ByteRange> ranges;
  for (int leaf : leaves) {
    runs.emplace_back();
    for (const Place& place : PlacesOf(leaf)) {
      ranges.push_back(place.range);
      runs.back().push_back({.first_row = place.first_row});
    }
  }
  arrow::BufferVector buffers = ReadRanges(*file_.input, ranges, file_.caching);
  for (size_t next = 0; PageRun& run : runs | std::views::join)
    run.bytes = std::move(buffers[next++]);
  return runs;
}

std::vector<PageFetcher::Place> PageFetcher::PlacesOf(int leaf) const {
  auto chunk = group_->ColumnChunk(leaf);
  ByteRange whole{.offset = ChunkOffset(*chunk), .bytes = chunk->total_compressed_size()};
  std::shared_ptr<parquet::OffsetIndex> offsets = index_ ? index_->GetOffsetIndex(leaf) : nullptr;
  if (!offsets || offsets->page_locations().size() < 2) return {{.range = whole}};
  const std::vector<parquet::PageLocation>& pages = offsets->page_locations();

  // Whatever comes before the first data page is the dictionary.
  std::vector<Place> places = {{.range = ByteRange::Between(whole.offset, pages[0].offset)}};
  bool follows_last = true;
  for (auto [index, page] : std::views::enumerate(pages)) {
    int64_t end =
        index + 1 < std::ssize(pages) ? pages[index + 1].first_row_index : group_->num_rows();
    auto row = std::ranges::lower_bound(rows_, page.first_row_index);
    if (row == rows_.end() || *row >= end) {
      follows_last = false;
      continue;
    }
    if (!std::exchange(follows_last, true))
      places.push_back({.range = {.offset = page.offset}, .first_row = page.first_row_index});
    ByteRange& range = places.back().range;
    range = ByteRange::Between(range.offset, page.offset + page.compressed_page_size);
  }
  auto is_in_chunk = [&](const Place& place) {
    return place.range.offset >= whole.offset && place.range.bytes >= 0 &&
           place.range.end() <= whole.end();
  };
  if (!std::ranges::all_of(places, is_in_chunk)) return {{.range = whole}};
  std::erase_if(places, [](const Place& place) { return place.range.bytes == 0; });
  return places;
}

}  // namespace tarn
