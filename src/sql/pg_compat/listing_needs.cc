#include "sql/pg_compat/listing_needs.h"

#include <algorithm>

#include "core/text.h"
#include "sql/pg_compat/listing_syntax.h"
#include "sql/pg_compat/pg_catalog.h"

namespace tarn::sql {
namespace {

std::optional<std::string> StringConstantOf(const Json& node) {
  if (node.at("class") != "CONSTANT") return std::nullopt;
  const Json& constant = node.at("value");
  if (constant.at("type").at("id") != "VARCHAR" || !constant.contains("value")) return std::nullopt;
  return constant["value"].get<std::string>();
}

// The constant that `table_name` must equal for a row to meet the condition.
std::optional<std::string> RequiredTableName(const Json& condition, const std::string& alias) {
  if (condition.at("type") == "CONJUNCTION_AND") {
    for (const Json& part : condition.at("children")) {
      if (auto name = RequiredTableName(part, alias)) return name;
    }
  }
  if (condition["type"] != "COMPARE_EQUAL" || condition.at("left").at("type") != "COLUMN_REF")
    return std::nullopt;
  std::string column = AsciiLower(Join(condition["left"].at("column_names").get<Path>(), "\n"));
  if (column != "table_name" && column != alias + "\ntable_name") return std::nullopt;
  return StringConstantOf(condition.at("right"));
}

// The one table name that a SELECT of a listing keeps, if it reads nothing else.
std::optional<std::string> OnlyTableListed(const TableReference& listing,
                                           const std::string& alias) {
  const Json* select = listing.select;
  if (!select || &select->at("from_table") != listing.node ||
      select->at("where_clause").is_null() || !listing.node->at("column_name_alias").empty())
    return std::nullopt;
  return RequiredTableName(select->at("where_clause"), alias);
}

// Only looks at the name, so that a query of lake tables costs nothing here.
bool MayBeSystemName(const Path& path) {
  std::string name = AsciiLower(path.back());
  std::string schema = path.size() > 1 ? AsciiLower(path[path.size() - 2]) : "";
  return schema == "information_schema" || schema == "pg_catalog" || name.starts_with("pg_") ||
         name.starts_with("duckdb_") || name.starts_with("sqlite_");
}

class NeedsFinder {
 public:
  explicit NeedsFinder(ListingNeeds& needs) : needs_(needs) {}

  void AddRelation(const TableReference& table, const state::TableName& folded) {
    const std::string& name = folded.name;
    std::string alias = table.alias.empty() ? name : AsciiLower(table.alias);
    NoteSource(*table.node, alias);
    if (folded.name_space != "information_schema") {
      if (std::optional<std::string> query = PgCatalogQuery(name)) {
        if (name == "pg_description") Raise(Detail::kComments);
        return AddEmulation(*query, name == "pg_tables" ? Detail::kNames : Detail::kDefinitions);
      }
    }
    if (name == "columns" || name == "duckdb_columns") {
      if (std::optional<std::string> only = OnlyTableListed(table, alias)) {
        Raise(Detail::kSchemas);
        needs_.columns.names.insert(AsciiLower(*only));
        return;
      }
    }
    AddBuiltIn(name);
  }

  void AddMacro(const std::string& name) {
    std::optional<std::string> macro = PgCatalogMacro(name);
    if (!macro) return;
    needs_.pg_macros.insert(name);
    if (name == "pg_table_is_listed") AddMacro("pg_table_is_visible");
    if (name == "_pg_obj_description") Raise(Detail::kComments);
    if (name == "pg_get_viewdef") Raise(Detail::kDefinitions);
    AddEmulation(*macro, Detail::kNames);
  }

  void Visit(const Json& node, const std::string& type) {
    if (type == "TABLE_FUNCTION") AddCall(node);
    if (type == "SHOW_REF" && node.at("query").is_null()) AddShow(node);
    reads_whole_rows_ |= type == "STAR" || type == "POSITIONAL_REFERENCE" || type == "PIVOT" ||
                         (type == "JOIN" && node.at("ref_type") == "NATURAL");
    if (type != "COLUMN_REF" && type != "JOIN") return;
    for (const Json& name : node.at(type == "JOIN" ? "using_columns" : "column_names")) {
      std::string word = AsciiLower(name.get<std::string>());
      // Only the last part of a column's name can stand for a whole row.
      if (type == "JOIN" || &name == &node["column_names"].back()) last_words_.insert(word);
      words_.insert(std::move(word));
    }
  }

