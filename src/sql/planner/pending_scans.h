#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lake/read/table_version.h"
#include "sql/engine/version/plan_probe.h"
#include "sql/planner/temporary_objects.h"

namespace tarn::sql {

// The scans of one query, while their files are not chosen yet. Each name at first stands for a
// placeholder, so that DuckDB can say what the query needs of it.
class PendingScans {
 public:
  PendingScans(Engine& engine, TemporaryObjects& objects) : engine_(engine), objects_(objects) {}

  // Returns the name to read the scan by. A `located` scan has the columns `_tarn_file` and
  // `_tarn_row` too, and needs a table that is loaded already. `io` must outlive this object.
  std::string Add(const lake::Files& io, std::shared_ptr<const lake::TableVersion> table,
                  bool located);

  // Makes each scan read what `query` needs of its table. The scans are then right for that query
  // only.
  void Resolve(const std::string& query);
  // After Resolve: whether the query has joins that are safe from kFaultyBelowPipelineBreakers.
  bool takes_join_filters() const { return takes_join_filters_; }
  // After Resolve: a line for each scan that says what it reads, for EXPLAIN.
  const std::vector<std::string>& explanations() const { return explanations_; }

 private:
  struct PendingScan {
    const lake::Files* io = nullptr;
    std::shared_ptr<const lake::TableVersion> table;
    bool located = false;
    std::string name;
  };

  // `use` is null if nothing is known of what the query needs.
  std::string QueryFor(const PendingScan& scan, const TableUse* use, bool is_utc);
  void Explain(const PendingScan& scan, const std::string& how);
  std::optional<std::string> LookUp(const PendingScan& scan, const lake::Table& table,
                                    std::span<const size_t> chosen, const TableUse& use);

  Engine& engine_;
  TemporaryObjects& objects_;
  std::vector<PendingScan> scans_;
  bool takes_join_filters_ = false;
  std::vector<std::string> explanations_;
};

}  // namespace tarn::sql
