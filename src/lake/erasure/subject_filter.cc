#include "lake/erasure/subject_filter.h"

#include <algorithm>
#include <format>

#include "core/rescued.h"
#include "core/text.h"
#include "lake/read/json_paths.h"

namespace tarn::lake {
namespace {

std::vector<bool> AreNamed(const std::vector<const std::string*>& people) {
  return people | std::views::transform([](const auto* person) { return person != nullptr; }) |
         std::ranges::to<std::vector>();
}

const std::string* FindInCell(const SubjectFilter::Probe& probe, const arrow::Array& values,
                              int64_t row) {
  if (!probe.is_raw && probe.path.empty()) return probe.people->FindValue(values, row);
  if (values.IsNull(row) || values.type_id() != arrow::Type::STRING) return nullptr;
  std::string_view text = As<arrow::StringArray>(values).GetView(row);
  if (probe.is_raw) return probe.people->FindInRawText(text);
  return probe.people->FindInJson(Json::parse(text, nullptr, /*allow_exceptions=*/false),
                                  probe.path);
}

bool NamesAnybody(const SubjectFilter::Probe& probe, const arrow::Array& values, int64_t row) {
  if (values.IsNull(row)) return false;
  if (probe.path.empty()) return true;
  return values.type_id() == arrow::Type::STRING &&
         AnyAtPath(Json::parse(As<arrow::StringArray>(values).GetView(row), nullptr,
                               /*allow_exceptions=*/false),
                   probe.path, [](const Json& value) { return !value.is_null(); });
}

ArrayPtr WithNullsAt(const ArrayPtr& values, const std::vector<bool>& chosen) {
  ArrayPtr padded = Unwrap(arrow::Concatenate({values, Nulls(values->type(), 1)}));
  std::vector<int32_t> rows(chosen.size());
  for (int32_t row = 0; row < std::ssize(rows); ++row)
    rows[row] = chosen[row] ? static_cast<int32_t>(values->length()) : row;
  return Take(padded, rows);
}

// Nulls every value but the key in the chosen changes, because a copy in progress logs changes to a
// file.
void ReduceToKeys(ChangeBatch& changes, const std::vector<bool>& chosen,
                  std::span<const std::string> key) {
  arrow::ArrayVector columns = changes.rows->columns();
  for (int i = 0; i + 1 < std::ssize(columns); ++i) {
    if (!std::ranges::contains(key, changes.rows->column_name(i)))
      columns[i] = WithNullsAt(columns[i], chosen);
  }
  arrow::StringBuilder exact_texts;
  for (int32_t row = 0; row < changes.size(); ++row) {
    Rescued rescued = ReadRescued(*columns.back(), row);
    std::erase_if(rescued, [&](const auto& entry) {
      return chosen[row] && !std::ranges::contains(key, entry.first);
    });
    AppendRescued(rescued, exact_texts);
  }
  columns.back() = Unwrap(exact_texts.Finish());
  changes.rows = arrow::RecordBatch::Make(changes.rows->schema(), changes.size(), columns);
  std::erase_if(changes.unchanged, [&](const UnchangedCell& cell) { return chosen[cell.row]; });
}

}  // namespace

std::shared_ptr<const ErasedSubjects> ReadErasedSubjects(
    state::Catalog& catalog, std::span<const state::SubjectColumn> columns) {
  auto subjects = std::make_shared<ErasedSubjects>();
  for (const state::SubjectColumn& column : columns) {
    state::PersonHashes people = state::Subjects(catalog).People(column.kind);
    if (people.empty()) continue;
    subjects->columns.emplace_back(
        column,
        std::make_shared<ErasedPeople>(Secret(catalog.Setting(kErasureSalt)), std::move(people)));
  }
  return subjects->columns.empty() ? nullptr : subjects;
}

std::vector<state::SubjectColumn> RejectColumns(const std::string& kind) {
  return {{.kind = kind, .name = "text", .is_raw = true},
          {.kind = kind, .name = "_key", .is_raw = true}};
}

std::optional<SubjectField> FindSubjectField(const std::string& name,
                                             std::span<const iceberg::Field> fields) {
  auto find = [&](const std::string& wanted) {
    return std::ranges::find(fields, AsciiLower(wanted),
                             [](const iceberg::Field& field) { return AsciiLower(field.name); });
  };
  if (auto field = find(name); field != fields.end()) return SubjectField{.field = *field};
  std::vector<std::string> parts = Split(name, '.');
  auto field = parts.empty() ? fields.end() : find(parts.front());
  if (field == fields.end()) return std::nullopt;
  return SubjectField{.field = *field, .path = {parts.begin() + 1, parts.end()}};
}

SubjectFilter::SubjectFilter(const ErasedSubjects& subjects,
                             std::span<const iceberg::Field> fields) {
  for (const auto& [column, people] : subjects.columns) {
    // Looks the column up both ways: a rename keeps its id, and a new type or hashing keeps its
    // name.
    std::vector<SubjectField> found;
    auto same_id = std::ranges::find(fields, column.field_id, &iceberg::Field::id);
    if (same_id != fields.end()) found.push_back({.field = *same_id, .path = column.path});
    std::optional<SubjectField> named = FindSubjectField(column.name, fields);
    if (named && named->field.id != column.field_id) found.push_back(*named);
    if (found.empty() && column.is_required) {
      throw Error(ErrorKind::kInvalidInput,
                  std::format("the rows of an erased {} could not be recognised, because the "
                              "column {} is missing or blocked",
                              column.kind, column.name),
                  "Name another column in `subjects`. Or make sure that the source no longer has "
                  "such rows, take the table out of `subjects`, and run `tarn erase TABLE "
                  "--forget`.");
    }
    for (const SubjectField& place : found)
      probes_.push_back({place, people, column.is_raw, column.kind});
  }
  for (const iceberg::Field& field : fields) {
    auto reads = [&](const Probe& probe) { return probe.field.id == field.id; };
    if (field.name == kRescuedColumn || std::ranges::any_of(probes_, reads))
      inputs_.push_back(field);
  }
}

std::vector<const std::string*> SubjectFilter::Identify(const arrow::RecordBatch& rows) const {
  std::vector<const std::string*> people(rows.num_rows());
  ArrayPtr exact_texts = rows.GetColumnByName(std::string(kRescuedColumn));
  for (const Probe& probe : probes_) {
    ArrayPtr values = rows.GetColumnByName(probe.field.name);
    Invariant(values != nullptr, "the rows have the subject's column");
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      if (people[row]) continue;
      Rescued rescued = exact_texts ? ReadRescued(*exact_texts, row) : Rescued();
      auto exact = rescued.find(probe.field.name);
      if (exact == rescued.end()) {
        people[row] = FindInCell(probe, *values, row);
      } else {
        people[row] = probe.people->FindTyped(exact->second);
        if (!people[row]) people[row] = probe.people->FindText(exact->second);
      }
    }
  }
  return people;
}

