#include "lake/unchanged_values.h"

#include "core/error.h"
#include "core/rescued.h"
#include "lake/row_access.h"

namespace tarn::lake {

UnchangedValues::UnchangedValues(const ChangeBatch& changes, std::span<const Origin> prior)
    : changes_(changes) {
  for (auto [row, column] : changes.unchanged) {
    auto& origins = origins_[column];
    origins.resize(changes.size());
    bool has_before = row > 0 && changes.operations[row - 1] == Operation::kBefore;
    Origin origin = prior[has_before ? row - 1 : row];
    // The earlier row may have left the value out too.
    if (const auto* earlier = std::get_if<int32_t>(&origin))
      origin = origins[*earlier].value_or(origin);
    origins[row] = origin;
  }
}

bool UnchangedValues::Lacks(int32_t row) const {
  return std::ranges::any_of(std::views::values(origins_), [&](const auto& origins) {
    return std::holds_alternative<std::monostate>(origins[row].value_or(row));
  });
}

BatchPtr UnchangedValues::Complete(const Draft& draft, std::span<const int32_t> rows) const {
  BatchPtr taken = Take(changes_.rows, rows);
  if (origins_.empty()) return taken;
  const SchemaPtr& schema = taken->schema();
  int rescued_column = taken->num_columns() - 1;
  arrow::ArrayVector columns = taken->columns();
  std::vector<Rescued> rescued(rows.size());
  for (int64_t i = 0; i < taken->num_rows(); ++i) rescued[i] = ReadRescued(*columns.back(), i);

  for (const auto& [column, origins] : origins_) {
    std::vector<RowLocation> locations;
    for (int32_t row : rows) {
      const std::optional<Origin>& origin = origins[row];
      if (origin && std::holds_alternative<RowLocation>(*origin))
        locations.push_back(std::get<RowLocation>(*origin));
    }
    const FieldPtr& field = schema->field(column);
    BatchPtr stored =
        FetchRows(draft, arrow::schema({field, schema->field(rescued_column)}), locations);
    arrow::ArraySpan stored_values(*stored->column_data(0));
    arrow::ArraySpan sent_values(*changes_.rows->column_data(column));

    auto values = Unwrap(arrow::MakeBuilder(field->type()));
    int64_t next_stored = 0;
    for (size_t i = 0; i < rows.size(); ++i) {
      Origin origin = origins[rows[i]].value_or(rows[i]);
      if (std::holds_alternative<std::monostate>(origin)) {
        throw Error(ErrorKind::kConflict, "an update left out a value of " + field->name() +
                                              " that the lake does not have");
      }
      const auto* sent = std::get_if<int32_t>(&origin);
      int64_t at = sent ? *sent : next_stored++;
      Check(values->AppendArraySlice(sent ? sent_values : stored_values, at, 1));
      Rescued theirs = ReadRescued(*(sent ? changes_.rows : stored)->columns().back(), at);
      rescued[i].insert(theirs.extract(field->name()));
    }
    columns[column] = Unwrap(values->Finish());
  }

  arrow::StringBuilder rescued_values;
  for (const Rescued& row : rescued) AppendRescued(row, rescued_values);
  columns.back() = Unwrap(rescued_values.Finish());
  return arrow::RecordBatch::Make(schema, taken->num_rows(), std::move(columns));
}

}  // namespace tarn::lake
