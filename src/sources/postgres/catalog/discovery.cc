#include "sources/postgres/catalog/discovery.h"

#include <algorithm>
#include <format>
#include <set>

#include "core/text.h"
#include "sources/postgres/catalog/hypertables.h"
#include "sources/postgres/catalog/money.h"
#include "sources/postgres/catalog/system_tables.h"
#include "sources/postgres/catalog/views.h"
#include "sources/postgres/values/types.h"

namespace tarn::postgres {
namespace {

// Returns a row for each table, followed by a row for each of its partitions. Leaves out Tarn's own
// state database, which holds secrets. `born_empty` is true for a partition that was created as
// one: ATTACH PARTITION updates the catalog row of every column, so a column that is as old as the
// table's row type proves that there was no ATTACH. The placeholder is a condition on the tables.
constexpr const char* kTablesSql = R"sql(
  WITH RECURSIVE tree (root, oid, attachment) AS (
      SELECT c.oid, c.oid, ''
      FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
      WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
        AND c.relpersistence <> 't' AND n.nspname NOT IN ('pg_catalog', 'information_schema')
        AND {}
        -- A state database has secrets.
        AND NOT (n.nspname = 'tarn' AND EXISTS (
          SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'tarn_state'))
    UNION ALL
      SELECT tree.root, i.inhrelid, i.xmin::text
      FROM tree JOIN pg_inherits i ON i.inhparent = tree.oid
                JOIN pg_class c ON c.oid = i.inhrelid AND c.relispartition)
  SELECT tree.root, c.oid, tree.attachment, n.oid AS schema_oid, n.nspname, c.relname, c.relkind,
         c.relpersistence, c.relreplident, c.relfilenode, c.relnatts, c.reltype,
         (SELECT json_agg(i.inhparent::int8) FROM pg_inherits i WHERE i.inhrelid = c.oid) AS parents,
         (SELECT json_agg(format('%s.%s', hn.nspname, h.relname) ORDER BY h.oid)
          FROM pg_inherits i JOIN pg_class h ON h.oid = i.inhrelid
               JOIN pg_namespace hn ON hn.oid = h.relnamespace
          WHERE c.relkind = 'r' AND i.inhparent = c.oid AND h.relpersistence <> 't') AS children,
         has_any_column_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE') AS readable,
         NOT has_table_privilege(c.oid, 'SELECT') AS column_grants,
         (SELECT d.xmin FROM pg_depend d WHERE d.classid = c.tableoid AND d.objid = c.oid
            AND d.refclassid = n.tableoid LIMIT 1) AS schema_version,
         pk.oid AS pk_oid, pk.condeferrable AS pk_deferrable, to_json(pk.conkey) AS pk_key,
         (SELECT to_json((x.indkey::int2[])[0:x.indnkeyatts - 1]) FROM pg_index x
          WHERE x.indrelid = c.oid AND x.indisreplident AND x.indisvalid) AS index_key,
         -- ATTACH PARTITION updates every column, so one that is as old as the row type rules it out.
         c.relispartition AND c.relfilenode IN (0, c.oid) AND EXISTS (
           SELECT FROM pg_attribute a JOIN pg_type t ON t.oid = c.reltype
           WHERE a.attrelid = c.oid AND a.attnum > 0 AND a.attinhcount > 0
             AND a.xmin = t.xmin AND a.cmin = t.cmin) AS born_empty,
         (SELECT json_object_agg(a.attname, array_to_string(a.attmissingval, ''))
          FROM pg_attribute a WHERE a.attrelid = c.oid AND a.atthasmissing) AS filled
  FROM tree JOIN pg_class c ON c.oid = tree.oid JOIN pg_namespace n ON n.oid = c.relnamespace
            LEFT JOIN pg_constraint pk ON pk.conrelid = c.oid AND pk.contype = 'p'
  ORDER BY tree.root, c.oid <> tree.root)sql";

constexpr const char* kColumnsSql = R"sql(
  SELECT attrelid, attnum, attname, atttypid, atttypmod, attgenerated,
         concat_ws('/', a.xmin, d.oid) AS version,
         has_column_privilege(attrelid, attnum, 'SELECT') IS NOT FALSE AS readable
  FROM pg_attribute a
       LEFT JOIN pg_attrdef d ON d.adrelid = attrelid AND d.adnum = attnum AND attgenerated = 'v'
  WHERE attrelid = ANY ($1::oid[]) AND attnum > 0 AND NOT attisdropped
  ORDER BY attrelid, attnum)sql";

