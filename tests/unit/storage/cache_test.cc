#include "storage/cache.h"

#include <algorithm>
#include <fstream>

#include "core/error.h"
#include "core/limits.h"
#include "storage/mapped_file.h"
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

TEST(Cache, EntryEndsInTheStandardCrc32c) {
  TemporaryFolder folder;
  Cache(folder / "cache", kMegabyte).Put("entry", "123456789");
  EXPECT_EQ(Storage().Read(folder / "cache/entry"), "123456789\x83\x92\x06\xe3");
}

TEST(Cache, TornEntryIsAMiss) {
  TemporaryFolder folder;
  Cache cache(folder / "cache", kMegabyte);
  cache.Put("entry", "whole");
  EXPECT_EQ(cache.Find("entry")->ToString(), "whole");
  std::fstream(folder / "cache/entry").put('\0');
  EXPECT_EQ(cache.Find("entry"), nullptr);
}

TEST(Cache, TruncatedLargeEntryIsAMiss) {
  TemporaryFolder folder;
  Cache cache(folder / "cache", 100 * kMegabyte);
  cache.Put("entry", std::string(3 * kMegabyte, '\0'));
  ASSERT_NE(cache.Find("entry"), nullptr);
  ASSERT_NE(cache.FindHot("entry"), nullptr);
  for (int64_t size : {3 * kMegabyte, 2 * kMegabyte, int64_t{2}, int64_t{0}}) {
    std::filesystem::resize_file(folder / "cache/entry", size);
    EXPECT_EQ(cache.Find("entry"), nullptr);
    EXPECT_EQ(cache.FindHot("entry"), nullptr);
  }
}

TEST(Cache, EntryThatWasFoundOutlastsItsFile) {
  TemporaryFolder folder;
  Cache cache(folder / "cache", kMegabyte);
  std::string bytes(100'000, 'x');
  cache.Put("entry", bytes);
  auto found = cache.Find("entry");
  std::filesystem::resize_file(folder / "cache/entry", 0);
  EXPECT_EQ(found->ToString(), bytes);
}

// The first size is within the last memory page, where the kernel raises no signal.
TEST(Cache, TruncationOfAMappedEntryIsDetectedByItsReader) {
  for (int64_t size : {99'990, 5000, 0}) {
    TemporaryFolder folder;
    Cache cache(folder / "cache", kMegabyte);
    cache.Put("entry", std::string(100'000, 'x'));
    auto found = cache.FindHot("entry");
    MappedRead read(*found);
    EXPECT_TRUE(read.intact());
    std::filesystem::resize_file(folder / "cache/entry", size);
    EXPECT_LE(std::ranges::count(std::string_view(*found), 'x'), size);
    EXPECT_THROW(read.RequireIntact(), Error);
    cache.Put("entry", "again");
    EXPECT_EQ(cache.FindHot("entry")->ToString(), "again");
  }
}

}  // namespace
}  // namespace tarn
