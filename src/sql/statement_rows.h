#pragma once

#include <functional>

#include "core/arrow.h"

namespace tarn::sql {

// Reads the rows of a statement, until the session clears `next`.
class Rows final : public arrow::RecordBatchReader {
 public:
  Rows(SchemaPtr schema, std::function<BatchPtr()> next_batch, std::function<void()> on_abandon)
      : next(std::move(next_batch)), schema_(std::move(schema)), abandon_(std::move(on_abandon)) {}
  ~Rows() override {
    if (next) abandon_();
  }

  SchemaPtr schema() const override { return schema_; }
  arrow::Status ReadNext(BatchPtr* batch) override {
    // Call a copy, since the last call ends the statement and so clears `next`.
    *batch = next ? std::function(next)() : nullptr;
    if (*batch)
      *batch = arrow::RecordBatch::Make(schema_, (*batch)->num_rows(), (*batch)->column_data());
    return arrow::Status::OK();
  }

  std::function<BatchPtr()> next;

 private:
  SchemaPtr schema_;
  std::function<void()> abandon_;
};

}  // namespace tarn::sql
