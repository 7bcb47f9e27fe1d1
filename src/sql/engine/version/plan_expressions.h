#pragma once

#include "core/json.h"
#include "sql/engine/expression.h"

namespace tarn::sql {

// Reads an expression of a plan that json_serialize_plan gave. A column's index is its place among
// the columns of the operator's input. What Expression cannot hold becomes unknown.
Expression ReadExpression(const Json& node);

}  // namespace tarn::sql
