// The emulated relations and functions of pg_catalog. pg_dialect.cc translates clients' queries.
#include "sql/pg_compat/pg_catalog.h"

#include <algorithm>
#include <array>
#include <format>
#include <map>
#include <vector>

#include "core/text.h"
#include "sql/pg_compat/pg_types.h"

namespace tarn::sql {
namespace {

// PostgreSQL reserves the oids below 16,384, so DuckDB's are shifted past them. Of the reserved
// oids, 10 is the owner of everything, 11 is pg_catalog, 1259 is pg_class and 2615 is pg_namespace.
constexpr std::string_view kRelations = R"((FROM (
  SELECT 16384 + table_oid AS oid, table_name AS name, 16384 + schema_oid AS namespace, schema_name,
    'r' AS kind, temporary, column_count, comment, NULL AS definition
  FROM duckdb_tables() WHERE database_name IN ('lake', 'temp') AND NOT internal
  UNION ALL
  SELECT 16384 + view_oid, view_name, 16384 + schema_oid, schema_name, 'v', temporary, column_count,
    comment, regexp_replace(sql, '(?s)^.*? AS ', '')
  FROM duckdb_views() WHERE database_name IN ('lake', 'temp') AND NOT internal
) WHERE NOT (temporary AND starts_with(name, '_tarn_'))))";

constexpr std::string_view kColumns =
    "(SELECT 16384 + table_oid AS relation, * FROM duckdb_columns() "
    "WHERE database_name IN ('lake', 'temp') AND NOT internal)";

constexpr std::string_view kNamespaces = R"(
  SELECT *, 10::BIGINT AS nspowner, NULL::VARCHAR[] AS nspacl FROM (
    SELECT 16384 + oid AS oid, if(database_name = 'temp', 'pg_temp_1', schema_name) AS nspname
    FROM duckdb_schemas() WHERE database_name IN ('lake', 'temp')
    UNION ALL VALUES (11, 'pg_catalog'), (12, 'information_schema')))";

// A relation for objects that a lake does not have. Its column names are grouped by type.
struct EmptyRelation {
  std::string_view name;
  std::string_view numbers;
  std::string_view texts;
  std::string_view flags;
  std::string_view number_lists;
  std::string_view text_lists;
};

constexpr auto kEmptyRelations = std::to_array<EmptyRelation>({
    {"pg_auth_members", "oid roleid member grantor", "", "admin_option inherit_option set_option"},
    {"pg_collation", "oid collnamespace collowner collencoding", "collname collprovider"},
    {"pg_constraint",
     "oid connamespace conrelid contypid conindid conparentid confrelid coninhcount",
     "conname contype confupdtype confdeltype confmatchtype conbin",
     "condeferrable condeferred convalidated conenforced conislocal connoinherit conperiod",
     "conkey confkey"},
    {"pg_depend", "classid objid objsubid refclassid refobjid refobjsubid", "deptype"},
    {"pg_enum", "oid enumtypid enumsortorder", "enumlabel"},
    {"pg_extension", "oid extowner extnamespace", "extname extversion", "extrelocatable"},
    {"pg_foreign_table", "ftrelid ftserver", "", "", "", "ftoptions"},
    {"pg_index", "indexrelid indrelid indnatts indnkeyatts", "indexprs indpred",
     "indisunique indnullsnotdistinct indisprimary indisexclusion indimmediate indisclustered "
     "indisvalid indisready indislive indisreplident",
     "indkey indcollation indclass indoption"},
    {"pg_indexes", "", "schemaname tablename indexname tablespace indexdef"},
    {"pg_inherits", "inhrelid inhparent inhseqno", "", "inhdetachpending"},
    {"pg_matviews", "", "schemaname matviewname matviewowner definition", "ispopulated"},
    {"pg_partitioned_table", "partrelid partnatts", "partstrat", "", "partattrs"},
    {"pg_policy", "oid polrelid", "polname polcmd polqual polwithcheck", "polpermissive",
     "polroles"},
    {"pg_proc", "oid pronamespace proowner prolang prorettype pronargs",
     "proname prokind provolatile prosrc", "proretset prosecdef", "proargtypes proallargtypes",
     "proargmodes proargnames proacl"},
    {"pg_publication", "oid pubowner", "pubname", "puballtables"},
    {"pg_publication_namespace", "oid pnpubid pnnspid"},
    {"pg_publication_rel", "oid prpubid prrelid", "prqual", "", "prattrs"},
    {"pg_range", "rngtypid rngsubtype rngmultitypid"},
    {"pg_rewrite", "oid ev_class", "rulename ev_type ev_enabled", "is_instead"},
    {"pg_sequence", "seqrelid seqtypid seqstart seqincrement seqmax seqmin seqcache", "",
     "seqcycle"},
    {"pg_sequences", "", "schemaname sequencename sequenceowner"},
    {"pg_shdescription", "objoid classoid", "description"},
    {"pg_statistic_ext", "oid stxrelid stxnamespace stxstattarget", "stxname", "", "stxkeys",
     "stxkind"},
    {"pg_trigger", "oid tgrelid tgparentid tgfoid tgconstraint", "tgname tgenabled",
     "tgisinternal"},
});

