#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

namespace tarn::pipelines {

// Tells, in bounded memory, which of a stream of random 64-bit hashes are certainly new. It is an
// exact set until that would outgrow its share of memory, and from then on a Bloom filter, which
// takes some new hashes for repeats. Safe to share between threads.
class SeenHashes {
 public:
  // `most_bytes` limits this object. All such objects together are limited too.
  explicit SeenHashes(size_t most_bytes = kMostBytes) : most_bytes_(most_bytes) {}
  ~SeenHashes();

  // Adds the hashes in order. Returns for each whether it was certainly not added before.
  std::vector<bool> Add(std::span<const uint64_t> hashes);

 private:
  static constexpr size_t kMostBytes = size_t{64} << 20;

  size_t WordOf(uint64_t hash) const { return hash & (words_.size() - 1); }
  bool Insert(uint64_t hash);
  void Rebuild();

  size_t most_bytes_;
  std::mutex mutex_;  // Guards the members below.
  // A hash table with linear probing, where 0 is a free word, or else the bits of the filter.
  std::vector<uint64_t> words_;
  size_t count_ = 0;  // The hashes in the table.
  bool is_filter_ = false;
};

}  // namespace tarn::pipelines
