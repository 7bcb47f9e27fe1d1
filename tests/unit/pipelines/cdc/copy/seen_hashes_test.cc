#include "pipelines/cdc/copy/seen_hashes.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>

namespace tarn::pipelines {
namespace {

std::vector<uint64_t> RandomHashes(size_t count) {
  std::vector<uint64_t> hashes(count);
  std::ranges::generate(hashes, std::mt19937_64(count));
  return hashes;
}

TEST(SeenHashes, OnlyTheFirstOfEqualHashesIsNew) {
  SeenHashes seen;
  EXPECT_EQ(seen.Add({{7, 9, 7, 0, 0}}), (std::vector{true, true, false, false, false}));
  std::vector<uint64_t> hashes = RandomHashes(20'000);
  EXPECT_EQ(std::ranges::count(seen.Add(hashes), true), 20'000);
  EXPECT_EQ(std::ranges::count(seen.Add(hashes), true), 0);
}

TEST(SeenHashes, BeyondItsMemoryItMissesNoRepeatAndFindsMostNewHashes) {
  SeenHashes seen(/*most_bytes=*/32'768);  // Room for 3,072 exact hashes.
  std::vector<uint64_t> hashes = RandomHashes(20'000);
  int64_t found = std::ranges::count(seen.Add(hashes), true);
  EXPECT_GT(found, 19'500);
  EXPECT_LT(found, 20'000);
  EXPECT_EQ(std::ranges::count(seen.Add(hashes), true), 0);
}

}  // namespace
}  // namespace tarn::pipelines