constexpr const char* kTypesSql = R"sql(
  SELECT t.oid, t.typtype, t.typbasetype, t.typtypmod, t.typdelim, e.oid AS element,
         (SELECT json_object_agg(concat(l.oid, '/', l.xmin), l.enumlabel) FROM pg_enum l
          WHERE l.enumtypid = t.oid) AS labels,
         (SELECT c.relnatts FROM pg_class c WHERE c.oid = t.typrelid) AS attributes_ever,
         (SELECT json_object_agg(a.attnum, a.atttypid::int8 ORDER BY a.attnum) FROM pg_attribute a
          WHERE a.attrelid = t.typrelid AND a.attnum > 0 AND NOT a.attisdropped) AS attributes,
         (SELECT r.rngsubtype FROM pg_range r WHERE t.typtype IN ('r', 'm')
            AND t.oid::text IN (r.rngtypid::text, to_json(r) ->> 'rngmultitypid')) AS subtype
  FROM pg_type t LEFT JOIN pg_type e ON e.oid = t.typelem AND e.typarray = t.oid
  WHERE t.oid = ANY ($1::oid[]))sql";

Oid OidOf(const pg::Row& row, const std::string& column) {
  return static_cast<Oid>(row.Integer(column));
}

Json JsonOf(const pg::Row& row, const std::string& column) {
  return row.Text(column).empty() ? Json::array() : Json::parse(row.Text(column));
}

std::string ArrayLiteral(const auto& oids) {
  std::vector<std::string> texts;
  texts.reserve(oids.size());
  for (Oid oid : oids) texts.push_back(std::to_string(oid));
  return "{" + Join(texts, ",") + "}";
}

// Loads the given types, and all types that they contain at any depth.
class TypeCatalog {
 public:
  TypeCatalog(pg::Connection& connection, std::set<Oid> wanted) {
    while (!wanted.empty()) {
      for (pg::Row& row :
           connection.QueryPrepared(kTypesSql, {ArrayLiteral(std::exchange(wanted, {}))})) {
        for (Oid part : PartsOf(row)) wanted.insert(part);
        types_.emplace(OidOf(row, "oid"), std::move(row));
      }
      std::erase_if(wanted, [&](Oid oid) { return types_.contains(oid); });
    }
  }

  void Resolve(Column& column) const {
    column.scalar = column.type;
    column.scalar_modifier = column.modifier;
    for (;;) {
      const pg::Row& type = types_.at(column.scalar);
      if (type.Text("typtype") == "d") {
        column.scalar = OidOf(type, "typbasetype");
        column.scalar_modifier = static_cast<int>(type.Integer("typtypmod"));
      } else if (OidOf(type, "element") != 0 && !column.array) {
        column.array = true;
        column.scalar = OidOf(type, "element");
        column.delimiter = types_.at(column.scalar).Text("typdelim").at(0);
      } else {
        column.is_enum = type.Text("typtype") == "e";
        break;
      }
    }
    if (column.scalar != kMoneyOid) CollectParts(column.scalar, column.type_parts);
  }

 private:
  static std::vector<Oid> PartsOf(const pg::Row& type) {
    std::vector<Oid> parts = {OidOf(type, "typbasetype"), OidOf(type, "element"),
                              OidOf(type, "subtype")};
    for (const Json& attribute : JsonOf(type, "attributes")) parts.push_back(attribute);
    std::erase(parts, 0);
    return parts;
  }

  void CollectParts(Oid oid, std::map<std::string, std::string>& parts) const {
    const pg::Row& type = types_.at(oid);
    Json labels = JsonOf(type, "labels");
    for (const auto& label : labels.items()) parts["label " + label.key()] = label.value();
    if (oid == kMoneyOid) parts[kMoneyPart] = "";  // DescribeMoney sets the value.
    if (type.Text("typtype") == "c") {
      parts[std::format("type {}", oid)] = type.Text("attributes_ever") + type.Text("attributes");
    }
    for (Oid part : PartsOf(type)) CollectParts(part, parts);
  }

  std::map<Oid, pg::Row> types_;
};

