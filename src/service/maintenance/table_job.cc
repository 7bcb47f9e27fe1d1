#include "service/maintenance/table_job.h"

#include <set>

#include "core/thread_pool.h"

namespace tarn::service {

size_t TablesAtOnce(const lake::Files& files) {
  return IsRemote(files.root) ? Width(Bound::kIo) : 2 * lake::LargeCompactionsAtOnce();
}

std::vector<state::TableEntry> WithStores(lake::Lake& lake,
                                          std::vector<state::TableEntry> entries) {
  std::set<std::string> owners;
  for (const state::TableEntry& entry : entries) owners.insert(entry.owner);
  for (const state::TableEntry& hidden : lake.catalog().HiddenTables()) {
    if (owners.contains(hidden.owner)) entries.push_back(hidden);
  }
  return entries;
}

std::string DescribeFailure(const state::TableEntry& entry) {
  return CurrentError().Within("cannot maintain " + entry.Title()).Describe();
}

}  // namespace tarn::service
