// Rewrites the SQL that DuckDB computes wrongly into SQL of the same meaning that it gets right.
#pragma once

#include <optional>
#include <string>

#include "core/json.h"

namespace tarn::sql {

class Engine;

// TRY(x) gives other rows' values, or crashes, where it is computed for only some rows: in a CASE,
// in COALESCE, or after another condition. This moves each into a lambda, which gets rows of its
// own. Engine calls it on all that it runs.
std::string WithSoundTry(const std::string& sql);

// The same query, but with the names that its columns have before WithSoundTry changes their text.
std::string WithNamesKept(Engine& engine, const std::string& query);

// Once range or generate_series of timestamps has given no values for one row of a lateral join,
// it gives none for later rows. This unnests the list function of the same name instead. `tree` is
// the query's syntax tree. Returns nullopt if there is nothing to rewrite.
std::optional<std::string> WithSoundSeries(const std::string& query, const Json& tree);

}  // namespace tarn::sql
