#pragma once

#include <map>
#include <optional>
#include <span>
#include <variant>
#include <vector>

#include "core/change_batch.h"
#include "lake/draft.h"
#include "lake/key_index.h"

namespace tarn::lake {

// Fills in the values that updates left out. Each is in an earlier row of the same changes, or in
// the table, under the key that the row had before.
class UnchangedValues {
 public:
  // Where the row was before a change: a row of the changes, a row of the table, or nowhere.
  using Origin = std::variant<std::monostate, int32_t, RowLocation>;

  // `prior` has an entry for each row of `changes`: the last version of that row's own key.
  UnchangedValues(const ChangeBatch& changes, std::span<const Origin> prior);

  // Whether a value that the row left out is nowhere.
  bool Lacks(int32_t row) const;

  // The given `rows` of the changes, made whole. Throws kConflict if a value is nowhere.
  BatchPtr Complete(const Draft& draft, std::span<const int32_t> rows) const;

 private:
  const ChangeBatch& changes_;
  std::map<int32_t, std::vector<std::optional<Origin>>> origins_;  // By column, then row.
};

}  // namespace tarn::lake
