#pragma once

#include <optional>
#include <stop_token>

#include "lake/compaction_plan.h"
#include "lake/key.h"
#include "lake/lake.h"

namespace tarn::lake {

struct CompactionCounts {
  int64_t files_rewritten = 0;
  int64_t files_written = 0;
};

// Carries out `plan`, which is for `table`, while others go on committing. Afterwards `table` is a
// version that has the result. If the inputs had an index of `key`, the outputs get one before they
// are committed, so that no writer has to wait for it.
CompactionCounts Compact(Lake& lake, Table& table, const CompactionPlan& plan,
                         const std::optional<KeySpec>& key, const std::stop_token& stop);

}  // namespace tarn::lake