RelationKind RelationKindOf(const pg::Row& row, const std::set<Oid>& hypertables) {
  const std::string& kind = row.Text("relkind");
  if (kind == "v") return RelationKind::kView;
  if (kind == "m") return RelationKind::kMaterializedView;
  if (kind == "f") return RelationKind::kForeignTable;
  return hypertables.contains(OidOf(row, "oid")) ? RelationKind::kHypertable : RelationKind::kTable;
}

std::string KindObstacle(RelationKind kind) {
  switch (kind) {
    case RelationKind::kHypertable:
      return "it is a TimescaleDB hypertable";
    case RelationKind::kView:
      return "it is a view";
    case RelationKind::kMaterializedView:
      return "it is a materialized view";
    case RelationKind::kForeignTable:
      return "it is a foreign table";
    default:
      return "";
  }
}

// Returns why logical replication cannot stream this table or partition, or "" if it can.
std::string RelationObstacle(const pg::Row& row, const std::string& sql_name, bool partitioned) {
  const std::string& identity = row.Text("relreplident");
  bool primary_key = OidOf(row, "pk_oid") != 0 && !row.Flag("pk_deferrable");
  if (row.Text("relkind") == "f") return "it has a foreign table as a partition";
  if (row.Text("relpersistence") == "u")
    return std::format("it is unlogged. To stream it, run ALTER TABLE {} SET LOGGED", sql_name);
  // A new partition does not inherit REPLICA IDENTITY, so publishing would break writes to it.
  if (partitioned && !primary_key)
    return "it is partitioned and has no primary key that can serve as replica identity. To stream "
           "it, add one";
  bool by_index = identity == "i" && !row.Text("index_key").empty() && !partitioned;
  if (identity == "f" || (identity == "d" && primary_key) || by_index) return "";
  return std::format(
      "it has no replica identity. To stream it, {}run ALTER TABLE {} REPLICA IDENTITY {}",
      primary_key ? "" : "add a primary key or ", sql_name, primary_key ? "DEFAULT" : "FULL");
}

Table TableFrom(const pg::Row& row, const std::set<Oid>& hypertables) {
  Table table{.oid = OidOf(row, "oid"),
              .schema = row.Text("nspname"),
              .name = row.Text("relname"),
              .last_column_number = static_cast<int>(row.Integer("relnatts")),
              .file = OidOf(row, "relfilenode"),
              .partitioned = row.Text("relkind") == "p",
              .kind = RelationKindOf(row, hypertables),
              .schema_oid = OidOf(row, "schema_oid"),
              .schema_version = row.Text("schema_version"),
              .row_type = OidOf(row, "reltype"),
              .parents = JsonOf(row, "parents").get<std::vector<Oid>>(),
              .readable = row.Flag("readable"),
              .has_column_grants = row.Flag("column_grants")};
  table.obstacle = KindObstacle(table.kind);
  if (table.kind == RelationKind::kTable)
    table.children = JsonOf(row, "children").get<std::vector<std::string>>();
  if (table.is_view()) return table;
  if (row.Text("relreplident") == "i" && !row.Text("index_key").empty()) {
    table.key = JsonOf(row, "index_key").get<std::vector<int>>();
  } else if (row.Text("relreplident") != "f" || !row.Flag("pk_deferrable")) {
    // A deferrable key is not used with REPLICA IDENTITY FULL, because two rows in the WAL can
    // share its value for a while. Two rows in a snapshot cannot.
    table.key = JsonOf(row, "pk_key").get<std::vector<int>>();
    table.key_constraint = OidOf(row, "pk_oid");
  }
  std::ranges::sort(table.key);
  return table;
}

// `filled` has one JSON object for each leaf partition, or a single one for a table without
// partitions. Each object maps the columns that were added with a default to the value that older
// rows show.
void SetOldRowsValue(std::span<const Json> filled, Column& column) {
  auto value_in = [&](const Json& leaf) {
    return leaf.contains(column.name) ? leaf.at(column.name) : Json();
  };
  std::set<Json> values = filled | std::views::transform(value_in) | std::ranges::to<std::set>();
  column.fills_old_rows = std::ranges::any_of(values, &Json::is_string);
  if (column.fills_old_rows && values.size() == 1)
    column.old_rows_value = values.begin()->get<std::string>();
}

