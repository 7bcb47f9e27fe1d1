#include "storage/file_blocks.h"

#include <fstream>
#include <future>
#include <random>
#include <ranges>
#include <thread>

#include "core/arrow.h"
#include "storage/cached_file.h"
#include "storage/storage.h"
#include "unit/storage/fake_backend.h"
#include "unit/temporary_folder.h"

namespace tarn {
namespace {

class RemoteBlocks : public testing::Test {
 protected:
  RemoteBlocks() {
    for (int i = 0; std::ssize(content_) < (4 * kFetchBytes) - 1000; ++i)
      content_ += std::to_string(i) + std::string(100, ' ');
    file_ = backend_->Add("s3://bucket/file", arrow::Buffer::FromString(content_));
  }

  // Each read has a Storage of its own, as different sessions may.
  std::string Read(int64_t offset, int64_t bytes) const {
    auto input = Storage(backend_, cache_).Open(file_.location, file_.bytes);
    return Unwrap(input->ReadAt(offset, bytes))->ToString();
  }
  std::future<std::string> StartRead(int64_t offset, int64_t bytes) const {
    return std::async(std::launch::async, [=, this] { return Read(offset, bytes); });
  }

  // Reads the ranges as a scan does, and checks them.
  void Scan(const std::vector<ByteRange>& ranges) const {
    auto input = Storage(backend_, cache_).Open(file_.location, file_.bytes);
    arrow::BufferVector read = ReadRanges(*input, ranges, Caching::kIfRoom);
    for (auto [range, bytes] : std::views::zip(ranges, read))
      EXPECT_TRUE(bytes->ToString() == content_.substr(range.offset, range.bytes));
  }
  std::shared_ptr<arrow::io::OutputStream> StartUpload() {
    file_.location = "s3://bucket/new.parquet";
    auto output = Storage(backend_, cache_).Create(file_.location);
    for (auto piece : content_ | std::views::chunk(700'001))
      Check(output->Write(piece.data(), std::ssize(piece)));
    return output;
  }

  TemporaryFolder folder_;
  Cache cache_{folder_ / "cache", 100 * kMegabyte};
  std::shared_ptr<FakeBackend> backend_ = std::make_shared<FakeBackend>();
  std::string content_;
  StoredFile file_;
};

TEST_F(RemoteBlocks, ReaderFetchesOnlyWhatNobodyElseIsFetching) {
  backend_->Hold();
  auto first = StartRead(10, 100);
  EXPECT_TRUE(backend_->AwaitRequests(1));
  auto second = StartRead(20, kCacheBlockBytes);
  EXPECT_TRUE(backend_->AwaitRequests(2));
  backend_->Release();
  EXPECT_EQ(first.get(), content_.substr(10, 100));
  EXPECT_EQ(second.get(), content_.substr(20, kCacheBlockBytes));
  EXPECT_EQ(backend_->requested_bytes(), 2 * kCacheBlockBytes);
}

TEST_F(RemoteBlocks, RacingReadersFetchEachByteOnce) {
  std::vector<std::jthread> readers;
  readers.reserve(8);
  for (int seed = 0; seed < 8; ++seed) {
    readers.emplace_back([this, seed] {
      std::mt19937 random(seed);
      for (int i = 0; i < 10; ++i) {
        auto offset = static_cast<int64_t>(random() % content_.size());
        auto bytes = static_cast<int64_t>(random() % (2 * kFetchBytes));
        EXPECT_TRUE(Read(offset, bytes) == content_.substr(offset, bytes));
      }
    });
  }
  readers.clear();
  EXPECT_TRUE(Read(0, file_.bytes) == content_);
  EXPECT_EQ(backend_->requested_bytes(), file_.bytes);
}

TEST_F(RemoteBlocks, LargeRangeIsFetchedInPartsAtOnce) {
  backend_->Hold();
  auto whole = StartRead(0, file_.bytes);
  EXPECT_TRUE(backend_->AwaitRequests(4));
  backend_->Release();
  EXPECT_TRUE(whole.get() == content_);
  EXPECT_EQ(backend_->requests().size(), 4);
}

TEST_F(RemoteBlocks, SharedFailureReachesEveryReaderAndIsNotRemembered) {
  backend_->Fail([](const FakeBackend::Request& request) { return request.range.offset == 0; });
  backend_->Hold();
  auto first = StartRead(0, 100);
  EXPECT_TRUE(backend_->AwaitRequests(1));
  auto second = StartRead(0, kCacheBlockBytes + 1);
  EXPECT_TRUE(backend_->AwaitRequests(2));
  backend_->Release();
  EXPECT_EQ(KindThrownBy([&] { first.get(); }), ErrorKind::kDenied);
  EXPECT_EQ(KindThrownBy([&] { second.get(); }), ErrorKind::kDenied);
  backend_->Fail(nullptr);
  EXPECT_EQ(Read(0, 100), content_.substr(0, 100));
}

TEST_F(RemoteBlocks, PurgeDiscardsAReplyThatIsOnItsWay) {
  backend_->Hold();
  auto read = StartRead(0, 100);
  EXPECT_TRUE(backend_->AwaitRequests(1));
  Cache other_process(folder_ / "cache", 100 * kMegabyte);
  other_process.RemoveFolder(kBlocksFolder);
  other_process.OpenFolder(BlocksFolderOf(file_.location));  // A later reader creates it again.
  backend_->Release();
  EXPECT_EQ(read.get(), content_.substr(0, 100));
  EXPECT_TRUE(cache_.List(kBlocksFolder).empty());
}

TEST_F(RemoteBlocks, RangesInAdjacentBlocksShareARequest) {
  Scan({{.offset = kCacheBlockBytes + 9, .bytes = 5},
        {.offset = 7, .bytes = 5},
        {.offset = 9, .bytes = 90}});
  EXPECT_EQ(backend_->requests().size(), 1);
  EXPECT_EQ(backend_->requested_bytes(), 2 * kCacheBlockBytes);
}

TEST_F(RemoteBlocks, ScanOfMoreThanTheCacheKeepsAPartAndEvictsNothing) {
  cache_ = Cache(folder_ / "cache", 3 * kFetchBytes);
  cache_.Put("t/index", "in use");
  for (int scan = 0; scan < 3; ++scan) Scan({{.bytes = file_.bytes}});
  EXPECT_EQ(backend_->requested_bytes(), (3 * file_.bytes) - (2 * (2 * kFetchBytes)));
  EXPECT_TRUE(cache_.Has("t/index"));
}

TEST_F(RemoteBlocks, WithNoRoomOnlyTheNeededBytesAreFetched) {
  cache_ = Cache(folder_ / "cache", 0);
  Scan({{.offset = 10, .bytes = 100},
        {.offset = 200, .bytes = 10},
        {.offset = kCacheBlockBytes - 5, .bytes = 10}});
  EXPECT_EQ(backend_->requests().size(), 2);
  EXPECT_EQ(backend_->requested_bytes(), 200 + 10);
  EXPECT_THROW(Scan({{.offset = file_.bytes - 1, .bytes = 2}}), Error);
}

TEST_F(RemoteBlocks, LargeFileThatWasJustWrittenIsReadLocally) {
  Check(StartUpload()->Close());
  Scan({{.bytes = file_.bytes}});
  EXPECT_EQ(backend_->requests().size(), 0);
  cache_.RemoveFolder(kBlocksFolder);
  Scan({{.bytes = file_.bytes}});
  EXPECT_EQ(backend_->requested_bytes(), file_.bytes);
}

TEST_F(RemoteBlocks, WrittenFilesTakeAtMostHalfOfTheCache) {
  cache_ = Cache(folder_ / "cache", 5 * kFetchBytes);
  Check(StartUpload()->Close());
  Scan({{.bytes = file_.bytes}});
  EXPECT_EQ(backend_->requested_bytes(), file_.bytes - (2 * kFetchBytes));
}

TEST_F(RemoteBlocks, AbandonedUploadLeavesNothingInTheCache) {
  content_ += content_;
  StartUpload();
  EXPECT_TRUE(cache_.List(kBlocksFolder).empty());
}

TEST_F(RemoteBlocks, WorksWithACacheThatHoldsNothing) {
  cache_ = Cache(folder_ / "cache", 0);
  EXPECT_TRUE(Read(0, file_.bytes) == content_);
}

TEST_F(RemoteBlocks, WorksWithACacheThatCannotBeWritten) {
  std::ofstream(folder_ / "cache") << "a file in the folder's place";
  EXPECT_TRUE(Read(0, file_.bytes) == content_);
}

}  // namespace
}  // namespace tarn
