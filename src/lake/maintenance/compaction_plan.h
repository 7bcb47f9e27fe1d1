// Decides which files are worth compacting. It does no I/O. docs/maintenance.md gives the rules.
#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "lake/table/table.h"

namespace tarn::lake {

enum class Effort : uint8_t {
  kBackground,  // More commits will follow, so do only the rewrites that pay for themselves.
  kClosing,     // A sync has ended, and the table may be idle for long.
  kFull,        // Someone has asked for full compaction.
};

// Which files to plan for when another engine shares the compaction. That engine gets the heavy
// files: those larger than a row group that are worth rewriting alone. Tarn keeps the light ones,
// since the small files of frequent commits would pile up while the engine starts.
enum class Share : uint8_t { kAll, kLight, kHeavy };

struct CompactionPlan {
  // Each rewrite lists the indexes of files that together make at most about one full file.
  std::vector<std::vector<size_t>> rewrites;
  std::set<std::string> delete_files;  // The names of the delete files to merge.

  bool empty() const { return rewrites.empty() && delete_files.empty(); }
};

CompactionPlan PlanCompaction(const Table& table, Effort effort, int64_t now_millis,
                              Share share = Share::kAll);

// The earliest time after `now_millis` at which the plan may differ, if the table does not change.
int64_t NextRest(const Table& table, int64_t now_millis);

// How many of the plan's first rewrites together need little memory and CPU time.
size_t CountCheapRewrites(const Table& table, const CompactionPlan& plan);

}  // namespace tarn::lake
