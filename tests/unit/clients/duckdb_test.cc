#include "clients/duckdb/duckdb.h"

#include <gtest/gtest.h>

#include "core/value_text.h"

namespace tarn {
namespace {

TEST(DuckDbClient, ResultThatIsLeftUnreadNeitherBlocksNorEndsTheTransaction) {
  DuckDb duckdb;
  duckdb.Run("SET threads = 2; BEGIN; CREATE TEMP TABLE kept AS SELECT 7");
  // DuckDB buffers 62 batches, and this query's search never ends after 68. So within the first few
  // batches that are read, a thread of DuckDB's is left searching.
  for (int batches = 1; batches <= 6; ++batches) {
    for (int round = 0; round < 5; ++round) {
      auto rows = duckdb.Query("FROM range(10000000000000) r(i) WHERE hash(i) = 0 OR i < 140000");
      for (int read = 0; read < batches; ++read) ASSERT_NE(Unwrap(rows->Next()), nullptr);
      EXPECT_EQ(ValueText(*Unwrap(duckdb.Fetch("FROM kept")->Next())->column(0), 0), "7");
    }
  }
  duckdb.Run("COMMIT");
}

}  // namespace
}  // namespace tarn
