#include "formats/parquet/wanted_pages.h"

#include <arrow/io/memory.h>

#include <algorithm>

#include "core/arrow.h"
#include "core/limits.h"

namespace tarn {
namespace {

// Each run of adjacent pages is a read of its own.
constexpr size_t kMostPageRuns = 4;

}  // namespace

WantedPages PageFinder::Open(int group, int leaf, std::span<const int32_t> rows) {
  // More rows than a page holds lie on most pages, or are a range that the caller reads as a whole.
  if (rows.empty() || std::ssize(rows) > kPageRows) return {};
  if (std::exchange(indexed_group_, group) != group)
    index_ = file_.GetPageIndexReader()->RowGroup(group);
  std::shared_ptr<parquet::OffsetIndex> offsets = index_ ? index_->GetOffsetIndex(leaf) : nullptr;
  if (!offsets || offsets->page_locations().size() < 2) return {};
  const std::vector<parquet::PageLocation>& pages = offsets->page_locations();
  auto metadata = file_.metadata()->RowGroup(group);
  auto chunk = metadata->ColumnChunk(leaf);

  // Whatever comes before the first data page is the dictionary.
  int64_t start = chunk->has_dictionary_page() && chunk->dictionary_page_offset() > 0
                      ? chunk->dictionary_page_offset()
                      : chunk->data_page_offset();
  std::vector<arrow::io::ReadRange> ranges = {{.offset = start, .length = pages[0].offset - start}};
  WantedPages wanted;
  int64_t values = 0;
  for (auto [index, page] : std::views::enumerate(pages)) {
    int64_t end =
        index + 1 < std::ssize(pages) ? pages[index + 1].first_row_index : metadata->num_rows();
    auto row = std::ranges::lower_bound(rows, page.first_row_index);
    if (row == rows.end() || *row >= end) continue;
    if (ranges.back().offset + ranges.back().length != page.offset)
      ranges.push_back({.offset = page.offset});
    ranges.back().length += page.compressed_page_size;
    wanted.first_rows.push_back(page.first_row_index);
    values += end - page.first_row_index;
  }
  auto is_in_chunk = [&](const arrow::io::ReadRange& range) {
    return range.offset >= start && range.length >= 0 &&
           range.offset + range.length <= start + chunk->total_compressed_size();
  };
  if (ranges.size() > 1 + kMostPageRuns || !std::ranges::all_of(ranges, is_in_chunk)) return {};

  arrow::BufferVector parts;
  for (const arrow::io::ReadRange& range : ranges) {
    if (range.length > 0)
      parts.push_back(Unwrap(input_->ReadAt(range.offset, range.length), "read a page"));
  }
  auto bytes = parts.size() == 1 ? parts[0] : Unwrap(arrow::ConcatenateBuffers(parts));
  wanted.reader = parquet::PageReader::Open(
      std::make_shared<arrow::io::BufferReader>(bytes), values, chunk->compression(),
      parquet::ReaderProperties(), *metadata->schema()->Column(leaf));
  return wanted;
}

}  // namespace tarn
