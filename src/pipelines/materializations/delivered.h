// The state that a materialization keeps for each table. The record in the warehouse is
// authoritative, since it commits with the rows.
#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "destinations/evolution.h"
#include "pipelines/materializations/collection.h"
#include "state/runs/control_requests.h"

namespace tarn::pipelines {

// The checkpoint in the warehouse.
struct Delivered {
  std::string into;        // As the project spells it. Empty until Tarn has claimed the table.
  std::string table_uuid;  // Empty until the table is first filled.
  int64_t snapshot_id = 0;
  int schema_id = 0;
  std::string erasure;
  std::string rules;
  std::vector<destinations::Field> fields;
  std::vector<std::string> pending;  // Columns that non-transactional DDL may have created.
  bool is_delta = false;
  int64_t resync = 0;
  int64_t batches = 0;
  // These three tell an erasure whether it can search the soft-deleted rows. They go by field id.
  std::map<int, std::string> salts;  // The salt id of each column that has hashes.
  std::set<int> emptied;   // Columns that were recreated, and so are NULL in earlier rows.
  std::set<int> resalted;  // Columns in which earlier rows are hashed in another way.
};
TARN_DECLARE_JSON(Delivered);

// The record in the state database.
struct BindingState {
  Delivered delivered;
  std::string table_id;
  // A snapshot with the same rows as the delivered one. It advances without a call to the
  // warehouse.
  int64_t reached = 0;
  int64_t next = 0;  // The snapshot that a commit of unknown outcome would have delivered.
  std::string error;
  // The warehouse table that it is bound to, and the last re-sync request from before that binding,
  // which does not apply to it.
  std::string into;
  int64_t earlier_resync = 0;
};
TARN_DECLARE_JSON(BindingState);

// Keyed by lake table name. If the warehouse has changed, each is read as having an unknown
// outcome.
using BindingStates = std::map<std::string, BindingState>;
BindingStates ReadBindingStates(state::Catalog& catalog, const MaterializationOptions& options);
void StoreBindingStates(state::Catalog& catalog, const state::Lease& lease,
                        const MaterializationOptions& options, const BindingStates& binding_states);

// What the next delivery of a table has to do.
struct Need {
  std::string refill;  // Why the table must be refilled. Empty if it need not be.
  std::optional<state::Resync> resync;
  std::optional<lake::Feed> feed;
  bool is_due = true;
};

// Throws if a refill would lose delta updates, unless a re-sync was requested.
Need FindNeed(lake::Lake& lake, const Binding& binding, const Collection& collection,
              const BindingState& binding_state, const state::ControlRequests& requests);

// `what` is "delta updates" or "soft-deleted rows".
Error WouldLose(const char* what, const std::string& reason);

}  // namespace tarn::pipelines
