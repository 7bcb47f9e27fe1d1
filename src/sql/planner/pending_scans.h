#pragma once

#include <memory>
#include <string>
#include <vector>

#include "lake/read/table_version.h"
#include "sql/engine/version/plan_probe.h"
#include "sql/planner/temporary_objects.h"

namespace tarn::sql {

// The scans of one query, while their files are not chosen yet. Each is at first a view of a
// placeholder, so that DuckDB can say what the query needs of it.
class PendingScans {
 public:
  PendingScans(Engine& engine, TemporaryObjects& objects) : engine_(engine), objects_(objects) {}

  // Returns the name of the scan's view. A `located` scan has the columns `_tarn_file` and
  // `_tarn_row` too, and needs a table that is loaded already. `io` must outlive this object.
  std::string Add(const lake::Files& io, std::shared_ptr<const lake::TableVersion> table,
                  bool located);

  // Makes each view read what `query` needs of its table. The views are then right for that query
  // only.
  void Resolve(const std::string& query);
  // After Resolve: whether the query has joins that are safe from kFaultyBelowPipelineBreakers.
  bool takes_join_filters() const { return takes_join_filters_; }

 private:
  struct PendingScan {
    const lake::Files* io = nullptr;
    std::shared_ptr<const lake::TableVersion> table;
    bool located = false;
    size_t view = 0;
  };

  // `use` is null if nothing is known of what the query needs.
  std::string QueryFor(const PendingScan& scan, const TableUse* use, bool is_utc);
  std::optional<std::string> LookUp(const PendingScan& scan, const lake::Table& table,
                                    std::span<const size_t> chosen, const TableUse& use);

  Engine& engine_;
  TemporaryObjects& objects_;
  std::vector<PendingScan> scans_;
  bool takes_join_filters_ = false;
};

}  // namespace tarn::sql
