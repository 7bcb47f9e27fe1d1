// Keeps erased rows from returning to the lake when a source sends them again.
#pragma once

#include <string>
#include <vector>

#include "lake/table/lake.h"
#include "pipelines/checkpoint.h"
#include "state/privacy/subjects.h"

namespace tarn::pipelines {

// The other columns of an inferred table that have another spelling of `column`'s name in the
// source, such as `user_2` for `User` beside `user`. They name the same people.
std::vector<state::SubjectColumn> OtherSpellingsOf(const state::SubjectColumn& column,
                                                   const Mapping& mapping);

// The filter that removes erased rows from a table with that mapping. Until the table has subject
// columns of its own, as during its first copy, the filter uses those that `subjects` lists for its
// name. Throws if erased rows could not be recognised.
lake::KeyFilter ErasureFilter(lake::Lake& lake, const std::string& table_id,
                              const state::TableName& name, const Mapping& mapping);

// Like ErasureFilter, for a table of a database. It first copies any erased keys that the table
// inherits, and rewrites a copy's log from before an erasure without the erased rows.
lake::KeyFilter PrepareErasureFilter(lake::Lake& lake, const std::string& connection,
                                     TableState& state);

}  // namespace tarn::pipelines
