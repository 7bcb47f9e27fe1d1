#include "lake/write/schema_evolution.h"

#include <arrow/array/concatenate.h>

#include <algorithm>

#include "core/column_policy.h"
#include "core/rescued.h"
#include "core/value_text.h"
#include "lake/read/row_access.h"
#include "lake/write/data_writer.h"

namespace tarn::lake {
namespace {

// Whether Delta readers can read the existing files under the new schema. Some go by a column's
// physical name, and refuse a file with a narrower type.
bool SuitsDelta(const iceberg::TableMetadata& table, const Layout& from) {
  std::map<int, std::string> names = PhysicalNames(table);
  auto suits = [&](const iceberg::Field& old) {
    const iceberg::Field* now = table.schema().Find(old.id);
    return !now || (now->type == old.type && (from.properties.delta || names[old.id] == old.name));
  };
  if (from.properties.delta) return std::ranges::all_of(from.columns, suits);
  return std::ranges::all_of(table.schemas, [&](const iceberg::Schema& schema) {
    return std::ranges::all_of(schema.fields, suits);
  });
}

// Many readers fail on a file that is partitioned by a column that the table no longer has.
bool LosesPartitionColumn(const Table& table) {
  return std::ranges::any_of(table.files, [&](const TableFile& file) {
    return std::ranges::any_of(table.metadata.spec(file.data.partition.spec_id).fields,
                               [&](const iceberg::PartitionField& field) {
                                 return !table.metadata.schema().Find(field.source_id);
                               });
  });
}

// `update` must have the new layout already.
bool NeedsRewrite(const TableUpdate& update, const Reshaping& reshaping) {
  const auto& [from, to, origins, hashed, salt, purge, concealed, converters, defaults] = reshaping;
  if (purge || defaults || !concealed.empty() || from.system != to.system ||
      LosesPartitionColumn(update.table()))
    return true;
  if (to.properties.delta && !SuitsDelta(update.table().metadata, from)) return true;
  if (std::ranges::any_of(origins, [](const auto& pair) { return pair.first != pair.second; }))
    return true;
  // Rescued values are filed under the names of their columns.
  return update.HasField(from.rescued.id) &&
         std::ranges::any_of(from.columns, [&](const iceberg::Field& old) {
           return std::ranges::none_of(to.columns, [&](const iceberg::Field& kept) {
             return kept.id == old.id && kept.name == old.name;
           });
         });
}

// Arrow's safe casts still cut the time off a timestamp, or digits off a double.
bool CastsBack(const ArrayPtr& cast, const ArrayPtr& original) {
  auto back = Cast(cast, original->type());
  return back.ok() && (*back)->Equals(original, arrow::EqualOptions().nans_equal(true));
}

ArrayPtr Convert(const ArrayPtr& values, const FieldPtr& field, std::vector<Rescued>& rescued) {
  const TypePtr& type = field->type();
  if (values->type()->Equals(type)) return Unwrap(Cast(values, type));
  if (type->id() == arrow::Type::LIST && values->type_id() == arrow::Type::LIST &&
      type->field(0)->type()->id() == arrow::Type::STRING) {
    const auto& lists = As<arrow::ListArray>(*values);
    std::shared_ptr<arrow::ArrayData> texts = lists.data()->Copy();
    texts->type = type;
    texts->child_data = {Convert(lists.values(), type->field(0), rescued)->data()};
    return arrow::MakeArray(texts);
  }
  bool to_text = type->id() == arrow::Type::STRING;
  if (auto whole = Cast(values, type); !to_text && whole.ok() && CastsBack(*whole, values))
    return *whole;

  auto builder = Unwrap(arrow::MakeBuilder(type));
  for (int64_t row = 0; row < values->length(); ++row) {
    if (values->IsNull(row)) {
      Check(builder->AppendNull());
    } else if (to_text) {
      Check(builder->AppendScalar(arrow::StringScalar(ValueText(*values, row))));
    } else {
      ArrayPtr value = values->Slice(row, 1);
      ArrayPtr cell = Cast(value, type).ValueOr(Nulls(type, 1));
      Check(builder->AppendArraySlice(arrow::ArraySpan(*cell->data()), 0, 1));
      if (!CastsBack(cell, value)) rescued[row].try_emplace(field->name(), ValueText(*values, row));
    }
  }
  return Unwrap(builder->Finish());
}

// Applies `Reshaping::concealed` to rows that have the new columns.
class MemberConcealer {
 public:
  explicit MemberConcealer(const Reshaping& reshaping) : reshaping_(reshaping) {
    for (const auto& [id, concealing] : reshaping.concealed)
      concealers_.try_emplace(id, concealing.names, reshaping.salt, concealing.numbers);
  }

