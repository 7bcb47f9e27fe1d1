#include "formats/parquet/encoding/page_compressor.h"

#include <arrow/util/compression.h>
#include <gtest/gtest.h>

#include <format>
#include <random>

namespace tarn::encoding {
namespace {

constexpr PlainType kStrings{.kind = PlainType::Kind::kSized};
constexpr PlainType kLongs{.kind = PlainType::Kind::kInt64, .width = 8};

std::string Unzstd(const ByteBuffer& frame, int64_t bytes) {
  std::string page(bytes, 0);
  auto codec = Unwrap(arrow::util::Codec::Create(arrow::Compression::ZSTD));
  Unwrap(codec->Decompress(frame.size(), reinterpret_cast<const uint8_t*>(frame.view().data()),
                           bytes, reinterpret_cast<uint8_t*>(page.data())));
  return page;
}

void AppendLong(uint64_t number, ByteBuffer& page) {
  page.Append({reinterpret_cast<const char*>(&number), sizeof number});
}

// Each value is the one before it with a random change, so matches have every length and position.
TEST(PageCompressor, MatchesWithNeighborsDecompressToThePage) {
  for (int seed = 0; seed < 200; ++seed) {
    std::mt19937_64 random(seed);
    const PlainType& type = seed % 2 == 0 ? kStrings : kLongs;
    int64_t levels = random() % 40;
    int64_t bytes = seed % 5 == 0 ? 400'000 : random() % 20'000;  // Several zstd blocks, or one.
    uint64_t rarity = seed % 3 == 0 ? 30'000 : 2;
    uint64_t longest = seed % 7 == 0 ? 40'000 : 1 + (random() % 300);
    ByteBuffer page;
    page.Append(std::string(levels, 'l'));
    std::string text;
    for (uint64_t number = 0; page.size() < bytes;) {
      if (random() % rarity == 0) {
        number ^= random() >> (random() % 64);
        text.replace(random() % (text.size() + 1), random() % longest, random() % longest,
                     static_cast<char>(random() % 3));
      }
      type.width == 0 ? AppendPlain(type, text, page) : AppendLong(number, page);
    }
    ByteBuffer frame;
    CompressByNeighbors(type, page, levels, frame);
    ASSERT_TRUE(Unzstd(frame, page.size()) == page.view()) << "seed " << seed;
  }
}

TEST(PageCompressor, UsesTheBetterMethodAlsoWhenTheValuesChange) {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  PageCompressor compressor(kStrings);
  auto ratio_to_search = [&](auto value) {
    ByteBuffer page;
    while (page.size() < 60'000) AppendPlain(kStrings, value(), page);
    ByteBuffer chosen;
    ByteBuffer searched;
    compressor.Compress(page, 0, chosen);
    CompressBySearch(page.view(), searched);
    EXPECT_TRUE(Unzstd(chosen, page.size()) == page.view());
    return static_cast<double>(chosen.size()) / static_cast<double>(searched.size());
  };
  auto address = [&] { return std::format("user{}@example.com", random() % 1'000'000); };
  auto few_words = [&] { return std::to_string((random() % 50) * 0x9e37'79b9'7f4a'7c15); };
  ratio_to_search(address);
  for (int page = 0; page < 3; ++page) EXPECT_LT(ratio_to_search(address), 0.9);
  ratio_to_search(few_words);
  for (int page = 0; page < 3; ++page) EXPECT_EQ(ratio_to_search(few_words), 1);
}

}  // namespace
}  // namespace tarn::encoding
