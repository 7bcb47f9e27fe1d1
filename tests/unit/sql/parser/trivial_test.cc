#include "sql/parser/trivial.h"

#include <gtest/gtest.h>

namespace tarn::sql {
namespace {

TEST(SqlTrivial, OnlyStatementsThatCannotGrowAreTrivial) {
  for (const char* text : {"SELECT 1", "select 'a' AS b, pg_catalog.version()", "COMMIT",
                           "SET statement_timeout = '1s'", "SHOW statement_timeout"})
    EXPECT_TRUE(IsTrivial(ParseStatement(text))) << text;
  for (const char* text : {"SELECT 1 FROM t", "FROM t", "SELECT len(range(9))", "DELETE FROM t",
                           "SELECT 1 UNION TABLE t", "SET VARIABLE x = 1"})
    EXPECT_FALSE(IsTrivial(ParseStatement(text))) << text;
}

}  // namespace
}  // namespace tarn::sql
