// Carries out an erasure that has been recorded: in its table, and in all that is derived from it.
#pragma once

#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "lake/erasure/erasure.h"
#include "project/project.h"

namespace tarn::service {

struct ErasureReport {
  int64_t rows = 0;
  int64_t keys = 0;
  lake::ErasureCounts counts;
  int64_t files_removed = 0;
  bool searched_all = true;
  // Only of a search for people: why rows may remain that only the user can remove, and what else
  // the user should know.
  std::optional<Error> left;
  std::vector<std::string> warnings;
};

// The outcome of an erasure for one model, derived table or warehouse copy.
struct DownstreamReceipt {
  std::string name;
  std::string kind;  // "model", "derived table", "materialization" or "transformation"
  lake::ErasureCounts counts;
  int64_t files_removed = 0;
  std::string remains;  // Why it may still have the erased values. Empty if it has none.
  std::string hint;
};

state::LockGuard AwaitMaintenanceLock(lake::Lake& lake, const std::string& table_id);

// Does what is left of the table's erasure. The caller must hold the table's maintenance lock.
void FinishErasure(const project::Project& project, lake::Lake& lake, const std::string& table_id,
                   ErasureReport& report, const std::stop_token& stop);

// Carries the table's finished erasures to all that is derived from it, directly or not, and
// returns a receipt for each. A derived table comes after those that it is derived from.
std::vector<DownstreamReceipt> EraseDownstream(const project::Project& project, lake::Lake& lake,
                                               const std::string& table_id);

// The receipts that an erasure which finds rows is expected to have. Changes nothing.
std::vector<DownstreamReceipt> PreviewDownstream(const project::Project& project, lake::Lake& lake,
                                                 const std::string& table_id);

// Wipes the texts of errors and logs from the state database, its free pages and its journal.
void WipeErrors(lake::Lake& lake);

// The error for an unfinished erasure from `table`. The default reason is the exception being
// handled.
Error UnfinishedErasure(const std::string& table, const Error& reason = CurrentError());

// Finishes the erasures that no process is working on, and purges the history of derived tables
// that have been rebuilt since an erasure, a hash or a block. Throws if one is still unfinished.
void FinishErasures(const project::Project& project, lake::Lake& lake, const std::stop_token& stop);

}  // namespace tarn::service
