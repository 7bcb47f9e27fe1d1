#include "sql/engine/read_ahead.h"

#include <arrow/io/memory.h>

#include <format>
#include <random>
#include <set>

#include "formats/parquet/parquet_writer.h"
#include "storage/file_blocks.h"
#include "unit/storage/fake_backend.h"
#include "unit/temporary_folder.h"

namespace tarn::sql {
namespace {

// Three row groups of four columns, in chunks of about 1 MB.
std::shared_ptr<arrow::Buffer> FileOfRandomColumns() {
  std::mt19937_64 random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<int64_t> values(kRowGroupRows);
  std::ranges::generate(values, [&] { return static_cast<int64_t>(random()); });
  auto column = std::make_shared<arrow::Int64Array>(kRowGroupRows, arrow::Buffer::Wrap(values));
  arrow::FieldVector fields;
  for (const char* name : {"a", "b", "c", "d"})
    fields.push_back(arrow::field(name, arrow::int64()));
  BatchPtr rows = arrow::RecordBatch::Make(arrow::schema(fields), kRowGroupRows,
                                           arrow::ArrayVector(fields.size(), column));
  TemporaryFolder folder;
  ParquetWriter writer(Storage(), folder / "file", *rows);
  for (int group = 0; group < 3; ++group) writer.Write(rows);
  writer.Close();
  return arrow::Buffer::FromString(Storage().Read(folder / "file"));
}

class ReadingAhead : public testing::Test {
 protected:
  void TearDown() override {
    ahead_->Stop();
    backend_->Release();
    WaitForBackground();
  }

  static const std::shared_ptr<arrow::Buffer>& Content() {
    static const std::shared_ptr<arrow::Buffer> kContent = FileOfRandomColumns();
    return kContent;
  }

  void AddFiles(int count, const std::string& table = "t") {
    for (int i = 0; i < count; ++i) {
      StoredFile file = backend_->Add(std::format("s3://b/{}/data/{}", table, i), Content());
      ids_.push_back(ahead_->Add({.storage = storage_, .stored = file}));
    }
  }

  // Reads as the gateway does, and lets the background finish. Returns whether the range was
  // already cached.
  bool Read(size_t file, ByteRange range) {
    StoredFile stored = ahead_->Get(ids_[file]).stored;
    bool was_cached = storage_.IsCached(stored, range);
    ahead_->OnRead(ids_[file], range);
    WaitForBackground();
    Unwrap(storage_.Open(stored.location, stored.bytes)->ReadAt(range.offset, range.bytes));
    return was_cached;
  }
  static ByteRange Footer() { return {.offset = Content()->size() - 100, .bytes = 100}; }
  ByteRange Chunk(size_t group, size_t column) const { return chunks_.row_groups[group][column]; }
  bool IsCached(size_t file, ByteRange range) {
    return storage_.IsCached(ahead_->Get(ids_[file]).stored, range);
  }

  size_t FilesRequested() const {
    std::set<std::string> files;
    for (const FakeBackend::Request& request : backend_->requests()) files.insert(request.location);
    return files.size();
  }

