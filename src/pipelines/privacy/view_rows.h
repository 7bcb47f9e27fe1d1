// Removes what a view has synced, once a column that it renamed or computed from becomes private.
// Tarn cannot tell which of the view's columns have those values, so all its rows go.
#pragma once

#include "lake/commit/table_update.h"
#include "lake/table/lake.h"
#include "pipelines/table/table_state.h"

namespace tarn::pipelines {

// Call it when the view is about to be synced, to record what its rows will be made from.
void RecordViewInputs(TableState& state, const database::Table& view);

// Call it when the view is planned, even if it then stops. It completes the record where that
// predates a rename in the source, or where an earlier release has kept none.
void RefreshViewInputs(TableState& state, const database::Table& view);

// If the view's stored rows may show a private column, changes `state` to that of an emptied table
// and returns true. The caller must commit `state` together with RemoveViewRows.
bool PlanRemovalOfViewRows(const ConnectionOptions& options, const PrivateTables& originals,
                           TableState& state);

// Deletes all rows and earlier snapshots. Warehouses then drop their past rows of the table too.
void RemoveViewRows(lake::Lake& lake, const TableState& state, lake::TableUpdate& update);

}  // namespace tarn::pipelines
