#pragma once

#include <map>
#include <optional>

#include "lake/draft.h"
#include "lake/key_index.h"

namespace tarn::lake {

// Rows that are to be written again as no longer current. That means reading them, and scattered
// rows touch most pages of a table, so they wait here and are all read in one pass.
class Retirements {
 public:
  // Replaces the end of a row that is already waiting.
  void Add(RowLocation at, int64_t end);
  // Leaves alone the rows that are already waiting.
  void Add(uint32_t file, const RowSet& rows, int64_t end);
  void Cancel(RowLocation at);

  // Nothing unless the row is waiting.
  std::optional<int64_t> EndOf(RowLocation at) const;

  // Replaces every waiting row of the draft by its retired form.
  void Apply(Draft& draft, const Layout& layout);

 private:
  struct FileRows {
    RowSet all;
    std::map<int64_t, RowSet> by_end;  // Compact, since a large transaction has one end.
  };

  static void ReadRetired(const Storage& storage, const TableFile& file, const Layout& layout,
                          const FileRows& waiting,
                          const std::function<void(const BatchPtr&)>& consume);

  std::map<uint32_t, FileRows> files_;
};

}  // namespace tarn::lake
