#include "iceberg/bounds.h"
#include "unit/sql/planner/pruning_fixture.h"

namespace tarn::sql {
namespace {

// The ids 0 to 9, 10 to 19 and 20 to 29 are in a file each.
class Pruning : public PruningFixture {
 protected:
  Pruning() {
    CreateLike(RowsWithIds(0, 0));
    for (int first : {0, 10, 20}) Insert(RowsWithIds(first, first + 10));
  }

  static std::string RowsWithIds(int first, int end) {
    return std::format(
        "SELECT i::INT AS id, i * 1.5::DOUBLE AS ratio, (i - 15)::DECIMAL(9, 2) AS price, "
        "printf('name %02d', i) AS name, DATE '1969-12-17' + i::INT AS day, "
        "TIMESTAMP '1969-12-17' + to_days(i::INT) AS at_local, "
        "to_timestamp((i - 15) * 86400) AS seen, if(i < 10, NULL, i >= 20) AS flag "
        "FROM range({}, {}) r(i)",
        first, end);
  }

  void ChangeSchema(const std::function<void(std::vector<iceberg::Field>&)>& change) {
    std::vector<iceberg::Field> fields = table.metadata.schema().fields;
    change(fields);
    table.metadata.SetSchema(fields);
  }

  const FileIndexes all = {0, 1, 2};
};

TEST_F(Pruning, BoundsLeaveExactlyTheFilesWithMatchingRows) {
  for (const char* condition : {"id = 10",
                                "id < 10",
                                "id <= 10",
                                "id > 19",
                                "id >= 19",
                                "12 > id",
                                "id = 99",
                                "id = '7'",
                                "id BETWEEN 11 AND 19",
                                "id IN (3, 25)",
                                "id > -1 AND id < 5",
                                "t.ID = 5",
                                "id = 2 * 5 + 1",
                                "id = 1 OR (id > 25 AND name <> 'x')",
                                "id = 1 AND random() < 2",
                                "flag IS NULL",
                                "flag IS NOT NULL",
                                "flag = true",
                                "id IS NULL",
                                "ratio < 15",
                                "ratio > 30",
                                "price < -5.5",
                                "price = 0",
                                "name = 'name 21'",
                                "name >= 'name 1'",
                                "day = '1970-01-01'",
                                "day < DATE '1969-12-27'",
                                "day > current_date",
                                "at_local >= '1970-01-06'",
                                "seen < TIMESTAMPTZ '1969-12-27 02:00:00+02'",
                                "seen > now() - INTERVAL 1 DAY",
                                "id IN (1, 2, 3, 4, 5, 6, 7, 8, 29, NULL)",
                                "id < 10.4",
                                "id = ANY([1.5, 2])",
                                "id = ANY([3, 25, NULL])",
                                "id = ANY([3]::SMALLINT[])",
                                "id IN [3, 25]",
                                "name = ANY(['name 03'])",
                                "starts_with(name, 'name 2')",
                                "id // 10 = 1",
                                "id / 4 > 6",
                                "time_bucket(INTERVAL 1 DAY, seen) = '1970-01-01'",
                                "id + 1 = 11",
                                "flag",
                                "NOT flag",
                                "flag <> true",
                                "flag IS NOT TRUE AND id > 9",
                                "name LIKE 'name 1%'",
                                "day = strptime('01/01/1970', '%d/%m/%Y')",
                                "at_local::DATE = '1970-01-01'",
                                "seen::DATE = '1970-01-01'",
                                "at_local > now()",
                                "year(day) = 1969",
                                "extract(month FROM seen) = 12",
                                "day(at_local) IN (17, 18)",
                                "strftime(seen, '%Y-%m-%d') = '1970-01-10'",
                                "date_trunc('month', seen) = '1970-01-01'",
                                "day - INTERVAL 2 DAY >= '1970-01-10'",
                                "epoch(seen) < -864000",
                                "floor(price) > 10",
                                "(seen AT TIME ZONE 'Asia/Tokyo')::DATE = '1970-01-01'",
                                "coalesce(flag, true)"}) {
    FileIndexes needed = NeededFor(condition);
    EXPECT_NE(needed, all) << condition;
    EXPECT_EQ(ReadFor(condition), needed) << condition;
  }
}

TEST_F(Pruning, PartitionsAloneLeaveExactlyTheFilesWithMatchingRows) {
  for (const auto& [transform, column, condition] :
       std::vector<std::tuple<std::string, size_t, std::string>>{
           {"bucket[3]", 0, "id = 15"},
           {"bucket[3]", 0, "id IN (15, 15)"},
           {"bucket[3]", 2, "price = 0"},
           {"bucket[3]", 3, "name = 'name 15'"},
           {"bucket[3]", 4, "day = '1970-01-01'"},
           {"truncate[10]", 0, "id = 15"},
           {"identity", 7, "flag IS NULL"},
           {"identity", 7, "flag > false"},
           {"year", 4, "day >= '1970-01-01'"},
           {"year", 4, "day > '1970-01-03'"},
           {"month", 6, "seen <= '1969-12-31'"}}) {
    CreateLike(RowsWithIds(0, 0));
    PartitionBy(transform, column);
    Insert(RowsWithIds(0, 30));
    for (lake::TableFile& file : table.files)
      file.data = {.partition = file.data.partition, .record_count = file.data.record_count};
    FileIndexes read = ReadFor(condition);
    EXPECT_LT(read.size(), table.files.size()) << transform << ": " << condition;
    EXPECT_EQ(read, NeededFor(condition)) << transform << ": " << condition;
  }
}

TEST_F(Pruning, AnyFunctionOfAPartitionsValueIsEvaluated) {
  CreateLike("SELECT '' AS region");
  PartitionBy("identity", 0);
  Insert("VALUES ('EU'), ('US'), ('a name that is longer than a bound'), (NULL)");
  for (const char* condition :
       {"lower(region) = 'eu'", "region = 'eu' COLLATE NOCASE", "region ILIKE '%bound'",
        "region <> 'EU'", "region NOT IN ('EU', 'US')", "coalesce(region, 'none') = 'none'",
        "length(region) > 2", "CASE WHEN region = 'EU' THEN 1 ELSE 2 END = 2",
        "region IS DISTINCT FROM 'US'"}) {
    EXPECT_EQ(ReadFor(condition), NeededFor(condition)) << condition;
    EXPECT_LT(NeededFor(condition).size(), 4) << condition;
  }
  // The query itself must report the value that cannot be cast.
  EXPECT_EQ(ReadFor("region::INT > 9").size(), 3);
}

TEST_F(Pruning, ConditionThatBoundsCannotDecideReadsEveryFile) {
  for (const char* condition :
       {"id = 1 OR random() < 2", "id = random()", "id = ratio", "NOT (id = 1 AND flag)",
        "name = 'NAME 01' COLLATE NOCASE", "name COLLATE NOCASE IN ('NAME 01')",
        "try_cast(name AS INT) > 9", "name = 1", "id = 'not a number'", "id % 10 = 1",
        "id <> ANY([1, 2])", "id // -10 > -5", "NOT list_contains([1, NULL], id)",
        "0 - id > -5 OR hour(seen) = 1", "id::VARCHAR > '5'",
        "at_local + INTERVAL 1 MONTH > '1970-02-10'", "strftime(seen, '%d %H') = '01 05'",
        "unknown = 1", "other.id = 1"}) {
    EXPECT_EQ(ReadFor(condition), all) << condition;
  }
}

TEST_F(Pruning, ConstantIsNotRoundedToTheColumnsType) {
  EXPECT_TRUE(std::ranges::contains(ReadFor("id < 10.4"), 1));
}

TEST_F(Pruning, NegativeZeroEqualsZero) {
  table.files[0].data.lower_bounds[table.metadata.schema().fields[1].id] = iceberg::BytesOf(0.0);
  EXPECT_EQ(ReadFor("ratio = '-0.0'::DOUBLE"), FileIndexes{0});
}

TEST_F(Pruning, BetweenComparesAsDoublesIfOneEndIsADouble) {
  CreateLike("SELECT 0::BIGINT AS x");
  Insert("SELECT 9007199254740993");
  Insert("SELECT 1::BIGINT");
  std::string condition = "x BETWEEN 0::DOUBLE AND 9007199254740992";
  EXPECT_EQ(NeededFor(condition), (FileIndexes{0, 1}));
  EXPECT_EQ(ReadFor(condition), (FileIndexes{0, 1}));
}

TEST_F(Pruning, FollowsAConditionThroughTheQuery) {
  // DuckDB pushes down the first condition, but not the others, which can fail.
  for (const char* condition :
       {"seen = '1970-01-01'", "seen::DATE = '1970-01-01'", "day(seen) = 1"}) {
    for (const char* query :
         {"WITH w AS (FROM $t) FROM w WHERE {}",
          "WITH w AS (SELECT id, seen FROM $t) SELECT sum(id) FROM w WHERE {}",
          "SELECT sum(id) FROM (FROM $t WHERE flag UNION ALL FROM $t WHERE NOT flag) WHERE {}",
          "FROM (SELECT moment AS seen FROM (SELECT id, seen AS moment FROM $t)) WHERE {}",
          "FROM (FROM $other UNION ALL FROM $t) WHERE {}",
          "FROM (SELECT seen, count(*) FROM $t GROUP BY ALL) WHERE {}",
          "FROM (FROM $t ORDER BY name) WHERE {}",
          "FROM (SELECT a.seen, b.name FROM $t a LEFT JOIN $other b USING (id)) WHERE {}",
          "FROM (SELECT b.name, a.seen FROM $other b JOIN $t a USING (id)) WHERE {}",
          "FROM (SELECT id FROM $other) b JOIN $t a ON a.id = b.id AND {}",
          "FROM (SELECT id FROM $other) b LEFT JOIN $t a ON a.id = b.id AND {}",
          "FROM $other WHERE id IN (SELECT id FROM $t WHERE {})",
          "FROM $other b WHERE EXISTS (FROM $t a WHERE a.name < b.name AND {})"}) {
      std::string text = std::vformat(query, std::make_format_args(condition));
      EXPECT_EQ(ReadBy(text), FileIndexes{1}) << text;
    }
  }
  EXPECT_EQ(ReadBy("FROM $t a JOIN $other b ON a.day = b.day WHERE b.day = '1970-01-01'"),
            FileIndexes{1});
  EXPECT_EQ(ReadBy("FROM $t AS a(ratio, id) WHERE ratio = 1"), FileIndexes{0});
}

TEST_F(Pruning, ScanThatIsReadTwiceHasTheFilesOfBoth) {
  EXPECT_EQ(ReadBy("FROM $t WHERE id = 1 UNION ALL FROM $t WHERE id = 25"), (FileIndexes{0, 2}));
  EXPECT_EQ(ReadBy("WITH w AS (FROM $t) FROM w a, w b WHERE a.id = 1 AND b.id = 25"),
            (FileIndexes{0, 2}));
  EXPECT_EQ(ReadBy("FROM $t WHERE id = 1 UNION ALL FROM $t"), all);
  EXPECT_EQ(ReadBy("FROM $t LIMIT 0"), FileIndexes{});
}

TEST_F(Pruning, ReadsEveryFileWhereFewerRowsCouldChangeTheResult) {
  for (const char* query :
       {"FROM $other b LEFT JOIN $t a ON a.id = b.id + 1 WHERE a.id IS NULL",
        "FROM $t a LEFT JOIN $other b ON a.id = 1",
        "FROM $t a FULL JOIN $other b ON a.id = b.id + 1 WHERE a.id IS NULL",
        "FROM $other b ASOF JOIN $t a ON b.id > a.id WHERE a.id = 1",
        "FROM $t a POSITIONAL JOIN range(1) WHERE a.id = 1",
        "FROM $other b ANTI JOIN $t a ON a.id = b.id + 1 WHERE id = 1",
        "FROM (FROM $t a ORDER BY id DESC LIMIT 5) WHERE id = 1",
        "FROM $t a WHERE id = 1 USING SAMPLE 5",
        "SELECT (SELECT count(*) FROM $t a WHERE b.id = 1) FROM $other b",
        "FROM (SELECT seen, sum(id) OVER () FROM $t) WHERE seen::DATE = '1970-01-01'",
        "FROM (SELECT max(seen) AS seen FROM $t GROUP BY flag) WHERE seen::DATE = '1970-01-01'",
        "FROM (SELECT seen FROM $t GROUP BY ROLLUP (seen)) WHERE seen::DATE IS NULL",
        "FROM (SELECT DISTINCT ON (flag) seen FROM $t) WHERE seen::DATE = '1970-01-01'",
        "FROM (SELECT a.seen FROM $other b LEFT JOIN $t a USING (id)) WHERE seen::DATE IS NULL",
        "FROM (SELECT b.seen FROM $other b JOIN $t a USING (id)) WHERE seen::DATE = '1970-01-01'",
        "SELECT id FROM $other b WHERE id = 1 UNION ALL SELECT count(*) FROM $t a"}) {
    EXPECT_EQ(ReadBy(query), all) << query;
  }
}

TEST_F(Pruning, TimeZoneMovesTheDayOfATimestamp) {
  for (const char* zone : {"America/Los_Angeles", "Pacific/Auckland"}) {
    engine.Run("SET TimeZone = " + QuoteLiteral(zone));
    for (const char* condition :
         {"seen::DATE = '1969-12-26'", "day(seen) = 26", "seen::TIMESTAMP < '1969-12-26 20:00'"}) {
      EXPECT_TRUE(std::ranges::includes(ReadFor(condition), NeededFor(condition)))
          << zone << ": " << condition;
      EXPECT_FALSE(std::ranges::contains(ReadFor(condition), 2)) << zone << ": " << condition;
    }
  }
}

TEST_F(Pruning, OffsetFromUtcDoesNotRiseWithTheTime) {
  std::string rows =
      "SELECT unnest(['2020-01-10', '2020-07-10', '2020-12-10'])::TIMESTAMPTZ AS seen";
  CreateLike(rows);
  Insert(rows);
  engine.Run("SET TimeZone = 'America/Los_Angeles'");
  EXPECT_EQ(ReadFor("timezone(seen) = -7 * 3600"), FileIndexes{0});
}

TEST_F(Pruning, DividesAsTheSessionDoes) {
  CreateLike("SELECT 1 AS id");
  for (const char* id : {"6", "7", "8"}) Insert(std::format("SELECT {} AS id", id));
  EXPECT_EQ(ReadFor("id / 2 = 3"), FileIndexes{0});
  engine.Run("SET integer_division = true");
  EXPECT_EQ(ReadFor("id / 2 = 3"), (FileIndexes{0, 1}));
  EXPECT_EQ(ReadFor("id = 15 / 2"), FileIndexes{1});
}

TEST_F(Pruning, FollowsColumnsThatAreRenamedWidenedOrAdded) {
  ChangeSchema([](std::vector<iceberg::Field>& fields) {
    fields[0].type.id = iceberg::TypeId::kLong;
    std::swap(fields[0].name, fields[2].name);
    fields.push_back({.id = 99, .name = "late", .type = {.id = iceberg::TypeId::kInt}});
  });
  EXPECT_EQ(ReadFor("price = 1"), FileIndexes{0});
  EXPECT_EQ(ReadFor("price > 4294967296"), FileIndexes{});
  EXPECT_EQ(ReadFor("id = 1"), FileIndexes{1});
  EXPECT_EQ(ReadFor("late IS NULL"), all);
}

TEST_F(Pruning, IgnoresBoundsThatAreOfAnotherType) {
  ChangeSchema([](std::vector<iceberg::Field>& fields) {
    fields[3].type.logical = "INTERVAL";
    fields[4].type.id = iceberg::TypeId::kTimestamp;
  });
  EXPECT_EQ(ReadFor("name = '1 day'"), all);
  EXPECT_EQ(ReadFor("day = TIMESTAMP '1970-01-02'"), all);
}

TEST_F(Pruning, ColumnNamedCurrentDateIsNoConstant) {
  ChangeSchema([](std::vector<iceberg::Field>& fields) { fields[5].name = "current_date"; });
  EXPECT_EQ(ReadFor("day = current_date"), all);
}

TEST_F(Pruning, SkipsAFileWhoseRowsAreAllDeleted) {
  table.files[0].deleted = AllRows(9);
  table.files[1].deleted = AllRows(10);
  EXPECT_EQ(ReadBy("FROM $t"), (FileIndexes{0, 2}));
}

}  // namespace
}  // namespace tarn::sql