std::string EmptyQuery(const EmptyRelation& relation) {
  std::vector<std::string> columns;
  auto add = [&](std::string_view names, std::string_view type) {
    for (const std::string& name : Split(names, ' '))
      columns.push_back(std::format("NULL::{} AS {}", type, name));
  };
  add(relation.numbers, "BIGINT");
  add(relation.texts, "VARCHAR");
  add(relation.flags, "BOOLEAN");
  add(relation.number_lists, "BIGINT[]");
  add(relation.text_lists, "VARCHAR[]");
  return std::format("SELECT {} WHERE false", Join(columns, ", "));
}

// A VALUES list with a row for each type and one for its array type.
std::string Types() {
  std::vector<std::string> rows;
  for (const PgScalar& type : PgScalars()) {
    auto oid = static_cast<int32_t>(type.oid);
    rows.push_back(std::format("({0}, '{1}', '{2}', {3}, '{4}', 0, {5}, '{1}in')", oid, type.name,
                               type.sql_name, type.length, type.category, type.array_oid));
    rows.push_back(std::format("({}, '_{}', '{}[]', -1, 'A', {}, 0, 'array_in')", type.array_oid,
                               type.name, type.sql_name, oid));
  }
  return std::format(
      "(VALUES {}) types(oid, typname, sql_name, typlen, typcategory, typelem, typarray, typinput)",
      Join(rows, ", "));
}

std::string TypeQuery() {
  return R"(
    SELECT * EXCLUDE (sql_name), 11 AS typnamespace, 10 AS typowner, 'b' AS typtype,
      true AS typisdefined, ',' AS typdelim, 0 AS typrelid, typname || 'out' AS typoutput,
      typname || 'recv' AS typreceive, typname || 'send' AS typsend, false AS typnotnull,
      0 AS typbasetype, -1 AS typtypmod, 0 AS typndims, 0 AS typcollation,
      NULL::VARCHAR AS typdefault, NULL::VARCHAR[] AS typacl
    FROM )" +
         Types();
}

std::string ClassQuery() {
  return std::format(R"(
    SELECT oid, name AS relname, namespace AS relnamespace, 0 AS reltype, 0 AS reloftype,
      10 AS relowner, 0 AS relam, 0 AS relfilenode, 0 AS reltablespace, 0 AS relpages,
      -1::FLOAT AS reltuples, 0 AS reltoastrelid, false AS relhasindex, false AS relisshared,
      if(temporary, 't', 'p') AS relpersistence, kind AS relkind, column_count AS relnatts,
      0 AS relchecks, false AS relhasrules, false AS relhastriggers, false AS relhassubclass,
      false AS relrowsecurity, false AS relforcerowsecurity, true AS relispopulated,
      'd' AS relreplident, false AS relispartition, NULL::VARCHAR[] AS relacl,
      NULL::VARCHAR[] AS reloptions, NULL::VARCHAR AS relpartbound
    FROM {})",
                     kRelations);
}

// PostgreSQL's type is worked out once for each distinct type, and not for each column.
std::string AttributeQuery() {
  std::string types = std::format(
      "(SELECT data_type, {} AS type_oid, {} AS modifier FROM (SELECT DISTINCT data_type FROM {}))",
      PgOidSql("data_type"), PgModifierSql("data_type"), kColumns);
  return std::format(R"(
    SELECT relation AS attrelid, column_name AS attname, oid AS atttypid, typlen AS attlen,
      column_index::SMALLINT AS attnum, modifier AS atttypmod, (typelem > 0)::INTEGER AS attndims,
      if(typlen > 0, 'p', 'x') AS attstorage, '' AS attcompression, NOT is_nullable AS attnotnull,
      column_default IS NOT NULL AS atthasdef, false AS atthasmissing, '' AS attidentity,
      '' AS attgenerated, false AS attisdropped, true AS attislocal, 0 AS attinhcount,
      0 AS attcollation, NULL::INTEGER AS attstattarget, NULL::VARCHAR[] AS attacl,
      NULL::VARCHAR[] AS attoptions, NULL::VARCHAR[] AS attfdwoptions
    FROM {} JOIN (FROM {} JOIN {} ON oid = type_oid) USING (data_type))",
                     kColumns, types, Types());
}

std::string DescriptionQuery() {
  return std::format(R"(
    SELECT oid AS objoid, 1259 AS classoid, 0 AS objsubid, comment AS description
    FROM {} WHERE comment <> ''
    UNION ALL SELECT relation, 1259, column_index, comment FROM {} WHERE comment <> '')",
                     kRelations, kColumns);
}

