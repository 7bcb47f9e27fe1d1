#include <gtest/gtest.h>

#include "clients/duckdb/duckdb.h"
#include "core/value_text.h"
#include "sql/engine/version/known_faults.h"

namespace tarn::sql {
namespace {

TEST(DuckDbVersion, IsTheOneWhoseFaultsAreKnown) {
  DuckDb duckdb;
  EXPECT_EQ(ValueText(*Unwrap(duckdb.Fetch("SELECT version()")->Next())->column(0), 0),
            kDuckDbVersion)
      << "See 'Moving to another DuckDB' in docs/development.md.";
}

}  // namespace
}  // namespace tarn::sql
