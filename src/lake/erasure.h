// The steps of an erasure, in order. Each may be repeated. The caller has the table's maintenance
// duty throughout. docs/architecture.md says why they suffice.
#pragma once

#include <functional>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "lake/lake.h"

namespace tarn::lake {

// For each of `files`, the rows that are to go, deleted or not.
using RowFinder = std::function<std::vector<RowSet>(std::span<const iceberg::DataFile> files)>;

struct ErasureTargets {
  catalog::KeyHashes keys;
  std::set<std::string> files;  // Those of the current snapshot that have a row that was found.
  bool found = false;           // In any snapshot, or it cannot be ruled out.
  int64_t rows = 0;             // That the table has with those keys.
};

// Looks through the files of all snapshots. Changes nothing but for making the lake's salt.
ErasureTargets FindTargets(Lake& lake, const Table& table, const std::vector<int>& key,
                           const RowFinder& find);

struct ErasureCounts {
  int64_t files_rewritten = 0;
  int64_t snapshots_expired = 0;
};

// Deletes the rows with remembered keys, rewrites the files that have any, and `files`, and drops
// the table's past. Afterwards nothing that the table leads to has a trace of them.
ErasureCounts EraseRows(Lake& lake, const std::string& table_id, const std::set<std::string>& files,
                        const std::stop_token& stop);

}  // namespace tarn::lake
