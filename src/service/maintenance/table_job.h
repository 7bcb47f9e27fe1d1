// The maintenance of one table, as commands and the background both run it.
#pragma once

#include <string>
#include <vector>

#include "lake/maintenance/table_maintainer.h"
#include "project/project.h"

namespace tarn::service {

// How many tables are maintained at once. It is more than can have a large compaction at once, so
// the other tables always get their turn.
size_t TablesAtOnce(const lake::Files& files);

// An external engine may rely on its own tables' snapshots and files, so only `tarn maintain`
// touches them.
inline bool IsMaintainedUnasked(const state::TableEntry& entry) {
  return !entry.owner.empty() || entry.by_sql;
}

// Adds the hidden state tables of the models among `entries`.
std::vector<state::TableEntry> WithStores(lake::Lake& lake, std::vector<state::TableEntry> entries);

// Call it while an exception is being handled.
std::string DescribeFailure(const state::TableEntry& entry);

}  // namespace tarn::service
