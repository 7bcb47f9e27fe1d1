#pragma once

#include "sql/parser/statement.h"

namespace tarn::sql {

// Whether the statement's text shows that it takes next to no time or memory. Such statements are
// SET, SHOW of a name, transaction control, and a SELECT of constants, with which pools test a
// connection.
bool IsTrivial(const Statement& statement);

}  // namespace tarn::sql
