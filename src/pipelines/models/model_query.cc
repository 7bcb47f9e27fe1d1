#include "pipelines/models/model_query.h"

#include <format>

#include "core/crypto.h"
#include "core/json_members.h"
#include "core/text.h"
#include "sql/incremental/syntax.h"

namespace tarn::pipelines {

void RequireColumnNames(const std::vector<sql::Column>& columns) {
  std::set<std::string> names;
  for (const sql::Column& column : columns) {
    if (!names.insert(AsciiLower(column.name)).second)
      throw Error(ErrorKind::kInvalidInput, "it has two columns named " + column.name,
                  "Rename one with AS, or leave it out with EXCLUDE.");
    Demand(column.name != "_tarn_file" && column.name != "_tarn_row", "the name {} is reserved",
           column.name);
  }
}

ModelQuery::ModelQuery(lake::Lake& lake, const ModelOptions& options, sql::Options sql_options,
                       const std::stop_token& stop)
    : options_(options), reading_(lake, std::move(sql_options), stop) {}

void ModelQuery::Look(int64_t since_micros) {
  query_ = since_micros == 0 ? options_.query
                             : ReadingSince(reading_.engine(), options_.query, since_micros);
  reading_.Look(options_.SearchPath(), [&] {
    dependencies_ = FindDependencies(reading_.engine(), planner().scope(), query_);
    Json subject = dependencies_.trees;
    tables_.clear();
    for (const auto& [id, entry] : dependencies_.tables) {
      tables_[id] = &planner().transaction().Read(entry);
      subject.push_back({id, entry.name, tables_[id]->metadata.schema()});
    }
    if (subject == planned_for_ && dependencies_.unsteady.empty()) return;
    planned_for_ = nullptr;
    Plan();
    planned_for_ = std::move(subject);
  });
}

void ModelQuery::Release() {
  tables_.clear();
  reading_.Release();
}

std::string ModelQuery::Result() {
  if (!dependencies_.unsteady.empty()) reading_.FreezeClock();
  return sql::RowsOf(Planned(sql::PlanFor::kRows), sql::TypesOf(columns_));
}

std::string ModelQuery::Planned(sql::PlanFor purpose) {
  return planner().PlanAsView(query_, options_.SearchPath(), /*temporary=*/false, purpose);
}

void ModelQuery::Plan() {
  columns_ = reading_.engine().Describe(Planned(sql::PlanFor::kColumns));
  RequireColumnNames(columns_);
  Json definition = {dependencies_.trees, options_.append_only};
  plan_.reset();
  try {
    if (!dependencies_.unsteady.empty()) throw sql::NotIncremental(dependencies_.unsteady);
    plan_ = std::make_unique<sql::IncrementalPlan>(planner(), reading_.engine().Parse(query_),
                                                   columns_, options_.append_only);
    description_ = std::format("incremental ({})", plan_->Describe());
    for (const sql::Store* store : plan_->stores()) definition.push_back(store->types().size());
  } catch (const sql::NotIncremental& reason) {
    description_ = std::format("recomputed in full, because {}", reason.what());
    if (options_.append_only)
      throw Error(ErrorKind::kInvalidInput,
                  "it is append_only, and would have to be " + description_,
                  "Move that part into a model of its own, which reads this one.");
  }
  definition.push_back(plan_ != nullptr);
  definition_ = ToHex(Sha256(definition.dump()));
}

}  // namespace tarn::pipelines
