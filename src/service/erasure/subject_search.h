// Searches one table for erased people. It needs only their hashes, so any process can finish it.
#pragma once

#include "lake/erasure/subject_rows.h"
#include "project/project.h"
#include "service/erasure/erasure_steps.h"

namespace tarn::service {

// Finds the rows that belong to an erased person, and describes them in `report`. Changes nothing.
// See lake::FindSubjectRows for `elsewhere`.
lake::SubjectRows FindSubjectRowsIn(lake::Lake& lake, const lake::Table& table,
                                    const lake::SubjectFilter& filter, ErasureReport& report,
                                    std::span<const BatchPtr> elsewhere = {});

// Remembers the keys of the rows that belong to an erased person, and adds an erasure job if the
// table or a warehouse has any. Does nothing if the table has already been searched. The caller
// must hold the table's maintenance lock.
void SearchForSubjects(const project::Project& project, lake::Lake& lake,
                       const state::TableEntry& entry, ErasureReport& report);

// If a search for people has set state::Removals::unsearched to `reason`, returns it as an error
// that says what to do.
std::optional<Error> LeftBySubjectSearch(const std::string& table, const std::string& reason);

Error UnsearchedWarehouse();

}  // namespace tarn::service
