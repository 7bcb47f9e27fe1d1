#include "storage/cache.h"

#include <fstream>

#include "core/limits.h"
#include "storage/storage.h"
#include "unit/temporary_folder.h"

namespace tarn {
namespace {

TEST(Cache, StaysWithinItsLimitAcrossShortLivedUsers) {
  TemporaryFolder folder;
  for (int i = 0; i < 400; ++i)
    Cache(folder / "cache", kMegabyte).Put("t/" + std::to_string(i), std::string(10'000, 'x'));
  int64_t bytes = 0;
  for (const StoredFile& file : Storage().List(folder / "cache")) bytes += file.bytes;
  EXPECT_LE(bytes, kMegabyte);
  Cache cache(folder / "cache", kMegabyte);
  EXPECT_EQ(cache.Find("t/0"), nullptr);
  EXPECT_NE(cache.Find("t/399"), nullptr);
}

TEST(Cache, TornEntryIsAMiss) {
  TemporaryFolder folder;
  Cache cache(folder / "cache", kMegabyte);
  cache.Put("entry", "whole");
  EXPECT_EQ(cache.Find("entry")->ToString(), "whole");
  std::fstream(folder / "cache/entry").put('\0');
  EXPECT_EQ(cache.Find("entry"), nullptr);
}

}  // namespace
}  // namespace tarn
