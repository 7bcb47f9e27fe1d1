#include "pipelines/cdc/verify.h"

#include <arrow/util/io_util.h>

#include <algorithm>

#include "core/text.h"
#include "core/value_text.h"
#include "lake/index/row_matcher.h"
#include "lake/maintenance/retention.h"
#include "pipelines/cdc/open_source.h"
#include "pipelines/cdc/planner/plan.h"
#include "pipelines/pipeline.h"
#include "pipelines/privacy/erased_rows.h"

namespace tarn::pipelines {
namespace {

class Comparison {
 public:
  Comparison(const lake::Files& files, const lake::Table& table, const lake::Layout& layout,
             int64_t list_limit, TableVerdict& verdict)
      : files_(files),
        layout_(layout),
        matcher_(files, table.entry.id, table.files, layout),
        list_limit_(list_limit),
        verdict_(verdict) {}

  void Compare(const BatchPtr& rows) {
    verdict_.source_rows += rows->num_rows();
    BatchPtr unequal = Take(rows, matcher_.Match(lake::KeySpec::Content(layout_), *rows));
    std::vector<int32_t> missing =
        matcher_.Match(lake::KeySpec::CurrentIdentity(layout_), *unequal);
    for (int32_t row = 0; row < unequal->num_rows(); ++row) {
      bool absent = std::ranges::binary_search(missing, row);
      if (!absent || !MayBeDropped(*unequal, row))
        Note(absent ? "missing" : "different", *unequal, row);
    }
  }

  void Finish() {
    for (size_t file = 0; file < matcher_.files().size(); ++file) {
      ReadParquetRows(files_.storage, matcher_.files()[file].data.file_path, layout_.ChangeSchema(),
                      matcher_.Unmatched(file),
                      [&](const BatchPtr& rows, std::span<const uint32_t>) {
                        for (int64_t row = 0; row < rows->num_rows(); ++row)
                          Note("extra", *rows, row);
                      });
    }
  }

 private:
  // Whether `retain` may explain that the lake lacks this row. If it goes by a system column, which
  // the source lacks, any row may have expired, except that only past versions have an end time.
  bool MayBeDropped(const arrow::RecordBatch& rows, int64_t row) const {
    const std::optional<lake::Retention>& retention = layout_.properties.retention;
    if (!retention) return false;
    std::vector<iceberg::Field> fields = layout_.StoredFields();
    const std::string& name =
        std::ranges::find(fields, retention->field_id, &iceberg::Field::id)->name;
    ArrayPtr values = rows.GetColumnByName(name);
    if (!values) return name != lake::kEndColumn;
    return lake::IsOlder(*values, row, NowMicros() - (retention->millis * kMicrosPerMilli));
  }

  void Note(const char* kind, const arrow::RecordBatch& rows, int64_t row) {
    if (verdict_.differences++ >= list_limit_) return;
    Rescued rescued = ReadRescued(*rows.columns().back(), row);
    std::vector<std::string> members;
    for (const iceberg::Field& field :
         layout_.key.empty() ? layout_.columns : layout_.KeyFields()) {
      std::string value = rescued.contains(field.name)
                              ? JsonString(rescued[field.name])
                              : ValueJson(*rows.GetColumnByName(field.name), row);
      members.push_back(JsonString(field.name) + ": " + value);
    }
    verdict_.listed.push_back({.kind = kind, .key = "{" + Join(members, ", ") + "}"});
  }

  const lake::Files& files_;
  const lake::Layout& layout_;
  lake::RowMatcher matcher_;
  int64_t list_limit_;
  TableVerdict& verdict_;
};

void VerifyTable(lake::Lake& lake, const ConnectionOptions& options, const database::Source& source,
                 const database::Table& table, const TableState& state, int64_t list_limit,
                 TableVerdict& verdict) {
  std::optional<lake::Table> stored = lake.Load(state.id);
  Mapping wanted = Remap(state.mapping, table, options,
                         OptionsWithPolicy(options, table.QualifiedName(), state.inherited))
                       .mapping;
  if (!stored || !state.mapping || wanted.layout.columns != state.mapping->layout.columns) {
    verdict.differences = 1;
    verdict.listed.push_back({.kind = stored ? "columns" : "missing"});
    return;
  }
  auto scratch = Unwrap(arrow::internal::TemporaryDir::Make("tarn-verify-"));
  lake::Files files{
      .storage = lake.files().storage,
      .cache = Cache(scratch->path().ToString() + "cache", std::numeric_limits<int64_t>::max())};
  // The rows are read in the mode that they were written in.
  Comparison comparison(files, *stored, state.mapping->layout, list_limit, verdict);
  lake::BatchJoiner joiner([&](const BatchPtr& rows) { comparison.Compare(rows); });
  auto reader = source.OpenSnapshot(table, Project(wanted, options.hash_salt),
                                    database::SnapshotUse::kVerify, {});
  lake::KeyFilter erased = ErasureFilter(lake, state.id, state.target, wanted);
  reader->ReadRows({}, std::nullopt, [&](const BatchPtr& rows) {
    BatchPtr kept = erased.Apply(rows);
    verdict.erased_rows += rows->num_rows() - kept->num_rows();
    joiner.Add(kept);
  });
  reader->Finish();
  joiner.Flush();
  comparison.Finish();
}

}  // namespace

std::vector<TableVerdict> Verify(lake::Lake& lake, const ConnectionOptions& given_options,
                                 int64_t list_limit) {
  ConnectionOptions options = WithSalt(lake, given_options);
  std::unique_ptr<database::Source> source = OpenSource(lake, options);
  SavedState saved = ReadSavedState(lake.catalog(), options.name);
  std::vector<TableVerdict> verdicts;
  for (const TablePlan& plan : PlanTables({.options = options,
                                           .saved = saved,
                                           .tables = source->Describe(),
                                           .lake_tables = lake.catalog().TablesAndViews()})) {
    if (!plan.table || plan.dropped || plan.state.status == Status::kIgnored) continue;
    TableVerdict& verdict =
        verdicts.emplace_back(TableVerdict{.table = plan.state.target.ToString()});
    auto state = std::ranges::find(saved.tables, plan.state.id, &TableState::id);
    try {
      // Rows that the plan keeps out must not be listed as missing.
      if (plan.error) throw Error(*plan.error);
      VerifyTable(lake, options, *source, *plan.table,
                  state == saved.tables.end() ? plan.state : *state, list_limit, verdict);
    } catch (const Error& error) {
      verdict.error = error.Describe();
    }
  }
  return verdicts;
}

}  // namespace tarn::pipelines
