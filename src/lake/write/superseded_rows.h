#pragma once

#include <bitset>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "lake/commit/table_update.h"
#include "lake/index/key_index.h"

namespace tarn::lake {

// Collects rows that must be rewritten as no longer current. Rewriting means reading them, and
// scattered rows touch most pages of a table, so they wait here and are all read in one pass.
class SupersededRows {
 public:
  // Replaces the end of a row that is already waiting.
  void Add(RowLocation at, int64_t end);
  // Adds `rows`, but keeps the end of those that are already waiting.
  void Add(uint32_t file, const RowSet& rows, int64_t end);

  // The row's end, or nullopt if the row is not waiting.
  std::optional<int64_t> EndOf(RowLocation at) const;

  // Replaces each waiting row in `update` by a copy that is marked as no longer current.
  void Apply(TableUpdate& update, const Layout& layout);

 private:
  static constexpr uint32_t kBlockRows = 256;

  // The rows of one block that have the same end.
  struct Group {
    int64_t end = 0;
    std::bitset<kBlockRows> rows;
  };

  // The waiting rows of one file. Grouping them in blocks keeps this small when a large transaction
  // gives all rows one end, and quick to search when every row has its own.
  struct FileRows {
    RowSet all;
    std::unordered_map<uint32_t, std::vector<Group>> blocks;

    void Set(uint32_t row, int64_t end);
    // The row must be in `all`.
    int64_t EndOf(uint32_t row) const;
  };

  std::map<uint32_t, FileRows> files_;
};

}  // namespace tarn::lake