  BatchPtr Apply(BatchPtr rows) {
    const std::vector<iceberg::Field>& fields = reshaping_.to.columns;
    for (auto& [id, concealer] : concealers_) {
      auto index = std::ranges::find(fields, id, &iceberg::Field::id) - fields.begin();
      std::vector<std::string> names(fields.size());
      names.at(index) = reshaping_.concealed.at(id).column;
      BatchPtr before = std::exchange(rows, concealer.Conceal(names, rows));
      if (rows->column_data()[index] != before->column_data()[index]) found_.fields.insert(id);
      found_.entries.insert(concealer.matched_members().begin(), concealer.matched_members().end());
    }
    return rows;
  }

  const ConcealedValues& found() const { return found_; }

 private:
  const Reshaping& reshaping_;
  std::map<int, Concealer> concealers_;
  ConcealedValues found_;
};

// The values of a field that has no origin.
ArrayPtr NewValues(const Reshaping& reshaping, int index, const FieldPtr& field,
                   std::span<const RowStamp> stamps, std::vector<Rescued>& rescued) {
  if (!reshaping.defaults) return Nulls(field->type(), std::ssize(stamps));
  Rescued exact = ReadRescued(*reshaping.defaults->columns().back(), 0);
  ArrayPtr choices =
      Unwrap(arrow::Concatenate({reshaping.defaults->column(index), Nulls(field->type(), 1)}));
  std::vector<int32_t> picks;
  for (auto [stamp, row] : std::views::zip(stamps, rescued)) {
    picks.push_back(stamp.current ? 0 : 1);
    if (stamp.current && exact.contains(field->name())) row[field->name()] = exact[field->name()];
  }
  return Take(choices, picks);
}

BatchPtr ConvertRows(const Reshaping& reshaping, const StampedRows& parts) {
  const BatchPtr& rows = parts.rows;
  const Layout& from = reshaping.from;
  std::vector<Rescued> old_rescued(rows->num_rows());
  std::vector<Rescued> rescued(rows->num_rows());
  for (int64_t row = 0; row < rows->num_rows(); ++row)
    old_rescued[row] = ReadRescued(*rows->columns().back(), row);

  arrow::FieldVector fields = reshaping.to.ChangeSchema()->fields();
  arrow::ArrayVector columns;
  std::vector<int> hashed;
  for (int i = 0; i < std::ssize(reshaping.to.columns); ++i) {
    const iceberg::Field& field = reshaping.to.columns[i];
    if (!reshaping.origins.contains(field.id)) {
      columns.push_back(NewValues(reshaping, i, fields[i], parts.stamps, rescued));
      continue;
    }
    const std::string& old_name =
        std::ranges::find(from.columns, reshaping.origins.at(field.id), &iceberg::Field::id)->name;
    for (auto [old_row, row] : std::views::zip(old_rescued, rescued)) {
      if (old_row.contains(old_name)) row[field.name] = old_row[old_name];
    }
    auto converter = reshaping.converters.find(field.id);
    ArrayPtr values = converter == reshaping.converters.end() ? rows->GetColumnByName(old_name)
                                                              : converter->second(*rows);
    if (reshaping.hashed.contains(field.id)) {
      hashed.push_back(i);
      fields[i] = fields[i]->WithType(values->type());
    }
    columns.push_back(Convert(values, fields[i], rescued));
  }
  arrow::StringBuilder rescued_values;
  for (const Rescued& row : rescued) AppendRescued(row, rescued_values);
  columns.push_back(Unwrap(rescued_values.Finish()));
  return HashColumns(arrow::RecordBatch::Make(arrow::schema(fields), rows->num_rows(), columns),
                     hashed, reshaping.salt);
}

// For each of `parts`, whether no later version in the first `files` files has its key.
std::vector<bool> LastVersions(const TableUpdate& update, size_t files, const Layout& layout,
                               const StampedRows& parts) {
  KeySpec spec = KeySpec::Identity(layout);
  spec.current_flag.reset();
  std::vector<Key> row_keys = EncodeKeys(spec, *parts.rows);
  auto keys = std::set<Key>(row_keys.begin(), row_keys.end()) | std::ranges::to<std::vector>();
  std::vector<size_t> key_of_version;
  std::vector<RowLocation> versions;
  FindRows(
      update.io(), update.table().entry.id, std::span(update.files()).first(files), spec, keys,
      [&](size_t key, RowLocation at) {
        key_of_version.push_back(key);
        versions.push_back(at);
      },
      parts.rows.get());
  ArrayPtr starts =
      FetchRows(update, arrow::schema({iceberg::ToArrow(layout.System(kStartColumn))}), versions)
          ->column(0);
  std::map<Key, int64_t> last_start;
  for (int64_t i = 0; i < starts->length(); ++i) {
    int64_t& last = last_start[keys[key_of_version[i]]];
    last = std::max(last, As<arrow::TimestampArray>(*starts).Value(i));
  }
  std::vector<bool> is_last;
  for (const auto& [key, stamp] : std::views::zip(row_keys, parts.stamps))
    is_last.push_back(stamp.start == last_start[key]);
  return is_last;
}

// The rows that the new mode keeps.
std::vector<int32_t> RowsToKeep(const TableUpdate& update, size_t files, const Reshaping& reshaping,
                                const StampedRows& parts) {
  Mode mode = reshaping.to.mode;
  std::vector<bool> keep_past(parts.stamps.size(), mode != Mode::kLive);
  if (reshaping.from.mode == Mode::kHistory && mode == Mode::kSoftDelete &&
      !reshaping.from.key.empty()) {
    keep_past = LastVersions(update, files, reshaping.from, parts);
  }
  std::vector<int32_t> kept;
  for (int32_t row = 0; row < std::ssize(keep_past); ++row) {
    if (parts.stamps[row].current || keep_past[row]) kept.push_back(row);
  }
  return kept;
}

ConcealedValues Rewrite(TableUpdate& update, const Reshaping& reshaping) {
  MemberConcealer members(reshaping);
  const Layout& to = reshaping.to;
  size_t old_files = update.files().size();
  // A purge needs new row ids, because an id is a hash of the row, from which a purged value could
  // be guessed.
  bool new_ids = to.key.empty() && (!reshaping.from.key.empty() || reshaping.purge);
  DataWriter writer(update.io(), update.table().metadata, to.StoredFields());
  auto rewrite = [&](const BatchPtr& stored, std::span<const uint32_t>) {
    StampedRows parts = Unstamp(reshaping.from, stored);
    std::vector<int32_t> kept = RowsToKeep(update, old_files, reshaping, parts);
    BatchPtr rows = members.Apply(ConvertRows(reshaping, parts));
    ArrayPtr ids = new_ids ? NewRowIds(update, to, *rows, old_files) : parts.row_ids;
    writer.Write(Take(Stamp(to, rows, parts.stamps, ids), kept));
    if (new_ids) update.Add(writer.Finish());  // The next ids must differ from these.
  };
  for (size_t file = 0; file < old_files; ++file) {
    TableFile old = update.files()[file];
    ReadParquetRows(update.io().storage, old.data.file_path, reshaping.from.StoredSchema(),
                    old.Remaining(), rewrite);
  }
  for (size_t file = 0; file < old_files; ++file)
    update.Delete(file, update.files()[file].Remaining());
  update.Add(writer.Finish());
  return members.found();
}

}  // namespace

ConcealedValues Reshape(TableUpdate& update, const Reshaping& reshaping) {
  update.SetLayout(reshaping.to);
  if (!NeedsRewrite(update, reshaping)) return {};
  if (reshaping.purge) update.ForgetHistory();
  update.MarkDestructive(kCauseResync);
  ConcealedValues concealed = Rewrite(update, reshaping);
  update.SetLayout(reshaping.to);  // A value may have been rescued.
  return concealed;
}

}  // namespace tarn::lake