std::vector<bool> SubjectFilter::AreNameless(const arrow::RecordBatch& rows) const {
  std::vector<bool> nameless(rows.num_rows(), !is_raw());
  ArrayPtr exact_texts = rows.GetColumnByName(std::string(kRescuedColumn));
  for (const Probe& probe : probes_) {
    ArrayPtr values = rows.GetColumnByName(probe.field.name);
    for (int64_t row = 0; row < rows.num_rows(); ++row) {
      nameless[row] = nameless[row] && !NamesAnybody(probe, *values, row) &&
                      !(exact_texts && ReadRescued(*exact_texts, row).contains(probe.field.name));
    }
  }
  return nameless;
}

std::vector<SubjectFilter> SubjectFilter::ByKind() const {
  std::vector<SubjectFilter> filters;
  std::set<std::string> kinds;
  for (const Probe& probe : probes_) {
    if (!kinds.insert(probe.kind).second) continue;
    std::erase_if(filters.emplace_back(*this).probes_,
                  [&](const Probe& other) { return other.kind != probe.kind; });
  }
  return filters;
}

std::map<uint32_t, const std::string*> SubjectFilter::FindIn(const Storage& storage,
                                                             const iceberg::DataFile& file) const {
  std::map<uint32_t, const std::string*> found;
  if (probes_.empty()) return found;
  ReadParquetRows(storage, file.file_path, iceberg::ToArrow(inputs_), AllRows(file.record_count),
                  [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
                    for (size_t i = 0; const std::string* person : Identify(*rows)) {
                      if (person) found[positions[i]] = person;
                      ++i;
                    }
                  });
  return found;
}

BatchPtr SubjectFilter::WithoutTexts(const BatchPtr& rows, const std::vector<bool>& chosen) const {
  arrow::ArrayVector columns = rows->columns();
  for (const Probe& probe : probes_) {
    ArrayPtr& texts = columns.at(rows->schema()->GetFieldIndex(probe.field.name));
    texts = WithNullsAt(texts, chosen);
  }
  return arrow::RecordBatch::Make(rows->schema(), rows->num_rows(), columns);
}

BatchPtr SubjectFilter::Apply(const BatchPtr& rows) const {
  std::vector<bool> named = AreNamed(Identify(*rows));
  if (!std::ranges::contains(named, true)) return rows;
  if (is_raw()) return WithoutTexts(rows, named);
  std::vector<int32_t> kept;
  for (int32_t row = 0; row < rows->num_rows(); ++row) {
    if (!named[row]) kept.push_back(row);
  }
  return Take(rows, kept);
}

bool SubjectFilter::Apply(ChangeBatch& changes, std::span<const std::string> key) const {
  std::vector<bool> named = AreNamed(Identify(*changes.rows));
  if (!std::ranges::contains(named, true)) return true;
  if (is_raw()) {
    changes.rows = WithoutTexts(changes.rows, named);
    return true;
  }
  if (!key.empty()) ReduceToKeys(changes, named, key);
  // If the key itself names the person, or there is no key, the table cannot contain the row.
  std::vector<bool> absent = key.empty() ? named : AreNamed(Identify(*changes.rows));
  std::vector<int32_t> kept;
  for (int32_t row = 0; row < changes.size(); ++row) {
    Operation& operation = changes.operations[row];
    if (operation == Operation::kBefore && named[row + 1]) {
      operation = Operation::kDelete;
      absent[row + 1] = true;
    } else if (operation == Operation::kBefore && absent[row]) {
      changes.operations[row + 1] = Operation::kInsert;
    } else if (operation != Operation::kBefore && named[row]) {
      operation = Operation::kDelete;
    }
    if (!absent[row]) kept.push_back(row);
  }
  if (kept.empty()) return false;
  if (std::ssize(kept) < changes.size()) changes = changes.Select(kept);
  return true;
}

}  // namespace tarn::lake
