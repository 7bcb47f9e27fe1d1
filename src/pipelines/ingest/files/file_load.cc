#include "pipelines/ingest/files/file_load.h"

#include <format>

#include "core/log.h"
#include "formats/header/header.h"
#include "formats/xlsx/number_cells.h"
#include "pipelines/ingest/privacy/header_check.h"

namespace tarn::pipelines {
namespace {

constexpr uint32_t kNotationTraits =
    kDecimalPoint | kDecimalComma | kDaysFirst | kMonthsFirst | kYearsFirst | kGivenOrder;

const std::string& LabelOf(const FileLoad& load) {
  return load.label.empty() ? load.name : load.label;
}

// The table's columns, without the notations that it has learned since the file first failed.
std::vector<RawColumn> ColumnsKnownTo(const FileLoad& load, const InferredTable& table) {
  std::vector<RawColumn> columns = table.Columns();
  if (!load.notations_at_first_try) return columns;
  const Notations& notations = *load.notations_at_first_try;
  for (RawColumn& column : columns) {
    Evidence then = notations.contains(column.name) ? notations.at(column.name) : Evidence();
    uint32_t learned = column.evidence.traits & kNotationTraits & ~then.traits;
    column.evidence.traits &= ~learned;
    // With both marks, 1.200 is ambiguous. With neither, it would be read with a point.
    if ((learned & kDecimalComma) != 0) column.evidence.traits |= kDecimalPoint | kDecimalComma;
    column.evidence.century_start = then.century_start;
  }
  return columns;
}

// Makes the values of `_file`, `_line` and `_modified`.
class Origins {
 public:
  explicit Origins(const FileLoad& load) : load_(load) {}

  arrow::ArrayVector Of(const std::string& part, const Records& records) {
    int64_t size = records.size();
    if (!file_ || part != part_ || size > file_->length()) {
      // The batches of a file differ a little in size.
      int64_t room = size + (size / 8);
      std::string name = part.empty() ? LabelOf(load_) : LabelOf(load_) + "/" + ValidText(part);
      part_ = part;
      file_ = Unwrap(arrow::MakeArrayFromScalar(arrow::StringScalar(name), room));
      modified_ = Unwrap(arrow::MakeArrayFromScalar(
          arrow::TimestampScalar(load_.modified_micros, arrow::TimeUnit::MICRO, "UTC"), room));
    }
    auto first_rows = [&](const ArrayPtr& all) {
      return all->length() == size ? all : all->Slice(0, size);
    };
    arrow::Int64Builder lines;
    Check(lines.AppendValues(records.lines));
    return {first_rows(file_), Unwrap(lines.Finish()), first_rows(modified_)};
  }

 private:
  const FileLoad& load_;
  // One value repeated, which all the batches of `part_` share.
  std::string part_;
  ArrayPtr file_;
  ArrayPtr modified_;
};

// Whether a file with no header must be refused, because its values would land beside the table's
// named columns, or escape a rule that names a private column.
bool NeedsHeader(const InferredTable& table) {
  return !table.rules().policy.empty() ||
         std::ranges::any_of(table.DataColumns(),
                             [](const std::string& name) { return !name.starts_with("column_"); });
}

}  // namespace

std::string SheetLabel(const std::string& file, const std::string& sheet) {
  return std::format("[{}]{}", sheet, file);
}

Notations NotationsOf(const InferredTable& table) {
  Notations notations;
  for (const RawColumn& column : table.Columns()) {
    if ((column.evidence.traits & kNotationTraits) != 0 || column.evidence.century_start != 0)
      notations[column.name] = column.evidence;
  }
  return notations;
}

void RequireNoRejects(const Records& records) {
  if (records.rejects.empty()) return;
  Error error = records.Describe(records.rejects.front());
  throw Error(error.kind(), error.what(),
              std::format("{}{}To put such rows aside, set {} to skip.", error.hint(),
                          error.hint().empty() ? "" : " ", OptionName("on_error")));
}

void LoadFile(const FileLoad& load, InferredTable& table, InferredTable& rejects) {
  const std::vector<RawColumn> before = ColumnsKnownTo(load, table);
  TableRules rules = table.rules();
  int64_t rows = 0;
  int64_t superseded = 0;
  bool marked = false;
  bool begun = false;
  Origins origins(load);
  RecordSink sink{.pack = rules.Packer()};
  // The file may be read twice, and both readings must give the columns the same names.
  sink.begin = [&] { rules.known = before; };
  sink.prepare = [&](Records& records) {
    load.on_batch(rows);
    RequirePrivateColumnsInHeader(records, rules.policy, load.read);
    for (RawColumn column : load.beside) {
      column.values = Take(column.values, std::vector<int32_t>(records.size()));
      records.columns.push_back(std::move(column));
    }
    for (size_t index : rules.Prepare(records))
      rules.known.emplace_back(records.columns[index].name, records.columns[index].repeat);
    GiveNumberCellsCommas(records);
    if (!rules.skips_errors) RequireNoRejects(records);
  };
  sink.mark = [&] {
    table.Mark();
    rejects.Mark();
    marked = true;
  };
  sink.rewind = [&] {
    table.Rollback();
    rejects.Rollback();
    rows = superseded = 0;
    begun = false;
  };
  sink.take = [&](const std::string& part, Records records) {
    RestoreNumberCellsInText(records);
    RejectMisfitCells(records);
    if (!rules.skips_errors) RequireNoRejects(records);
    rules.AddOwn(records, origins.Of(part, records));
    // Widen before removing the earlier rows, since the table may refuse the new columns.
    bool removes = !begun && load.replaces && rules.key.empty();
    table.Widen(records.columns,
                {.sheet = load.read.sheet, .replaced = removes ? LabelOf(load) : ""});
    if (!std::exchange(begun, true) && load.replaces) {
      std::vector<std::string> labels = load.other_labels;
      labels.push_back(LabelOf(load));
      for (const std::string& label : labels) {
        if (removes) table.RemoveFile(label);
        rejects.RemoveFile(label);
      }
    }
    if (load.newer_rows)
      superseded +=
          load.newer_rows->RemoveSuperseded(table, LabelOf(load), load.modified_micros, records);
    table.Add(records);
    rows += records.size();
    AddRejects(records, rejects, std::bind_front(&Origins::Of, &origins, part));
  };
  try {
    ReadFile(load.input, load.name, load.read, sink);
    if (superseded > 0) {
      LogNotice(std::format("{}: rows left out because newer files have the same keys: {}",
                            load.name, superseded));
    }
  } catch (const lake::CommitConflict&) {
    throw;
  } catch (const MissingHeader& error) {
    if (NeedsHeader(table)) throw error.Within(load.name);
    LogWarning(std::format("{}: {}. Its columns are named column_1, column_2 and so on", load.name,
                           error.what()));
    FileLoad unnamed = load;
    unnamed.read.header = false;
    LoadFile(unnamed, table, rejects);
  } catch (...) {
    Error error = CurrentError();
    if (marked && !table.broken() && !rejects.broken()) sink.rewind();
    throw error.Within(load.name);
  }
}

}  // namespace tarn::pipelines
