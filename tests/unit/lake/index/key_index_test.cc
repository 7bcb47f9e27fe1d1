#include "lake/index/key_index.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include "core/error.h"
#include "core/limits.h"
#include "lake/write/data_writer.h"
#include "unit/temporary_folder.h"

namespace tarn::lake {
namespace {

using Ids = std::vector<std::optional<int64_t>>;

class KeyIndexTest : public testing::Test {
 protected:
  KeyIndexTest() { table_.SetSchema({field_}); }

  BatchPtr BatchOf(const Ids& ids) const {
    arrow::Int64Builder column;
    for (const auto& id : ids) Check(column.AppendOrNull(id));
    return arrow::RecordBatch::Make(spec_.Inputs(), std::ssize(ids), {Unwrap(column.Finish())});
  }

  // Builds the index, and returns it as a later process would find it in the cache.
  KeyIndex IndexOf(const Ids& ids) {
    DataWriter writer(io_, table_, {field_});
    writer.Write(BatchOf(ids));
    iceberg::DataFile file = writer.Finish().at(0);
    KeyIndex::Open(io_, "t", file, spec_);
    return KeyIndex::Open(io_, "t", file, spec_);
  }

  TemporaryFolder folder_;
  Files io_{.cache = Cache(folder_ / "cache", 100 * kMegabyte)};
  iceberg::TableMetadata table_{.location = folder_ / "t"};
  iceberg::Field field_{.id = 1, .name = "id", .type = {.id = iceberg::TypeId::kLong}};
  KeySpec spec_ = KeySpec::Values({field_});
};

// Stretches that count up, which may touch, overlap, and wrap round at the end of the range.
Ids SomeIds() {
  Ids ids;
  auto small = [](int least, int end) {
    return *rc::gen::resize(100, rc::gen::inRange(least, end));
  };
  for (int stretches = small(1, 6); stretches > 0; --stretches) {
    uint64_t id = *rc::gen::element<uint64_t>(0, uint64_t{1} << 63) + small(-30, 30);
    for (int length = small(1, 12); length > 0; --length) ids.emplace_back(id++);
    if (small(0, 8) == 0) ids.emplace_back();
  }
  return ids;
}

TEST_F(KeyIndexTest, FindsEveryRowOfEachKeyAndNoOther) {
  EXPECT_TRUE(rc::check([&] {
    Ids ids = SomeIds();
    std::vector<Key> stored = EncodeKeys(spec_, *BatchOf(ids));
    auto wanted = EncodeKeys(spec_, *BatchOf(SomeIds())) | std::ranges::to<std::set>();
    if (*rc::gen::arbitrary<bool>()) wanted.insert(stored.begin(), stored.end());
    auto keys = wanted | std::ranges::to<std::vector>();

    std::multiset<std::pair<size_t, uint32_t>> expected;
    for (auto [row, key] : std::views::enumerate(stored)) {
      if (auto at = std::ranges::find(keys, key); at != keys.end())
        expected.emplace(at - keys.begin(), row);
    }
    std::multiset<std::pair<size_t, uint32_t>> found;
    IndexOf(ids).Find(keys, [&](size_t key, uint32_t row) { found.emplace(key, row); });
    RC_ASSERT(found == expected);
  }));
}

TEST_F(KeyIndexTest, SerialKeysTakeAnEntryForEachGap) {
  Ids ids;
  for (int64_t id = 1; id < 100'000; ++id) {
    if (id % 10'000 != 0) ids.emplace_back(id);
  }
  IndexOf(ids);
  EXPECT_EQ(io_.cache.List("t").at(0).bytes, 40 + (10 * 16) + 4);
}

TEST_F(KeyIndexTest, TruncationInUseIsARetryableErrorAndTheIndexIsBuiltAgain) {
  for (int64_t step : {1, 2}) {  // With runs of keys, and without.
    io_.cache.RemoveFolder("t");
    Ids ids;
    for (int64_t i = 0; i < 10'000; ++i) ids.emplace_back((i * step) + (i / 10));
    std::vector<Key> keys = EncodeKeys(spec_, *BatchOf(ids));
    DataWriter writer(io_, table_, {field_});
    writer.Write(BatchOf(ids));
    iceberg::DataFile file = writer.Finish().at(0);
    auto open = [&] { return KeyIndex::Open(io_, "t", file, spec_); };
    open();
    KeyIndex mapped = open();
    size_t count = 0;
    auto truncate = [&](size_t, uint32_t) {
      ++count;
      std::filesystem::resize_file(folder_ / ("cache/" + io_.cache.List("t").at(0).location), 0);
    };
    try {
      mapped.Find(keys, truncate);
      ADD_FAILURE() << "the truncation is not noticed";
    } catch (const Error& error) {
      EXPECT_TRUE(error.retryable());
    }
    EXPECT_EQ(std::exchange(count, 0), 1U);
    std::vector<KeyedRow> ids_to_raise(1);
    EXPECT_THROW(mapped.RaiseLows(ids_to_raise), Error);
    open().Find(keys, [&](size_t key, uint32_t row) { count += key == row ? 1 : 0; });
    EXPECT_EQ(count, ids.size());
  }
}

}  // namespace
}  // namespace tarn::lake
