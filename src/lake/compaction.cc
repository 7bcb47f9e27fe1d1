#include "lake/compaction.h"

#include <algorithm>

#include "core/threads.h"
#include "lake/key_index.h"
#include "lake/transaction.h"

namespace tarn::lake {
namespace {

// A commit takes rewrites until they have this many rows or files, which bounds both its memory
// and what a crash can waste.
constexpr int64_t kCommitRows = kDataFileRows / 2;
constexpr size_t kCommitFiles = 2000;
// For many small rewrites, which mostly wait for the storage.
constexpr size_t kRewriters = 2;

Rewritten Prepare(const Files& io, const Table& table, const std::vector<size_t>& indexes,
                  const std::optional<KeySpec>& key, const std::stop_token& stop) {
  std::vector<TableFile> inputs;
  inputs.reserve(indexes.size());
  for (size_t index : indexes) inputs.push_back(table.files[index]);
  Rewritten rewritten = RewriteFiles(io, table.metadata, inputs, stop);
  const std::string& id = table.entry.id;
  for (const auto& [input, moves] : rewritten.moves) moves.Save(io, id, input);
  if (key && std::ranges::any_of(inputs, [&](const TableFile& input) {
        return KeyIndex::IsCached(io, id, input.data, *key);
      })) {
    for (const iceberg::DataFile& output : rewritten.outputs) KeyIndex::Open(io, id, output, *key);
  }
  return rewritten;
}

// How many of `rewrites` go into the next commit.
size_t NextBatch(const Table& table, std::span<const std::vector<size_t>> rewrites) {
  size_t count = 0;
  size_t files = 0;
  for (int64_t rows = 0; count < rewrites.size(); ++count) {
    for (size_t index : rewrites[count]) rows += table.files[index].remaining_rows();
    files += rewrites[count].size();
    if (count > 0 && (rows > kCommitRows || files > kCommitFiles)) break;
  }
  return count;
}

}  // namespace

CompactionCounts Compact(Lake& lake, Table& table, const CompactionPlan& plan,
                         const std::optional<KeySpec>& key, const std::stop_token& stop) {
  const Table planned = table;
  CompactionCounts counts;
  std::span<const std::vector<size_t>> rest = plan.rewrites;
  for (bool last = false; !last;) {
    std::vector<Rewritten> rewrites(NextBatch(planned, rest));
    ParallelFor(rewrites.size(), kRewriters, [&](size_t i) {
      rewrites[i] = Prepare(lake.files(), planned, rest[i], key, stop);
    });
    rest = rest.subspan(rewrites.size());
    last = rest.empty();

    bool outdated = false;
    auto change = [&](Draft& draft) {
      // The outputs might lack what the table now asks of its files.
      outdated =
          iceberg::Definition(draft.table().metadata) != iceberg::Definition(planned.metadata);
      if (outdated) return;
      draft.Replace(rewrites);
      if (last) draft.MergeDeleteFiles(plan.delete_files);
    };
    Amend(lake, table, change, stop);
    for (const Rewritten& rewritten : rewrites) {
      if (outdated) {
        for (const iceberg::DataFile& output : rewritten.outputs)
          lake.files().storage.Remove(output.file_path);
      } else {
        counts.files_rewritten += std::ssize(rewritten.moves);
        counts.files_written += std::ssize(rewritten.outputs);
      }
    }
    last |= outdated;
  }
  return counts;
}

}  // namespace tarn::lake
