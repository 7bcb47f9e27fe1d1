#include "sources/postgres/catalog/hypertables.h"

namespace tarn::postgres {
namespace {

constexpr const char* kHasTimescaleCatalogSql = R"sql(
  SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname = '_timescaledb_catalog' AND c.relname = 'hypertable'
    AND has_schema_privilege(n.oid, 'USAGE') AND has_table_privilege(c.oid, 'SELECT'))sql";

// TimescaleDB puts chunks in _timescaledb_internal unless the hypertable names another schema. So
// this query finds most hypertables even if the role may not read the extension's catalog.
constexpr const char* kChunkParentsSql = R"sql(
  SELECT i.inhparent AS oid
  FROM pg_inherits i JOIN pg_class c ON c.oid = i.inhrelid
       JOIN pg_namespace n ON n.oid = c.relnamespace
  WHERE n.nspname = '_timescaledb_internal' AND c.relkind IN ('r', 'f') AND NOT c.relispartition)sql";

constexpr const char* kListedHypertablesSql = R"sql(
  SELECT c.oid
  FROM _timescaledb_catalog.hypertable h JOIN pg_namespace n ON n.nspname = h.schema_name
       JOIN pg_class c ON c.relnamespace = n.oid AND c.relname = h.table_name)sql";

constexpr const char* kChunksSql = R"sql(
  SELECT format('%s.%s', cn.nspname, c.relname) AS chunk,
         format('%s.%s', hn.nspname, h.relname) AS hypertable
  FROM pg_inherits i
       JOIN pg_class c ON c.oid = i.inhrelid JOIN pg_namespace cn ON cn.oid = c.relnamespace
       JOIN pg_class h ON h.oid = i.inhparent JOIN pg_namespace hn ON hn.oid = h.relnamespace
  WHERE i.inhparent IN (SELECT json_array_elements_text($1)::oid))sql";

}  // namespace

std::set<Oid> FindHypertables(pg::Connection& connection) {
  std::string sql = kChunkParentsSql;
  if (!connection.QueryPrepared(kHasTimescaleCatalogSql).empty())
    sql += std::string(" UNION ") + kListedHypertablesSql;
  std::set<Oid> hypertables;
  for (const pg::Row& row : connection.QueryPrepared(sql))
    hypertables.insert(static_cast<Oid>(row.Integer("oid")));
  return hypertables;
}

std::map<std::string, std::string> FindChunks(pg::Connection& connection) {
  std::set<Oid> hypertables = FindHypertables(connection);
  std::map<std::string, std::string> chunks;
  if (hypertables.empty()) return chunks;
  for (const pg::Row& row : connection.Query(kChunksSql, {Json(hypertables).dump()}))
    chunks[row.Text("chunk")] = row.Text("hypertable");
  return chunks;
}

}  // namespace tarn::postgres
