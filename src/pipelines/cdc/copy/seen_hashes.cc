#include "pipelines/cdc/copy/seen_hashes.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "core/limits.h"

namespace tarn::pipelines {
namespace {

constexpr size_t kFirstSeenWords = 1024;
constexpr size_t kSeenWordsOfProcess = 128 * kMegabyte / sizeof(uint64_t);
constexpr size_t kPrefetchedHashes = 16;
constexpr int kFilterBitsPerHash = 4;

std::atomic<size_t> seen_words_in_use = 0;

}  // namespace

SeenHashes::~SeenHashes() { seen_words_in_use -= words_.size(); }

std::vector<bool> SeenHashes::Add(std::span<const uint64_t> hashes) {
  std::vector<bool> is_new(hashes.size());
  std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < hashes.size(); ++i) {
    if (!is_filter_ && count_ * 4 >= words_.size() * 3) Rebuild();
    if (i + kPrefetchedHashes < hashes.size())
      __builtin_prefetch(&words_[WordOf(hashes[i + kPrefetchedHashes])]);
    is_new[i] = Insert(hashes[i]);
  }
  return is_new;
}

// The hash 0 looks like a free word, so it never counts as new.
bool SeenHashes::Insert(uint64_t hash) {
  if (hash == 0) return false;
  size_t at = WordOf(hash);
  if (is_filter_) {
    uint64_t bits = 0;
    for (int i = 1; i <= kFilterBitsPerHash; ++i)
      bits |= uint64_t{1} << ((hash >> (64 - (6 * i))) % 64);
    return (std::exchange(words_[at], words_[at] | bits) & bits) != bits;
  }
  for (; words_[at] != 0; at = WordOf(at + 1)) {
    if (words_[at] == hash) return false;
  }
  words_[at] = hash;
  ++count_;
  return true;
}

// Doubles the table or, if there is no memory for that, turns it into a filter of the same size.
void SeenHashes::Rebuild() {
  size_t size = std::max(2 * words_.size(), kFirstSeenWords);
  size_t added = size - words_.size();
  bool is_filter = !words_.empty() && (size * sizeof(uint64_t) > most_bytes_ ||
                                       seen_words_in_use + added > kSeenWordsOfProcess);
  std::vector<uint64_t> former =
      std::exchange(words_, std::vector<uint64_t>(is_filter ? words_.size() : size));
  if (!is_filter) seen_words_in_use += added;
  is_filter_ = is_filter;
  count_ = 0;
  for (uint64_t hash : former) Insert(hash);
}

}  // namespace tarn::pipelines
