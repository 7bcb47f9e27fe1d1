#include "formats/parquet/encoding/page_levels.h"

#include <arrow/util/bitmap_ops.h>
#include <parquet/schema.h>

#include <bit>
#include <format>

#include "core/error.h"
#include "core/limits.h"
#include "formats/parquet/encoding/bit_packing.h"

namespace tarn::encoding {
namespace {

[[noreturn]] void ThrowNullInRequired(const arrow::Field& field) {
  throw Error(ErrorKind::kInvalidInput,
              std::format("cannot write a NULL to \"{}\", which is required", field.name()));
}

void AddLeaves(LeafPath& path, std::vector<LeafPath>& leaves) {
  TypePtr type = path.fields.back()->type();
  if (type->num_fields() == 0) leaves.push_back(path);
  for (int child = 0; child < type->num_fields(); ++child) {
    path.fields.push_back(type->field(child));
    path.children.push_back(child);
    AddLeaves(path, leaves);
    path.fields.pop_back();
    path.children.pop_back();
  }
}

// Appends the size of the encoded levels and then the levels. If `levels` is empty, all `count` of
// them are `most`.
void AppendLevels(std::vector<uint8_t>& levels, int64_t count, uint8_t most, ByteBuffer& out) {
  if (most == 0) return;
  int64_t start = out.size();
  out.ExtendTo(out.Reserve(kSizeBytes) + kSizeBytes);
  if (levels.empty()) {
    AppendRepeated(most, count, std::bit_width(most), out);
  } else {
    AppendHybrid<uint8_t>(levels, std::bit_width(most), out);
  }
  int64_t written = out.size() - start;
  auto size = static_cast<uint32_t>(written - kSizeBytes);
  std::memcpy(out.Reserve(0) - written, &size, kSizeBytes);
  levels.clear();
  if (levels.capacity() > kMegabyte) levels.shrink_to_fit();
}

}  // namespace

// Visits the values of a nested column, depth first.
class PageLevels::Walk {
 public:
  Walk(PageLevels& levels, const arrow::Array& column, const ValueSink& sink)
      : levels_(levels), sink_(sink), steps_{{.values = &column}} {
    for (int child : levels.path_.children) {
      Step& parent = steps_.back();
      if (parent.values->type_id() == arrow::Type::STRUCT) {
        steps_.push_back({.values = As<arrow::StructArray>(*parent.values).field(child).get(),
                          .lists_above = parent.lists_above});
      } else {
        Invariant(parent.values->type_id() == arrow::Type::LIST ||
                      parent.values->type_id() == arrow::Type::MAP,
                  "a nested column is a struct, a list or a map");
        parent.list = &As<arrow::ListArray>(*parent.values);
        steps_.push_back(
            {.values = parent.list->values().get(), .lists_above = parent.lists_above + 1});
      }
    }
  }

  void Visit(size_t depth, int64_t index, int definition, int repetition) {
    const Step& step = steps_[depth];
    const arrow::Field& field = *levels_.path_.fields[depth];
    if (step.values->IsNull(index)) {
      if (!field.nullable()) ThrowNullInRequired(field);
      return AddLevels(definition, repetition);
    }
    if (field.nullable()) ++definition;
    if (depth + 1 == steps_.size()) {
      if (index != run_end_) {
        FlushValues();
        run_begin_ = index;
      }
      run_end_ = index + 1;
      return AddLevels(definition, repetition);
    }
    if (!step.list) return Visit(depth + 1, index, definition, repetition);
    int64_t begin = step.list->value_offset(index);
    int64_t end = step.list->value_offset(index + 1);
    if (begin == end) AddLevels(definition, repetition);
    for (int64_t element = begin; element < end; ++element)
      Visit(depth + 1, element, definition + 1,
            element == begin ? repetition : step.lists_above + 1);
  }

  void FlushValues() { sink_(*steps_.back().values, run_begin_, run_end_); }

 private:
  struct Step {
    const arrow::Array* values = nullptr;
    int lists_above = 0;
    const arrow::ListArray* list = nullptr;  // `values`, if they are lists or maps.
  };

  void AddLevels(int definition, int repetition) {
    levels_.definitions_.push_back(definition);
    if (levels_.max_repetition_ > 0) levels_.repetitions_.push_back(repetition);
    ++levels_.count_;
    if (definition < levels_.max_definition_) ++levels_.nulls_;
  }

  PageLevels& levels_;
  const ValueSink& sink_;
  std::vector<Step> steps_;
  // The consecutive values of the leaf that the sink has yet to get.
  int64_t run_begin_ = 0;
  int64_t run_end_ = 0;
};

std::vector<LeafPath> LeavesOf(const FieldPtr& field) {
  LeafPath path{.fields = {field}};
  std::vector<LeafPath> leaves;
  AddLeaves(path, leaves);
  return leaves;
}

PageLevels::PageLevels(LeafPath path, const parquet::ColumnDescriptor& column)
    : path_(std::move(path)),
      max_definition_(column.max_definition_level()),
      max_repetition_(column.max_repetition_level()) {
  if (max_definition_ != column.max_definition_level()) {
    throw Error(ErrorKind::kInvalidInput,
                std::format("the column \"{}\" is nested too deeply", path_.fields[0]->name()));
  }
}

void PageLevels::Append(const arrow::Array& column, int64_t begin, int64_t end,
                        const ValueSink& sink) {
  if (path_.children.empty()) {
    AppendFlat(column, begin, end);
    return sink(column, begin, end);
  }
  Walk walk(*this, column, sink);
  for (int64_t row = begin; row < end; ++row) walk.Visit(0, row, 0, 0);
  walk.FlushValues();
}

void PageLevels::AppendFlat(const arrow::Array& column, int64_t begin, int64_t end) {
  int64_t rows = end - begin;
  int64_t first_bit = column.offset() + begin;
  const uint8_t* valid = column.null_bitmap_data();
  int64_t nulls = 0;
  if (column.null_count() == column.length()) {
    nulls = rows;
  } else if (column.null_count() > 0) {
    nulls = rows - arrow::internal::CountSetBits(valid, first_bit, rows);
  }
  if (nulls > 0 && max_definition_ == 0) ThrowNullInRequired(*path_.fields[0]);
  nulls_ += nulls;
  if (nulls_ > 0) {
    definitions_.resize(count_, 1);
    definitions_.resize(count_ + rows, nulls == 0 ? 1 : 0);
  }
  if (nulls > 0 && nulls < rows) {
    uint8_t* levels = definitions_.data() + count_;
    for (int64_t i = 0; i < rows; ++i) levels[i] = arrow::bit_util::GetBit(valid, first_bit + i);
  }
  count_ += rows;
}

void PageLevels::Flush(ByteBuffer& out) {
  AppendLevels(repetitions_, count_, max_repetition_, out);
  AppendLevels(definitions_, count_, max_definition_, out);
  count_ = nulls_ = 0;
}

}  // namespace tarn::encoding
