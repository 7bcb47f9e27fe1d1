// Decides what a sync does with each table. Planning changes nothing, so `tarn plan` can show what
// `tarn sync` will do.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/error.h"
#include "pipelines/cdc/planner/path_checks.h"
#include "pipelines/checkpoint.h"
#include "state/runs/control_requests.h"

namespace tarn::pipelines {

struct PlanInputs {
  const ConnectionOptions& options;
  SavedState saved;
  std::vector<database::Table> tables;
  state::ControlRequests requests;
  std::vector<state::TableEntry> lake_tables;  // Includes views.
  std::string storage_root;
  // If set, why the stream cannot continue from its offset.
  std::optional<std::string> broken;
  // The tables, by id, that this sync has found to need a new copy, or to have failed.
  std::map<std::string, std::string> must_copy;
  std::map<std::string, Error> failed;
  // The source's own tables by name, each with why it is not in `tables`.
  std::map<std::string, std::string> system_tables;
  PathSearch search;
  // The tables, by id, whose stream has delivered the first values against which a private JSON
  // path can be checked.
  std::set<std::string> have_first_values;
};

enum class Action : uint8_t {
  kCreate,
  kCopy,
  kResume,
  kPoll,
  kChange,
  kRename,
  kStream,
  kStop,
  kFail,
  kSkip
};
NLOHMANN_JSON_SERIALIZE_ENUM(Action, {{Action::kCreate, "create"},
                                      {Action::kCopy, "copy"},
                                      {Action::kResume, "resume"},
                                      {Action::kPoll, "poll"},
                                      {Action::kChange, "change"},
                                      {Action::kRename, "rename"},
                                      {Action::kStream, "stream"},
                                      {Action::kStop, "stop"},
                                      {Action::kFail, "fail"},
                                      {Action::kSkip, "skip"}})

struct TablePlan {
  TableState state;  // The state after the plan is committed.
  Action action = Action::kSkip;
  std::string reason;
  std::optional<database::Table> table;
  // Changes to the lake table's schema: one for the plan's own commit, and one for when the copy is
  // merged.
  std::optional<lake::Reshaping> reshape_now;
  std::optional<lake::Reshaping> reshape_later;
  bool renamed = false;
  bool removes_view_rows = false;  // See RemoveViewRows.
  // The source table was dropped. It streams only until its last changes have arrived.
  bool dropped = false;
  std::optional<Error> error;
  std::vector<int> unchecked_columns;  // See PathChecker::Check.
  std::string notice;   // Tells of private columns that the table has just inherited.
  std::string warning;  // Warns of columns that may be private, but were not inherited.
};

// Returns a plan for each table that is selected or has a lake table, in order of lake name.
std::vector<TablePlan> PlanTables(const PlanInputs& inputs);

}  // namespace tarn::pipelines
