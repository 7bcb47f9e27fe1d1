// Random conditions on random files of every type and partition transform. Pruning must keep each
// file in which DuckDB finds a matching row.
#include <random>

#include "unit/sql/planner/pruning_fixture.h"

namespace tarn::sql {
namespace {

using SqlTexts = std::vector<std::string>;

struct PrunedType {
  std::string name;
  SqlTexts values;  // At the edges of bounds and partitions. Conditions compare with them too.
  SqlTexts other_constants;  // Of other types, so that DuckDB casts the column or the constant.

  friend void PrintTo(const PrunedType& type, std::ostream* out) { *out << type.name; }
};

std::vector<PrunedType> PrunedTypes() {
  SqlTexts numbers = {"0.5",         "-10.5",      "0.095",
                      "0.1::DOUBLE", "0.1::FLOAT", "9007199254740992::DOUBLE",
                      "16777217",    "0",          "10"};
  SqlTexts times = {"DATE '1970-01-01'", "TIMESTAMP '1970-01-01 00:00:01'",
                    "TIMESTAMPTZ '1970-02-01'"};
  std::string long_text = "'a long string that goes on beyond its bounds";
  return {{"INT", {"-2147483647", "-11", "-10", "-1", "0", "9", "10", "2147483647"}, numbers},
          {"BIGINT", {"-1", "0", "9007199254740992", "9007199254740993"}, numbers},
          {"FLOAT", {"'NaN'", "'-inf'", "0.1", "'-0.0'", "0", "16777216"}, numbers},
          {"DOUBLE", {"'NaN'", "'inf'", "0.1", "'-0.0'", "0", "-1e300"}, numbers},
          {"DECIMAL(9, 2)", {"-0.11", "-0.1", "0", "0.09", "0.1", "10"}, numbers},
          {"VARCHAR",
           {"''", "'1'", "'A'", "'a'", "'é'", "'🦆🦆🦆'", long_text + "'", long_text + "!'",
            long_text + "é'"}},
          {"BLOB", {"''", R"('\x00')", R"('\x7F')", R"('\x80a')", "unhex(repeat('FF', 40))"}},
          {"UUID",
           {QuoteLiteral(std::string(32, '0')), QuoteLiteral(std::string(32, '7')),
            QuoteLiteral(std::string(32, '8')), QuoteLiteral(std::string(32, 'f'))}},
          {"BOOLEAN", {"true", "false"}},
          {"DATE",
           {"'1968-12-31'", "'1969-12-31'", "'1970-01-01'", "'1970-02-01'", "'2024-02-29'"},
           times},
          {"TIME", {"'00:00'", "'12:00:00.000001'", "'23:59:59'"}},
          {"TIMESTAMP",
           {"'1969-12-31 23:59:59.999999'", "'1970-01-01'", "'1970-01-01 00:59:59'", "'1970-02-01'",
            "'1970-01-31 12:00'", "'1970-10-25 01:30'"},
           times},
          {"TIMESTAMPTZ",
           {"'1969-12-31 23:30:00+00'", "'1970-01-01 00:00:00+00'", "'1970-01-31 20:00:00+00'",
            "'1970-10-25 08:50:00+00'", "'1970-10-25 09:10:00+00'"},
           times}};
}

SqlTexts FunctionsOf(const std::string& type) {
  if (type == "VARCHAR")
    return {"lower({})", "left({}, 1)", "length({})", "coalesce({}, 'a')", "({} LIKE 'a l%')"};
  if (type.contains("INT") || type.starts_with("DECIMAL"))
    return {"{}::DOUBLE", "{}::FLOAT", "{}::HUGEINT + 5", "floor({})",      "{} % 3",
            "{} // 3",    "{} / 3",    "abs({})",         "coalesce({}, 0)"};
  if (type == "FLOAT" || type == "DOUBLE")
    return {"{}::DOUBLE", "floor({})", "TRY_CAST({} AS INT)", "abs({})"};
  if (type != "DATE" && !type.starts_with("TIMESTAMP")) return {"{}::VARCHAR", "({} IS NULL)"};
  return {"{}::DATE",
          "{}::TIMESTAMP",
          "{}::TIMESTAMPTZ",
          "year({})",
          "month({})",
          "dayofweek({})",
          "hour({})",
          "epoch({})",
          "time_bucket(INTERVAL 7 HOUR, {})",
          "date_trunc('month', {})",
          "date_trunc('hour', {})",
          "strftime({}, '%Y-%m')",
          "strftime({}, '%d %H')",
          "({} + INTERVAL 1 DAY)",
          "({} + INTERVAL 1 MONTH)",
          "timezone('Asia/Kolkata', {}::TIMESTAMPTZ)::DATE"};
}

// The parameters are the type of the column `x`, and the seed.
class PruningModel : public PruningFixture,
                     public testing::WithParamInterface<std::tuple<PrunedType, int>> {
 protected:
  size_t Draw(size_t below) { return random() % below; }
  std::string Pick(const SqlTexts& choices) { return choices[Draw(choices.size())]; }

  std::string Value() {
    return std::format("({})::{}", Draw(8) == 0 ? "NULL" : Pick(type.values), type.name);
  }

  std::string Constant() {
    if (Draw(2) == 0) return Value();
    return Pick(type.other_constants.empty() ? type.values : type.other_constants);
  }

  // Each draw is a statement of its own, so that a seed means the same with every compiler.
  std::string Condition(int depth) {
    std::string negation = Pick({"", "", "", "NOT "});
    if (depth > 0 && Draw(3) == 0) {
      std::string left = Condition(depth - 1);
      std::string right = Condition(depth - 1);
      return std::format("{}({} {} {})", negation, left, Pick({"AND", "OR"}), right);
    }
    std::string first = Constant();
    std::string second = Constant();
    std::string comparison = Pick({"=", "=", "<", "<=", ">", ">=", "<>"});
    if (Draw(3) == 0) {
      // A function of the column, against the same function of a value.
      std::string function = Pick(FunctionsOf(type.name));
      auto of = [&](const std::string& value) {
        return std::vformat(function, std::make_format_args(value));
      };
      first = of(Value());
      second = of(Value());
      return Pick({std::format("{} {} {}", of("x"), comparison, first),
                   std::format("{} {}IN ({}, {})", of("x"), negation, first, second)});
    }
    std::string value = Value();
    std::string other = Value();
    return Pick({std::format("x {} {}", comparison, first),
                 std::format("{} {} x", first, comparison),
                 std::format("x {}BETWEEN {} AND {}", negation, first, second),
                 std::format("x {}IN ({}, {})", negation, first, second),
                 std::format("{}x = ANY([{}, {}])", negation, value, other),
                 std::format("x IS {}NULL", negation)});
  }

  void InsertRandomRows(size_t count) {
    SqlTexts rows(count);
    for (std::string& row : rows) row = "(" + Value() + ")";
    Insert("VALUES " + Join(rows, ", "));
  }

  const PrunedType& type = std::get<0>(GetParam());
  std::mt19937 random{static_cast<uint32_t>(std::get<1>(GetParam()))};
};

TEST_P(PruningModel, KeepsEveryFileWithAMatchingRow) {
  CreateLike(std::format("SELECT NULL::{} AS x", type.name));
  for (size_t count : {1, 2, 2, 3}) InsertRandomRows(count);
  for (const char* transform : {"identity", "void", "bucket[3]", "truncate[1]", "truncate[10]",
                                "year", "month", "day", "hour"}) {
    if (!iceberg::Transform::Parse(transform)->Accepts(table.metadata.schema().fields[0].type))
      continue;
    PartitionBy(transform, 0);
    InsertRandomRows(4);
  }
  // Other engines may write no bounds.
  for (lake::TableFile& file : table.files) {
    if (Draw(5) == 0)
      file.data = {.partition = file.data.partition, .record_count = file.data.record_count};
  }

  // With its statistics, DuckDB may drop a condition on a cast between time zones.
  engine.Disable("statistics_propagation");
  size_t skipped = 0;
  for (const char* zone : {"UTC", "Asia/Tokyo", "America/Los_Angeles"}) {
    engine.Run("SET TimeZone = " + QuoteLiteral(zone));
    for (int round = 0; round < 15; ++round) {
      std::string condition = Condition(2);
      FileIndexes read = ReadFor(condition);
      FileIndexes needed = NeededFor(condition);
      ASSERT_TRUE(std::ranges::includes(read, needed))
          << condition << " in " << zone << " reads " << testing::PrintToString(read)
          << " but needs " << testing::PrintToString(needed);
      skipped += table.files.size() - read.size();
    }
  }
  EXPECT_GT(skipped, 0);
}

INSTANTIATE_TEST_SUITE_P(Short, PruningModel,
                         testing::Combine(testing::ValuesIn(PrunedTypes()), testing::Values(0)));
INSTANTIATE_TEST_SUITE_P(DISABLED_Long, PruningModel,
                         testing::Combine(testing::ValuesIn(PrunedTypes()), testing::Range(1, 25)));

}  // namespace
}  // namespace tarn::sql
