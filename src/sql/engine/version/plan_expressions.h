#pragma once

#include "core/json.h"
#include "sql/engine/expression.h"

namespace tarn::sql {

// Reads an expression of a plan that json_serialize_plan gave. A column's index is its place among
// the columns of the operator's input. What Expression cannot hold becomes unknown.
Expression ReadExpression(const Json& node);

// `value IN (...)` with the elements of a constant list. Unknown if `list` is anything else, or if
// its elements are not of the value's type or a narrower integer.
Expression InList(Expression value, const Json& list);

}  // namespace tarn::sql
