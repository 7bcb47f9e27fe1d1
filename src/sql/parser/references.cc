#include "sql/parser/references.h"

#include <algorithm>
#include <format>

#include "core/text.h"
#include "sql/engine/sql_error.h"

namespace tarn::sql {
namespace {

using Names = std::set<std::string>;

const Names& CatalogFunctions() {
  static const Names kNames = {"duckdb_columns",   "duckdb_constraints", "duckdb_schemas",
                               "duckdb_tables",    "duckdb_views",       "pragma_show",
                               "pragma_table_info"};
  return kNames;
}

bool IsHarmless(const std::string& table_function) {
  static const Names kNames = {"duckdb_databases",
                               "duckdb_dependencies",
                               "duckdb_functions",
                               "duckdb_indexes",
                               "duckdb_keywords",
                               "duckdb_sequences",
                               "duckdb_types",
                               "duckdb_variables",
                               "generate_series",
                               "icu_calendar_names",
                               "json_each",
                               "json_tree",
                               "pragma_collations",
                               "pragma_version",
                               "range",
                               "repeat",
                               "repeat_row",
                               "unnest"};
  return kNames.contains(table_function) || CatalogFunctions().contains(table_function) ||
         table_function.starts_with("pg_") || table_function.starts_with("_pg_");
}

bool IsNestedValue(const Json& node) {
  static const Names kMakers = {"list_value", "map", "row", "struct_pack"};
  return node.at("class") == "CAST" ? IsNestedValue(node.at("child"))
                                    : kMakers.contains(node.value("function_name", ""));
}

class Walker {
 public:
  explicit Walker(References& found) : found_(found) {}

  void Walk(const Json& node) {
    if (node.is_array()) {
      for (const Json& item : node) Walk(item);
    }
    if (!node.is_object()) return;
    size_t outer_ctes = ctes_.size();
    const Json* outer_select = select_;
    if (node.contains("from_table")) select_ = &node;
    // Each CTE is visible from the next one on.
    if (node.contains("cte_map")) {
      for (const Json& cte : node["cte_map"].at("map")) {
        Walk(cte.at("value"));
        found_.cte_names.insert(ctes_.emplace_back(AsciiLower(cte.at("key").get<std::string>())));
      }
    }
    auto type = node.find("type");
    Visit(node, type != node.end() && type->is_string() ? type->get<std::string>() : "");
    ctes_.resize(outer_ctes);
    select_ = outer_select;
  }

 private:
  static std::string Lower(const Json& node, const char* key) {
    return AsciiLower(node.at(key).get<std::string>());
  }

  void Visit(const Json& node, const std::string& type) {
    // A table's AT clause is planned separately, so it is not walked.
    if (type == "BASE_TABLE") return AddTable(node);
    // The arguments of table_changes are planned separately too.
    if (type == "TABLE_FUNCTION" && Lower(node.at("function"), "function_name") == "table_changes")
      return found_.feeds.push_back(&node);
    if (type == "TABLE_FUNCTION")
      found_.table_functions.insert(Lower(node.at("function"), "function_name"));
    if (type == "COLUMN_REF" && node.at("column_names").size() > 2)
      found_.qualified_columns.push_back(&node);
    found_.shows_catalog |= type == "SHOW_REF" && node.at("query").is_null();
    if (type == "COMPARE_DISTINCT_FROM" || type == "COMPARE_NOT_DISTINCT_FROM")
      found_.is_distinct_from_nested |=
          IsNestedValue(node.at("left")) || IsNestedValue(node.at("right"));
    if (node.contains("function_name")) {
      found_.functions.insert(Lower(node, "function_name"));
      found_.shows_catalog |= AsciiLower(node.value("schema", "")) == "pg_catalog";
    }
    for (const auto& [key, child] : node.items()) {
      bool recurs = type == "RECURSIVE_CTE_NODE" && key == "right";
      if (recurs) ctes_.push_back(Lower(node, "cte_name"));
      if (key != "cte_map") Walk(child);
      if (recurs) ctes_.pop_back();
    }
  }

  void AddTable(const Json& node) {
    TableReference table{.node = &node, .select = select_, .alias = node.at("alias")};
    for (const char* key : {"catalog_name", "schema_name"}) {
      if (!Lower(node, key).empty()) table.path.push_back(node[key]);
    }
    bool may_be_cte =
        table.path.empty() || (table.path.size() == 1 && AsciiLower(table.path[0]) == "recurring");
    if (may_be_cte && std::ranges::contains(ctes_, Lower(node, "table_name"))) return;
    table.path.push_back(node.at("table_name"));
    found_.tables.push_back(std::move(table));
  }

  References& found_;
  const Json* select_ = nullptr;
  std::vector<std::string> ctes_;
};

void RequireScalar(const Json& node, const std::string& row_name, bool in_subquery) {
  if (!node.is_structured()) return;
  if (node.is_object() && node.contains("class")) {
    const Json& kind = node["class"];
    if (!in_subquery &&
        (kind == "STAR" || kind == "WINDOW" || node.value("function_name", "") == "unnest"))
      throw Unsupported("a star, a window function or unnest in a change's values or conditions");
    if (kind == "COLUMN_REF" && node.at("column_names").size() == 1 &&
        AsciiLower(node["column_names"][0].get<std::string>()) == row_name)
      throw Unsupported(std::format("the whole row {} as a value", row_name),
                        "Name its columns or, if another table's column is meant, that table.");
  }
  for (const auto& [key, child] : node.items())
    RequireScalar(child, row_name, in_subquery || key == "subquery");
}

}  // namespace

References::References(const Json& tree) { Walker(*this).Walk(tree); }

void RequireRowWise(const TableReference& table, const Names& columns) {
  std::string alias = AsciiLower(table.alias);
  for (const char* clause : {"select_list", "where_clause"})
    RequireScalar(table.select->at(clause), columns.contains(alias) ? "" : alias, false);
}

bool ListsCatalog(const References& references) {
  return references.shows_catalog ||
         std::ranges::any_of(references.functions, [](const std::string& name) {
           return CatalogFunctions().contains(name) || name.starts_with("pg_") ||
                  name.starts_with("_pg_");
         });
}

void RequireAllowed(const References& references, bool sandboxed) {
  static const Names kTakeNamesOrPointers = {"arrow_scan",
                                             "arrow_scan_dumb",
                                             "histogram",
                                             "histogram_values",
                                             "json_execute_serialized_sql",
                                             "query",
                                             "query_table"};
  auto refuse = [](const std::string& what) {
    return Refused(what + " is not allowed on the SQL port, in a view or in a model",
                   "These can read no file and no setting.");
  };
  for (const std::string& name : references.table_functions) {
    if (sandboxed && !IsHarmless(name)) throw refuse(name);
    if (kTakeNamesOrPointers.contains(name)) throw Unsupported("the table function " + name);
  }
  if (!sandboxed) return;
  for (const char* name : {"current_setting", "getenv", "json_serialize_plan", "write_log"}) {
    if (references.functions.contains(name)) throw refuse(name);
  }
  // Wherever DuckDB did not resolve such a name to the CTE, it would read a file.
  for (const std::string& name : references.cte_names) {
    if (name.contains('.') && name.contains('/')) throw refuse("a CTE that is named like a file");
  }
}

}  // namespace tarn::sql
