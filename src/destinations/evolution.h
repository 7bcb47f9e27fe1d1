// Schema evolution: plans the statements that change the columns of a warehouse's table.
#pragma once

#include <string>
#include <vector>

#include "destinations/warehouse.h"

namespace tarn::destinations {

// A warehouse column, and the id of the lake field that it mirrors.
struct Field {
  int id = 0;  // Negative for Tarn's own columns.
  Column column;
};
TARN_DECLARE_JSON(Field);

struct Evolution {
  Alteration alteration;
  bool creates = false;
  bool loses_values = false;  // A column of the lake is, or has been, dropped and added again.
  std::vector<int> emptied;   // The ids of those columns.
};

// `had` is the fields that the table was last given, and `present` the column names that it has
// now. They differ if an earlier evolution ran only in part, whose columns are then `pending`.
// Columns that were added in the warehouse are left alone.
Evolution Evolve(const Warehouse& warehouse, const TableName& table, const std::vector<Field>& had,
                 const std::vector<std::string>& pending, const std::vector<std::string>& present,
                 const std::vector<Field>& wanted);

}  // namespace tarn::destinations
