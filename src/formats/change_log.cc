#include "formats/change_log.h"

#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include "core/json.h"

namespace tarn {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(SourceTransaction, first_row, position, id, commit_micros)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(UnchangedCell, row, column)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(ChangeBatch, operations, unchanged, transactions)

namespace {

constexpr const char* kChangesKey = "tarn.changes";

}  // namespace

ChangeLogWriter::ChangeLogWriter(const Storage& storage, std::string location,
                                 const SchemaPtr& schema)
    : location_(std::move(location)),
      output_(storage.Create(location_)),
      writer_(Unwrap(arrow::ipc::MakeFileWriter(output_, schema))) {}

void ChangeLogWriter::Append(const ChangeBatch& batch) {
  auto metadata = arrow::key_value_metadata({kChangesKey}, {Json(batch).dump()});
  Check(writer_->WriteRecordBatch(*batch.rows, metadata), "write " + location_);
}

std::string ChangeLogWriter::Close() {
  Check(writer_->Close(), "write " + location_);
  Check(output_->Close(), "write " + location_);
  return location_;
}

void ReadChangeLog(const Storage& storage, const std::string& location,
                   const std::function<void(const ChangeBatch&)>& consume) {
  std::string action = "read " + location;
  auto reader = Unwrap(arrow::ipc::RecordBatchFileReader::Open(storage.Open(location)), action);
  for (int i = 0; i < reader->num_record_batches(); ++i) {
    auto [rows, metadata] = Unwrap(reader->ReadRecordBatchWithCustomMetadata(i), action);
    auto batch = Json::parse(Unwrap(metadata->Get(kChangesKey), action)).get<ChangeBatch>();
    batch.rows = rows;
    consume(batch);
  }
}

}  // namespace tarn
