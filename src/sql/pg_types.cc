#include "sql/pg_types.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <format>

#include "core/text.h"

namespace tarn::sql {
namespace {

using enum PgOid;

constexpr auto kScalars = std::to_array<PgScalar>({
    {kBool, 1000, "bool", "boolean", 1, 'B', "BOOLEAN"},
    {kBytea, 1001, "bytea", "bytea", -1, 'U', "BLOB"},
    {kChar, 1002, "char", "\"char\"", 1, 'Z', "VARCHAR"},
    {kName, 1003, "name", "name", 64, 'S', "VARCHAR"},
    {kInt8, 1016, "int8", "bigint", 8, 'N', "BIGINT"},
    {kInt2, 1005, "int2", "smallint", 2, 'N', "SMALLINT"},
    {kInt4, 1007, "int4", "integer", 4, 'N', "INTEGER"},
    {kText, 1009, "text", "text", -1, 'S', "VARCHAR"},
    {kOid, 1028, "oid", "oid", 4, 'N', "BIGINT"},
    {kJson, 199, "json", "json", -1, 'U', "JSON"},
    {kFloat4, 1021, "float4", "real", 4, 'N', "FLOAT"},
    {kFloat8, 1022, "float8", "double precision", 8, 'N', "DOUBLE"},
    {kBpchar, 1014, "bpchar", "character", -1, 'S', "VARCHAR"},
    {kVarchar, 1015, "varchar", "character varying", -1, 'S', "VARCHAR"},
    {kDate, 1182, "date", "date", 4, 'D', "DATE"},
    {kTime, 1183, "time", "time without time zone", 8, 'D', "TIME"},
    {kTimestamp, 1115, "timestamp", "timestamp without time zone", 8, 'D', "TIMESTAMP"},
    {kTimestampTz, 1185, "timestamptz", "timestamp with time zone", 8, 'D', "TIMESTAMPTZ"},
    {kInterval, 1187, "interval", "interval", 16, 'T', "INTERVAL"},
    {kTimeTz, 1270, "timetz", "time with time zone", 12, 'D', "TIMETZ"},
    {kNumeric, 1231, "numeric", "numeric", -1, 'N', "DECIMAL(38,10)"},
    {kUuid, 2951, "uuid", "uuid", 16, 'U', "UUID"},
    {kJsonb, 3807, "jsonb", "jsonb", -1, 'U', "JSON"},
});

// By a DuckDB type's name, up to any bracket.
constexpr auto kCounterparts = std::to_array<std::pair<std::string_view, PgOid>>({
    {"BOOLEAN", kBool},
    {"TINYINT", kInt2},
    {"UTINYINT", kInt2},
    {"SMALLINT", kInt2},
    {"USMALLINT", kInt4},
    {"INTEGER", kInt4},
    {"UINTEGER", kInt8},
    {"BIGINT", kInt8},
    {"UBIGINT", kNumeric},
    {"HUGEINT", kNumeric},
    {"UHUGEINT", kNumeric},
    {"BIGNUM", kNumeric},
    {"DECIMAL", kNumeric},
    {"FLOAT", kFloat4},
    {"DOUBLE", kFloat8},
    {"BLOB", kBytea},
    {"DATE", kDate},
    {"TIME", kTime},
    {"TIME_NS", kTime},
    {"TIME WITH TIME ZONE", kTimeTz},
    {"TIMESTAMP", kTimestamp},
    {"TIMESTAMP_S", kTimestamp},
    {"TIMESTAMP_MS", kTimestamp},
    {"TIMESTAMP_NS", kTimestamp},
    {"TIMESTAMP WITH TIME ZONE", kTimestampTz},
    {"INTERVAL", kInterval},
    {"UUID", kUuid},
    {"JSON", kJson},
    {"STRUCT", kJson},
    {"MAP", kJson},
});

const PgScalar& ScalarOf(PgOid oid) { return *std::ranges::find(kScalars, oid, &PgScalar::oid); }

int32_t DecimalModifier(std::string_view type) {
  if (!type.starts_with("DECIMAL(")) return -1;
  int32_t precision = 0;
  int32_t scale = 0;
  std::from_chars(type.substr(type.find('(') + 1).begin(), type.end(), precision);
  std::from_chars(type.substr(type.find(',') + 1).begin(), type.end(), scale);
  return (precision << 16) + scale + 4;
}

std::string CounterpartSql(std::string_view duckdb_type, bool is_array) {
  auto oid = [&](PgOid scalar) { return PgType{&ScalarOf(scalar), is_array}.oid(); };
  std::string sql = std::format("CASE regexp_extract({}, '^[^([]*')", duckdb_type);
  for (const auto& [name, scalar] : kCounterparts)
    sql += std::format(" WHEN {} THEN {}", QuoteLiteral(name), oid(scalar));
  return std::format("{} ELSE {} END", sql, oid(kText));
}

}  // namespace

std::span<const PgScalar> PgScalars() { return kScalars; }

std::optional<PgType> FindPgType(int32_t oid) {
  for (const PgScalar& scalar : kScalars) {
    if (oid == static_cast<int32_t>(scalar.oid) || oid == scalar.array_oid)
      return PgType{.scalar = &scalar, .is_array = oid == scalar.array_oid};
  }
  return std::nullopt;
}

PgType PgTypeOf(std::string_view duckdb_type) {
  bool is_array = duckdb_type.ends_with(']');
  std::string_view element = is_array ? duckdb_type.substr(0, duckdb_type.rfind('[')) : duckdb_type;
  // PostgreSQL's arrays cannot be ragged.
  if (element.ends_with(']')) return {.scalar = &ScalarOf(kJson)};
  const auto* found = std::ranges::find(kCounterparts, element.substr(0, element.find('(')),
                                        &std::pair<std::string_view, PgOid>::first);
  return {.scalar = &ScalarOf(found == kCounterparts.end() ? kText : found->second),
          .is_array = is_array,
          .modifier = DecimalModifier(element)};
}

std::string PgOidSql(std::string_view duckdb_type) {
  return std::format(
      R"(CASE WHEN regexp_matches({0}, '\]\[\d*\]$') THEN {1} WHEN {0} LIKE '%]' THEN {2} ELSE {3} END)",
      duckdb_type, static_cast<int32_t>(kJson), CounterpartSql(duckdb_type, true),
      CounterpartSql(duckdb_type, false));
}

std::string PgModifierSql(std::string_view duckdb_type) {
  auto part = [&](int group) {
    return std::format(
        R"(TRY_CAST(regexp_extract({}, '^DECIMAL\((\d+),(\d+)\)(\[\d*\])?$', {}) AS INTEGER))",
        duckdb_type, group);
  };
  return std::format("coalesce({} * 65536 + {} + 4, -1)", part(1), part(2));
}

}  // namespace tarn::sql
