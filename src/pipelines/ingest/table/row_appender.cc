#include "pipelines/ingest/table/row_appender.h"

#include "core/row_bytes.h"
#include "lake/index/key_index.h"
#include "pipelines/ingest/table/record_rows.h"

namespace tarn::pipelines {
namespace {

constexpr int64_t kSmallBatchRows = 256;
// Small batches are written once they take this much memory.
constexpr int64_t kJoinedBatchBytes = kMegabyte;
// About what an array and its buffers take beyond their values.
constexpr int64_t kArrayOverheadBytes = 512;

}  // namespace

RowAppender::RowAppender(const lake::Files& io, const lake::Table& table, const Mapping& mapping,
                         const lake::KeyFilter& erased)
    : mapping_(mapping),
      erased_(erased),
      schema_(mapping.layout.ChangeSchema()),
      counts_keys_(!mapping.layout.key.empty() && !table.entry.by_sql),
      writer_(io, table.metadata, mapping.layout.StoredFields()) {}

void RowAppender::Add(const Records& records) {
  Wait();
  if (!IsWorthThreads(records.size(), mapping_.columns.size()))
    return Take(records.columns, records.size());
  // The writer waits for the store, and must not queue behind the chunks that are being parsed.
  writing_ = Async(Bound::kIo, [this, columns = records.columns, size = records.size()] {
    Take(columns, size);
  });
}

void RowAppender::Wait() {
  if (writing_.valid()) writing_.Get();
}

void RowAppender::Finish(lake::TableUpdate& update) {
  Wait();
  WriteSmallBatches();
  update.Add(writer_.Finish());
  update.activity().Merge(std::exchange(activity_, {}));
}

void RowAppender::Take(std::span<const RawColumn> columns, int64_t size) {
  ForEachSlice(size, mapping_.columns.size(), [&](int64_t begin, int64_t count) {
    BatchPtr rows = erased_.Apply(ToRows(mapping_, schema_, columns, begin, count));
    if (count > kSmallBatchRows) {
      WriteSmallBatches();
      return Write(rows);
    }
    int64_t bytes = ByteSize(*rows) + (rows->num_columns() * kArrayOverheadBytes);
    if (small_bytes_ + bytes > kJoinedBatchBytes) WriteSmallBatches();
    if (bytes > kJoinedBatchBytes) return Write(rows);
    small_batches_.push_back(std::move(rows));
    small_bytes_ += bytes;
  });
}

void RowAppender::WriteSmallBatches() {
  if (small_batches_.empty()) return;
  small_bytes_ = 0;
  Write(JoinBatches(std::exchange(small_batches_, {})));
}

void RowAppender::Write(const BatchPtr& rows) {
  const lake::Layout& layout = mapping_.layout;
  if (counts_keys_) {
    for (const lake::Key& key : EncodeKeys(lake::KeySpec::Identity(layout), *rows))
      activity_.keys.Add(HashOf(key));
  } else {
    activity_.appended += rows->num_rows();
  }
  writer_.Write(lake::Stamp(layout, rows, std::vector<lake::RowStamp>(rows->num_rows()), nullptr));
}

}  // namespace tarn::pipelines
