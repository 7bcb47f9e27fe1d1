#include "lake/erasure.h"

#include <algorithm>

#include "core/crypto.h"
#include "lake/compaction.h"
#include "lake/transaction.h"

namespace tarn::lake {
namespace {

// Each round has to rewrite only what another writer has made of the last one's inputs.
constexpr int kRounds = 10;

// The data files that only earlier snapshots have. An engine's expiry may be removing them.
std::vector<iceberg::DataFile> PastFiles(const Storage& storage, const Table& table) {
  std::set<std::string> seen;
  for (const TableFile& file : table.files) seen.insert(file.data.file_path);
  auto is_new = [&](const std::string& location) {
    if (!seen.insert(location).second) return false;
    if (IsInside(location, table.entry.location)) return storage.Exists(location);
    throw Error(ErrorKind::kInvalidInput,
                location + " lies outside the table's folder, where Tarn removes nothing",
                "Expire the snapshots that have it, and remove it yourself.");
  };
  std::vector<iceberg::DataFile> files;
  for (const iceberg::Snapshot& snapshot : table.metadata.snapshots) {
    if (!is_new(snapshot.manifest_list)) continue;
    std::vector<iceberg::ManifestFile> list = ReadManifestList(storage, snapshot);
    std::erase_if(list, [&](const iceberg::ManifestFile& manifest) {
      return !is_new(manifest.manifest_path);
    });
    ForEachLive(ReadManifests(storage, table.metadata, list, table.manifests),
                [&](const iceberg::ManifestEntry& entry) {
                  const iceberg::DataFile& file = entry.data_file;
                  if (file.content == iceberg::FileContent::kData && is_new(file.file_path))
                    files.push_back(file);
                });
  }
  return files;
}

// Remembers what it has read, since files never change.
class ErasedRows {
 public:
  ErasedRows(Lake& lake, const Table& table)
      : storage_(lake.files().storage),
        filter_(lake.Erased(table.entry.id), table.metadata.schema().fields) {}

  const RowSet& In(const TableFile& file) {
    auto known = by_file_.find(file.data.file_path);
    if (known != by_file_.end()) return known->second;
    return by_file_.emplace(file.data.file_path, filter_.FindIn(storage_, file.data)).first->second;
  }

 private:
  const Storage& storage_;
  KeyFilter filter_;
  DeletesByFile by_file_;
};

}  // namespace

ErasureTargets FindTargets(Lake& lake, const Table& table, const std::vector<int>& key,
                           const RowFinder& find) {
  const Storage& storage = lake.files().storage;
  KeyHasher hasher(Secret(lake.catalog().EnsureSetting(kErasureSalt, RandomHex(32))), key,
                   table.metadata.schema().fields);
  auto files =
      table.files | std::views::transform(&TableFile::data) | std::ranges::to<std::vector>();
  std::ranges::move(PastFiles(storage, table), std::back_inserter(files));

  ErasureTargets targets;
  std::set<std::string> present;
  std::set<std::string> past;
  for (size_t i = 0; const RowSet& found : find(files)) {
    const TableFile* current = i < table.files.size() ? &table.files[i] : nullptr;
    if (current && !found.isEmpty()) targets.files.insert(current->data.file_path);
    hasher.ForEach(storage, files[i++], found, [&](const std::string& hash, uint32_t row) {
      (current && !current->deleted.contains(row) ? present : past).insert(hash);
    });
  }
  targets.found = !present.empty() || !past.empty();
  if (!targets.found) return targets;
  for (const TableFile& file : table.files) {
    hasher.ForEach(storage, file.data, file.Remaining(), [&](const std::string& hash, uint32_t) {
      targets.rows += present.contains(hash) ? 1 : 0;
      past.erase(hash);  // The row lives on, and no longer matches.
    });
  }
  present.merge(past);
  if (!present.empty()) targets.keys[key] = std::move(present);
  return targets;
}

ErasureCounts EraseRows(Lake& lake, const std::string& table_id, const std::set<std::string>& files,
                        const std::stop_token& stop) {
  Table table{.entry = {.id = table_id}};
  CatchUp(lake, table);
  ErasedRows erased(lake, table);
  auto is_tainted = [&](const TableFile& file) {
    return !erased.In(file).isEmpty() || files.contains(file.data.file_path);
  };
  auto delete_rows = [&](Draft& draft) {
    for (size_t i = 0; i < draft.files().size(); ++i) draft.Delete(i, erased.In(draft.files()[i]));
    if (draft.changed() && !draft.table().entry.owner.empty()) draft.MarkEdited();
  };
  ErasureCounts counts;
  std::set<std::string> tainted;
  for (int round = 0; round < kRounds; ++round) {
    // Most of the reading is done here, before anyone has to wait for it.
    for (const TableFile& file : table.files) {
      if (is_tainted(file)) tainted.insert(file.data.file_path);
    }
    Amend(lake, table, delete_rows, stop);
    CompactionPlan plan;
    for (size_t i = 0; i < table.files.size(); ++i) {
      if (is_tainted(table.files[i])) plan.rewrites.push_back({i});
    }
    Compact(lake, table, plan, std::nullopt, stop);

    bool clean = std::ranges::none_of(table.files, is_tainted);
    auto expunge = [&](Draft& draft) {
      clean = std::ranges::none_of(draft.files(), is_tainted);
      counts.snapshots_expired = std::ssize(draft.table().metadata.snapshots);
      if (clean) draft.Expunge();
    };
    if (clean) Amend(lake, table, expunge, stop);
    counts.files_rewritten = std::ssize(tainted);
    if (clean) return counts;
  }
  throw Error(ErrorKind::kTransient,
              "other writers keep changing the files that must be rewritten");
}

}  // namespace tarn::lake