  // Call it last.
  void AddDetailsRead() {
    if (of_whole_rows_ == Detail::kNothing) return;
    if (reads_whole_rows_ || std::ranges::any_of(aliases_, [&](const auto& alias) {
          return last_words_.contains(alias);
        }))
      Raise(of_whole_rows_);
    for (const char* word : {"comment", "table_comment"}) {
      if (words_.contains(word)) Raise(Detail::kComments);
    }
    for (const char* word : {"column_count", "definition", "relnatts", "sql", "view_definition"}) {
      if (words_.contains(word)) Raise(Detail::kDefinitions);
    }
  }

 private:
  void Raise(Detail detail) { needs_.detail = std::max(needs_.detail, detail); }

  // The query reads a listing of tables, whose rows have up to `of_whole_row`.
  void AddTables(Detail of_whole_row) {
    Raise(Detail::kNames);
    of_whole_rows_ = std::max(of_whole_rows_, of_whole_row);
  }

  void AddAllColumns() {
    Raise(Detail::kSchemas);
    needs_.columns.all = true;
  }

  void NoteSource(const Json& node, const std::string& alias) {
    aliases_.insert(alias);
    reads_whole_rows_ |= !node.at("column_name_alias").empty();
  }

  // `sql` is Tarn's own text for a relation or a function of pg_catalog.
  void AddEmulation(const std::string& sql, Detail of_whole_row) {
    if (sql.contains("duckdb_schemas")) Raise(Detail::kSchemas);
    if (sql.contains("duckdb_tables")) AddTables(of_whole_row);
    if (sql.contains("duckdb_columns")) AddAllColumns();
  }

  // One of DuckDB's own views or functions.
  void AddBuiltIn(const std::string& name) {
    static const std::set<std::string> kOfSchemas = {"character_sets", "duckdb_databases",
                                                     "duckdb_indexes", "duckdb_schemas",
                                                     "duckdb_types",   "schemata"};
    static const std::set<std::string> kOfTables = {"duckdb_tables", "duckdb_views", "views"};
    if (kOfSchemas.contains(name)) return Raise(Detail::kSchemas);
    if (name == "tables") return AddTables(Detail::kComments);
    if (kOfTables.contains(name) || name.starts_with("sqlite_"))
      return AddTables(Detail::kDefinitions);
    // The rest of information_schema is about columns and their constraints.
    AddAllColumns();
    if (name.starts_with("pg_")) Raise(Detail::kDefinitions);
  }

  void AddCall(const Json& node) {
    std::string name = CalledTableFunction(node);
    if (HasListingMacro(name)) {
      std::string alias = AsciiLower(node.at("alias").get<std::string>());
      NoteSource(node, alias.empty() ? name : alias);
      needs_.internal_columns |= name == "duckdb_columns";
      AddBuiltIn(name);
    } else if (name == "pragma_table_info" || name == "pragma_show") {
      Raise(Detail::kSchemas);
      const Json& arguments = node["function"].at("children");
      std::string path = arguments.size() == 1 ? StringConstantOf(arguments[0]).value_or("") : "";
      if (path.empty() || path.contains('"')) {
        needs_.mirrors.all = true;
      } else {
        needs_.mirrors.names.insert(AsciiLower(path.substr(path.rfind('.') + 1)));
      }
    }
  }

  void AddShow(const Json& node) {
    std::string what = AsciiLower(node.at("table_name").get<std::string>());
    if (what == "\"databases\"" || what == "\"variables\"") return;
    Raise(what == "\"schemas\"" ? Detail::kSchemas : Detail::kNames);
    if (node.at("show_type") == "SHOW_FROM") {
      needs_.shown_schemas.insert(node.at("schema_name").get<std::string>());
    } else if (what != "\"tables\"" && what != "\"schemas\"") {
      AddAllColumns();
    }
  }

  ListingNeeds& needs_;
  Detail of_whole_rows_ = Detail::kNothing;
  bool reads_whole_rows_ = false;  // The query reads columns without naming them.
  // These are in lower case.
  std::set<std::string> aliases_;
  std::set<std::string> words_;
  std::set<std::string> last_words_;
};

}  // namespace

bool TableChoice::Has(const std::string& name) const {
  return all || (!names.empty() && names.contains(AsciiLower(name)));
}

void ListingNeeds::Add(const Json& tree, const References& references, const Scope& scope) {
  NeedsFinder finder(*this);
  bool lists = ListsCatalog(references);
  for (const TableReference& table : references.tables) {
    if (!MayBeSystemName(table.path)) continue;
    Named named = scope.Find(table.path);
    if (!named.is_system) continue;
    finder.AddRelation(table, Folded(named.name));
    lists = true;
  }
  if (!lists) return;
  for (const std::string& function : references.functions) finder.AddMacro(function);
  VisitSyntax(tree, std::bind_front(&NeedsFinder::Visit, &finder));
  finder.AddDetailsRead();
}

}  // namespace tarn::sql