std::map<std::string, std::string> Queries() {
  constexpr std::string_view kSchema = "if(temporary, 'pg_temp_1', schema_name) AS schemaname";
  std::map<std::string, std::string> queries;
  queries["pg_am"] = "SELECT 403 AS oid, 'btree' AS amname, 'i' AS amtype";
  queries["pg_attrdef"] = std::format(
      "SELECT relation * 65536 + column_index AS oid, relation AS adrelid, column_index AS adnum, "
      "column_default AS adbin FROM {} WHERE column_default IS NOT NULL",
      kColumns);
  queries["pg_attribute"] = AttributeQuery();
  queries["pg_class"] = ClassQuery();
  queries["pg_database"] = R"(
    SELECT 1 AS oid, 'lake' AS datname, 10 AS datdba, 6 AS encoding, 'b' AS datlocprovider,
      false AS datistemplate, true AS datallowconn, -1 AS datconnlimit, 1663 AS dattablespace,
      'C' AS datcollate, 'C' AS datctype, 'C' AS datlocale, NULL::VARCHAR AS daticulocale,
      NULL::VARCHAR AS daticurules, NULL::VARCHAR[] AS datacl)";
  queries["pg_description"] = DescriptionQuery();
  queries["pg_namespace"] = kNamespaces;
  queries["pg_roles"] = R"(
    SELECT 10 AS oid, 'tarn' AS rolname, false AS rolsuper, true AS rolinherit,
      false AS rolcreaterole, false AS rolcreatedb, false AS rolcanlogin, false AS rolreplication,
      -1 AS rolconnlimit, NULL::TIMESTAMPTZ AS rolvaliduntil, false AS rolbypassrls)";
  // DuckDB's own pg_settings would reveal file paths.
  queries["pg_settings"] = R"(
    SELECT * FROM (VALUES ('client_encoding', 'UTF8'), ('server_encoding', 'UTF8'),
      ('default_transaction_isolation', 'read committed'), ('integer_datetimes', 'on'),
      ('max_identifier_length', '255'), ('max_index_keys', '32'),
      ('standard_conforming_strings', 'on'), ('TimeZone', current_setting('TimeZone'))
    ) settings(name, setting))";
  queries["pg_tables"] = std::format(R"(
    SELECT {}, name AS tablename, 'tarn' AS tableowner, NULL::VARCHAR AS tablespace,
      false AS hasindexes, false AS hasrules, false AS hastriggers, false AS rowsecurity
    FROM {} WHERE kind = 'r')",
                                     kSchema, kRelations);
  queries["pg_tablespace"] = "SELECT 1663 AS oid, 'pg_default' AS spcname, 10 AS spcowner";
  queries["pg_type"] = TypeQuery();
  queries["pg_views"] = std::format(
      "SELECT {}, name AS viewname, 'tarn' AS viewowner, definition FROM {} WHERE kind = 'v'",
      kSchema, kRelations);
  for (const EmptyRelation& relation : kEmptyRelations)
    queries.emplace(relation.name, EmptyQuery(relation));
  return queries;
}

// SQL for the `value` of a row of `rows` whose `key` is `sought`. `sought` stays outside the
// subquery, where its names could be mistaken for the subquery's columns.
std::string LookUp(std::string_view sought, std::string_view key, std::string_view value,
                   std::string_view rows) {
  return std::format(
      "(SELECT map(list(k), list(v)) FROM (SELECT {} AS k, first({}) AS v FROM {} GROUP BY k))[{}]",
      key, value, rows, sought);
}

constexpr std::string_view kIsVisible =
    "temporary OR list_contains(current_schemas(true), schema_name)";

// SQL that unquotes a name and puts it in lower case, since DuckDB's names ignore case.
std::string FoldedInSql(std::string_view name) {
  return std::format("lower(replace({}::VARCHAR, '\"', ''))", name);
}

// Macros that turn a name into an oid. Like PostgreSQL's casts, they pass a number through.
std::vector<std::string> NumberMacros() {
  auto macro = [](std::string_view name, std::string_view rows) {
    std::string sought =
        std::format("regexp_replace({}, '^(lake|pg_catalog)\\.', '')", FoldedInSql("x"));
    return std::format("{}(x) AS coalesce(TRY_CAST(x AS BIGINT), {})", name,
                       LookUp(sought, "lower(name)", "oid", rows));
  };
  return {
      macro("_pg_to_regclass",
            std::format("(SELECT unnest([schema_name || '.' || name, if({}, name, '')]) AS name, "
                        "oid FROM {} UNION ALL VALUES ('pg_class', 1259), ('pg_namespace', 2615))",
                        kIsVisible, kRelations)),
      macro("_pg_to_regnamespace",
            std::format("(SELECT nspname AS name, oid FROM ({}))", kNamespaces)),
      macro("_pg_to_regtype",
            std::format("(SELECT unnest([typname, sql_name]) AS name, oid FROM {})", Types())),
  };
}