  TemporaryFolder folder_;
  std::shared_ptr<FakeBackend> backend_ = std::make_shared<FakeBackend>();
  Storage storage_{backend_, Cache(folder_ / "cache", 10'000 * kMegabyte)};
  ColumnChunks chunks_ = ReadColumnChunks(std::make_shared<arrow::io::BufferReader>(Content()));
  std::shared_ptr<ReadAhead> ahead_ = std::make_shared<ReadAhead>();
  std::vector<ReadAhead::FileId> ids_;
};

TEST_F(ReadingAhead, FetchesAWindowOfFootersAtOnce) {
  AddFiles(1000);
  EXPECT_EQ(FilesRequested(), 0);
  backend_->Hold();
  ahead_->OnRead(ids_[0], Footer());
  EXPECT_TRUE(backend_->AwaitRequests(1 + ReadAhead::kFooterStep));
  backend_->Release();
  WaitForBackground();
  EXPECT_EQ(FilesRequested(), 1 + ReadAhead::kFooterStep);
  for (size_t file = 1; file < 20; ++file) EXPECT_TRUE(Read(file, Footer()));
  EXPECT_EQ(FilesRequested(), 20 + ReadAhead::kMostFootersAhead);
}

TEST_F(ReadingAhead, FetchesTheFirstFooterOfEachTableOfAJoin) {
  AddFiles(20, "t");
  AddFiles(20, "u");
  Read(0, Footer());
  EXPECT_TRUE(IsCached(20, Footer()));
  EXPECT_FALSE(IsCached(21, Footer()));
}

TEST_F(ReadingAhead, ScanFindsItsColumnsCachedAndFetchesNoOthers) {
  AddFiles(6);
  int misses = 0;
  for (size_t file = 0; file < ids_.size(); ++file) {
    Read(file, Footer());
    for (size_t group = 0; group < 3; ++group) {
      for (size_t column : {0, 2}) misses += Read(file, Chunk(group, column)) ? 0 : 1;
      EXPECT_FALSE(IsCached(file, Chunk(group, 1)));
      EXPECT_FALSE(IsCached(file, Chunk(group, 3)));
    }
  }
  // Each column is read twice before it is read ahead. The first may use up the first allowance.
  EXPECT_LE(misses, 5);
}

TEST_F(ReadingAhead, LookUpInOneRowGroupFetchesNoOther) {
  AddFiles(3);
  Read(0, Footer());
  for (size_t column = 0; column < 4; ++column) Read(0, Chunk(0, column));
  for (size_t column = 0; column < 4; ++column) EXPECT_FALSE(IsCached(0, Chunk(1, column)));
  EXPECT_FALSE(IsCached(1, Chunk(0, 0)));
}

TEST_F(ReadingAhead, WastesNoMoreThanItsAllowanceOnAScanThatSkipsRowGroups) {
  AddFiles(8);
  int64_t read = 0;
  for (size_t file = 0; file < ids_.size(); ++file) {
    for (size_t column = 0; column < 4; ++column) {
      if (file % 4 != 0) continue;
      Read(file, Chunk(0, column));
      read += Chunk(0, column).bytes;
    }
    Read(file, Footer());
  }
  int64_t wasted = 0;
  for (size_t file = 0; file < ids_.size(); ++file) {
    for (size_t group = file % 4 == 0 ? 1 : 0; group < 3; ++group) {
      for (ByteRange chunk : chunks_.row_groups[group])
        wasted += IsCached(file, chunk) ? chunk.bytes : 0;
    }
  }
  EXPECT_GT(wasted, 0);
  EXPECT_LE(wasted, ReadAhead::kFirstGuessBytes + read);
}

TEST_F(ReadingAhead, StartsNoRequestAfterTheStatementEnds) {
  AddFiles(1000);
  backend_->Hold();
  for (size_t file = 0; file < 10; ++file) ahead_->OnRead(ids_[file], Footer());
  EXPECT_TRUE(backend_->AwaitRequests(kBackgroundThreads));
  ahead_->Stop();
  backend_->Release();
  WaitForBackground();
  EXPECT_EQ(FilesRequested(), kBackgroundThreads);
}

TEST_F(ReadingAhead, FailureAheadFailsOnlyAReadOfThatFile) {
  AddFiles(3);
  backend_->Fail(
      [](const FakeBackend::Request& request) { return request.location.ends_with('1'); });
  for (size_t group = 0; group < 3; ++group) Read(0, Chunk(group, 0));
  EXPECT_TRUE(IsCached(2, Chunk(0, 0)));
  EXPECT_EQ(KindThrownBy([&] { Read(1, Footer()); }), ErrorKind::kDenied);
}

TEST_F(ReadingAhead, DoesNothingWhileEveryReadIsCached) {
  AddFiles(3);
  storage_.Preload(ahead_->Get(ids_[0]).stored, {.bytes = Content()->size()});
  for (size_t group = 0; group < 3; ++group) EXPECT_TRUE(Read(0, Chunk(group, 0)));
  EXPECT_EQ(FilesRequested(), 1);
}

TEST_F(ReadingAhead, DoesNothingWithATinyCache) {
  storage_ = Storage(backend_, Cache(folder_ / "cache", 3 * kMegabyte));
  AddFiles(3);
  for (size_t group = 0; group < 3; ++group) EXPECT_FALSE(Read(0, Chunk(group, 0)));
  EXPECT_EQ(FilesRequested(), 1);
}

}  // namespace
}  // namespace tarn::sql
