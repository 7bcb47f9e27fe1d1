#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "pipelines/models/dependencies.h"
#include "sql/incremental/plan.h"
#include "sql/incremental/reading.h"

namespace tarn::pipelines {

// Throws unless a model's table can have these column names.
void RequireColumnNames(const std::vector<sql::Column>& columns);

// Plans a model's SELECT. Between Look and Release it sees the lake at one moment.
class ModelQuery {
 public:
  ModelQuery(lake::Lake& lake, const ModelOptions& options, sql::Options sql_options,
             const std::stop_token& stop);

  // Throws if the query is not valid now. Plans it again only if something has changed.
  void Look(int64_t since_micros);
  void Release();

  // These are valid until the next Look.
  const Dependencies& dependencies() const { return dependencies_; }
  const std::vector<sql::Column>& columns() const { return columns_; }
  // Null if the model is recomputed in full.
  sql::IncrementalPlan* plan() const { return plan_.get(); }
  // "incremental (join, aggregate)", or "recomputed in full, because ..."
  const std::string& description() const { return description_; }
  // A digest that changes whenever the plan's stores would hold different rows.
  const std::string& definition() const { return definition_; }

  // These are valid until Release.
  const std::map<std::string, const lake::Table*>& tables() const { return tables_; }
  sql::Planner& planner() { return reading_.planner(); }
  // SQL for the whole result, computed by the query as written and not by the incremental plan.
  std::string Result();
  // Returns the exception being handled, with its real cause.
  Error Failure() { return reading_.TranslateFailure(); }

 private:
  std::string Planned(sql::PlanFor purpose);
  void Plan();

  const ModelOptions& options_;
  sql::Reading reading_;
  std::string query_;
  Dependencies dependencies_;
  std::map<std::string, const lake::Table*> tables_;
  Json planned_for_;
  std::vector<sql::Column> columns_;
  std::unique_ptr<sql::IncrementalPlan> plan_;
  std::string description_;
  std::string definition_;
};

}  // namespace tarn::pipelines
