// Sorts by key several times as fast as a comparison sort, since keys are mostly spread evenly.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <numeric>
#include <ranges>
#include <span>
#include <vector>

namespace tarn::lake {

// Sorts `items` by their own order, which must begin with `key.high`. It distributes them into
// buckets by that number, and then sorts each bucket. It needs little memory beyond theirs.
template <typename Item>
void SortByKey(std::span<Item> items) {
  constexpr size_t kFewItems = 32;
  constexpr size_t kCopiedItems = 32'768;  // A copy of this many stays in the processor's cache.
  constexpr int kInPlaceBits = 8;
  if (items.size() <= kFewItems) return std::sort(items.begin(), items.end());
  if (std::ranges::is_sorted(items)) return;
  auto range =
      std::ranges::minmax(items | std::views::transform([](const Item& i) { return i.key.high; }));
  if (range.min == range.max) return std::sort(items.begin(), items.end());

  bool in_place = items.size() > kCopiedItems;
  int bits = in_place ? kInPlaceBits : static_cast<int>(std::bit_width(items.size()));
  int shift = std::max(static_cast<int>(std::bit_width(range.max - range.min)) - bits, 0);
  auto bucket_of = [&](const Item& item) { return (item.key.high - range.min) >> shift; };
  std::vector<size_t> starts((size_t{1} << bits) + 1);
  for (const Item& item : items) ++starts[bucket_of(item) + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());

  std::vector<size_t> next = starts;
  if (in_place) {
    for (size_t bucket = 0; bucket + 1 < starts.size(); ++bucket) {
      // Each swap puts one item into its bucket. Those that it displaces are left to the next
      // sweep.
      while (next[bucket] < starts[bucket + 1]) {
        for (size_t at = next[bucket]; at < starts[bucket + 1]; ++at)
          std::swap(items[at], items[next[bucket_of(items[at])]++]);
      }
    }
  } else {
    for (const Item& item : std::vector<Item>(items.begin(), items.end()))
      items[next[bucket_of(item)]++] = item;
  }
  for (size_t bucket = 0; bucket + 1 < starts.size(); ++bucket) {
    if (size_t count = starts[bucket + 1] - starts[bucket]; count > 1)
      SortByKey(items.subspan(starts[bucket], count));
  }
}

}  // namespace tarn::lake
