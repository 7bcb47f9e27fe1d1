#pragma once

#include "core/thread_pool.h"
#include "formats/records.h"
#include "lake/commit/transaction.h"
#include "lake/erasure/erased_keys.h"
#include "lake/write/data_writer.h"
#include "pipelines/table/mapping.h"

namespace tarn::pipelines {

// Writes rows that replace no others to new data files, while the caller reads the next ones.
// Destroying it removes the files that Finish has not handed over.
class RowAppender {
 public:
  // The layout of `mapping` must not change. The rest of it, and `erased`, may change only between
  // Wait and the next Add.
  RowAppender(const lake::Files& io, const lake::Table& table, const Mapping& mapping,
              const lake::KeyFilter& erased);

  // A failure to write may be thrown by any later call.
  void Add(const Records& records);
  void Wait();
  // Adds the files, and the usage of their rows, to `update`.
  void Finish(lake::TableUpdate& update);

 private:
  void Take(std::span<const RawColumn> columns, int64_t size);
  void WriteSmallBatches();
  void Write(const BatchPtr& rows);

  const Mapping& mapping_;
  const lake::KeyFilter& erased_;
  SchemaPtr schema_;
  // Usage counts distinct keys, so a file's lines count once however often the file changes.
  bool counts_keys_;
  lake::DataWriter writer_;
  state::Activity activity_;
  // Each write has a cost for each column, so small batches are joined first.
  arrow::RecordBatchVector small_batches_;
  int64_t small_bytes_ = 0;
  Task<void> writing_;
};

}  // namespace tarn::pipelines