std::vector<std::string> LookUpMacros() {
  auto of_relation = [](std::string_view value) {
    return LookUp("x::BIGINT", "oid", value, kRelations);
  };
  std::string type_name = LookUp("x::BIGINT", "oid::BIGINT", "sql_name", Types());
  return {
      std::format("_pg_col_description(x, n) AS {}",
                  LookUp("x::BIGINT * 65536 + n", "relation * 65536 + column_index", "comment",
                         std::format("{} WHERE comment <> ''", kColumns))),
      std::format("_pg_format_type(x, modifier) AS replace({}, 'numeric', if(modifier >= 4, "
                  "format('numeric({{}},{{}})', (modifier - 4) // 65536, (modifier - 4) % 65536), "
                  "'numeric'))",
                  type_name),
      std::format("_pg_obj_description(x, catalog := NULL) AS {}", of_relation("comment")),
      std::format("pg_get_viewdef(x, pretty := NULL) AS {}", of_relation("definition")),
      std::format("pg_namespace_name(x) AS {}",
                  LookUp("x::BIGINT", "oid", "nspname", std::format("({})", kNamespaces))),
      std::format("pg_relation_name(x) AS {}",
                  of_relation(std::format("if({}, '', schema_name || '.') || name", kIsVisible))),
      std::format("pg_table_is_visible(x) AS {}", of_relation(kIsVisible)),
      // Few tables are in `main`, so psql lists all schemas until the client sets a search path.
      "pg_table_is_listed(x) AS current_schemas(false) = ['main'] OR pg_table_is_visible(x)",
  };
}

constexpr auto kPlainMacros = std::to_array<std::string_view>({
    "_pg_expandarray(items) AS unnest(list_transform(items, lambda x, n: {'x': x, 'n': n}))",
    "_pg_array_lower(items, dimension) AS if(len(items) > 0, 1, NULL)",
    "_pg_array_upper(items, dimension) AS nullif(len(items), 0)",
    "pg_available_extensions() AS TABLE FROM (VALUES ('', '', '')) LIMIT 0",
    "pg_database_size(x) AS NULL::BIGINT",
    "pg_encoding_to_char(x) AS 'UTF8'",
    "pg_get_constraintdef(x, pretty := NULL) AS NULL::VARCHAR",
    "pg_get_expr(expression, relation, pretty := NULL) AS expression",
    "pg_get_function_arguments(x) AS NULL::VARCHAR",
    "pg_get_function_result(x) AS NULL::VARCHAR",
    "pg_get_indexdef(x, n := NULL, pretty := NULL) AS NULL::VARCHAR",
    "pg_get_keywords() AS TABLE SELECT keyword_name AS word FROM duckdb_keywords()",
    "pg_get_partkeydef(x) AS NULL::VARCHAR",
    "pg_get_ruledef(x, pretty := NULL) AS NULL::VARCHAR",
    "pg_get_serial_sequence(relation, name) AS NULL::VARCHAR",
    "pg_get_statisticsobjdef_columns(x) AS NULL::VARCHAR",
    "pg_get_triggerdef(x, pretty := NULL) AS NULL::VARCHAR",
    "pg_get_userbyid(x) AS 'tarn'",
    "pg_is_in_recovery() AS false",
    "pg_partition_ancestors(x) AS NULL::BIGINT",
    "pg_relation_is_publishable(x) AS false",
    "pg_relation_size(x) AS NULL::BIGINT",
    "pg_table_size(x) AS NULL::BIGINT",
    "pg_total_relation_size(x) AS NULL::BIGINT",
    R"(_pg_quote_ident(x) AS if(x ~ '[a-z_][a-z0-9_]*', x, '"' || replace(x, '"', '""') || '"'))",
});

}  // namespace

std::optional<std::string> PgCatalogQuery(const std::string& name) {
  static const std::map<std::string, std::string> kQueries = Queries();
  auto found = kQueries.find(name);
  return found == kQueries.end() ? std::nullopt : std::optional(found->second);
}

std::optional<std::string> PgCatalogMacro(const std::string& name) {
  static const std::map<std::string, std::string> kMacros = [] {
    std::map<std::string, std::string> macros;
    auto add = [&](std::string_view macro) {
      macros.emplace(macro.substr(0, macro.find('(')), macro);
    };
    std::ranges::for_each(kPlainMacros, add);
    std::ranges::for_each(NumberMacros(), add);
    std::ranges::for_each(LookUpMacros(), add);
    return macros;
  }();
  auto found = kMacros.find(name);
  return found == kMacros.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace tarn::sql