void AddColumns(pg::Connection& connection, std::map<Oid, Table>& tables,
                std::map<Oid, std::vector<Json>>& filled) {
  std::vector<pg::Row> rows =
      connection.QueryPrepared(kColumnsSql, {ArrayLiteral(std::views::keys(tables))});
  std::set<Oid> used;
  for (const pg::Row& row : rows) used.insert(OidOf(row, "atttypid"));
  TypeCatalog types(connection, std::move(used));
  for (const pg::Row& row : rows) {
    Table& table = tables.at(OidOf(row, "attrelid"));
    Column column{.number = static_cast<int>(row.Integer("attnum")),
                  .name = row.Text("attname"),
                  .type = OidOf(row, "atttypid"),
                  .modifier = static_cast<int>(row.Integer("atttypmod")),
                  .generated = row.Text("attgenerated"),
                  .version = row.Text("version"),
                  .readable = row.Flag("readable")};
    types.Resolve(column);
    SetOldRowsValue(filled[table.oid], column);
    table.columns.push_back(std::move(column));
  }
  for (Table& table : std::views::values(tables)) {
    if (table.obstacle.empty())
      table.obstacle = GeneratedColumnObstacle(table, connection.server_version());
  }
}

std::vector<Table> Describe(pg::Connection& connection, Oid only,
                            const std::function<bool(const Table&)>& is_wanted) {
  std::set<Oid> hypertables = FindHypertables(connection);
  std::map<Oid, Table> tables;
  std::map<Oid, std::vector<Json>> filled;
  std::vector<pg::Row> rows =
      only == 0 ? connection.Query(std::format(kTablesSql, "true"))
                : connection.QueryPrepared(std::format(kTablesSql, "c.oid = $1::oid"),
                                           {std::to_string(only)});
  for (const pg::Row& row : rows) {
    Oid root = OidOf(row, "root");
    Table relation = TableFrom(row, hypertables);
    if (relation.oid == root && is_wanted(relation)) tables[root] = relation;
    if (!tables.contains(root)) continue;
    Table& table = tables[root];
    if (relation.oid != root) {
      table.partitions[relation.oid] = {.file = relation.file,
                                        .attachment = row.Text("attachment"),
                                        .born_empty = row.Flag("born_empty")};
    }
    table.has_foreign_partition |= row.Text("relkind") == "f";
    if (table.obstacle.empty())
      table.obstacle = RelationObstacle(row, relation.SqlName(), table.partitioned);
    if (row.Text("relkind") != "p") filled[root].push_back(JsonOf(row, "filled"));
  }
  AddColumns(connection, tables, filled);
  auto described =
      tables | std::views::values | std::views::as_rvalue | std::ranges::to<std::vector>();
  DescribeMoney(connection, described);
  return described;
}

}  // namespace

std::string GeneratedColumnObstacle(const Table& table, int server_version) {
  for (const Column& column : table.columns) {
    bool logged =
        column.generated.empty() || (column.generated == "s" && server_version >= 180'000);
    if (logged || column.unpublished) continue;
    return std::format(
        "PostgreSQL does not publish its generated column {}. It does for stored ones, from "
        "version 18 on",
        column.name);
  }
  return "";
}

std::vector<Table> DescribeTables(pg::Connection& connection, const Selection& selection) {
  std::map<std::string, std::string> left_out = FindUnnamedSystemTables(connection, selection);
  std::vector<Table> tables = Describe(connection, 0, [&](const Table& table) {
    std::string name = table.QualifiedName();
    // Wildcards do not select views, because a view mostly repeats other tables and can be costly
    // to read.
    if (table.is_view() && !std::ranges::contains(selection.include, name)) return false;
    return selection.Selects(name) && !left_out.contains(name);
  });
  for (Table& table : tables) {
    if (table.is_view()) DescribeViewSources(connection, table);
  }
  return tables;
}

std::optional<Table> DescribeTable(pg::Connection& connection, Oid oid) {
  // Planning these queries takes the server longer than copying a small table.
  connection.Query("SET LOCAL plan_cache_mode = force_generic_plan");
  std::vector<Table> tables = Describe(connection, oid, [](const Table&) { return true; });
  connection.Query("SET LOCAL plan_cache_mode TO DEFAULT");
  if (tables.empty()) return std::nullopt;
  return std::move(tables.front());
}

}  // namespace tarn::postgres
