#include "sql/pg_compat/catalog_mirror.h"

#include <algorithm>

#include "sql/pg_compat/listing_rows.h"
#include "sql/pg_compat/pg_catalog.h"
#include "sql/pg_compat/view_binder.h"

namespace tarn::sql {
namespace {

// What the client sees, in order of name, without shapes.
struct LakeOutline {
  std::vector<ListedSchema> schemas;
  std::vector<state::TableEntry> entries;
  std::vector<ListedRelation> relations;  // One for each entry.
};

LakeOutline ReadOutline(Transaction& transaction, bool with_tables) {
  std::map<state::TableName, state::TableEntry> entries;
  if (with_tables) {
    for (state::TableEntry& entry : transaction.Entries()) {
      state::TableName folded = Folded(entry.name);
      entries.insert_or_assign(entries.end(), std::move(folded), std::move(entry));
    }
  }
  std::map<std::string, ListedSchema> schemas = {{"main", {.name = "main"}}};
  for (const std::string& name_space : transaction.Namespaces())
    schemas.try_emplace(Folded(name_space), state::Dotted(name_space));
  // A table's namespace may have been dropped since the table was read.
  for (const auto& [folded, entry] : entries)
    schemas.try_emplace(folded.name_space, state::Dotted(entry.name.name_space));

  std::vector<std::string> keys;
  for (const std::string& folded : std::views::keys(schemas)) keys.push_back("schema " + folded);
  for (const state::TableEntry& entry : std::views::values(entries)) keys.push_back(entry.id);
  std::vector<int64_t> oids = OidsOf(keys);
  auto oid = oids.begin();
  LakeOutline outline;
  for (ListedSchema& schema : std::views::values(schemas)) {
    schema.oid = *oid++;
    outline.schemas.push_back(schema);
  }
  for (auto& [folded, entry] : entries) {
    outline.relations.push_back({.schema = schemas.at(folded.name_space),
                                 .name = entry.name.name,
                                 .oid = *oid++,
                                 .is_view = entry.is_view});
    outline.entries.push_back(std::move(entry));
  }
  return outline;
}

}  // namespace

class CatalogMirror::Contents {
 public:
  void List(Engine& engine, const Scope& scope, const ListingNeeds& needs) {
    if (needs.detail != Detail::kNothing) ListLake(engine, scope, needs);
    // In reverse order of name, because pg_table_is_listed calls pg_table_is_visible.
    for (const std::string& name : std::views::reverse(needs.pg_macros))
      DefineMacro(engine, name, Required(PgCatalogMacro(name)));
  }

  Mirrors mirrors;

 private:
  // The rows that one of DuckDB's temporary tables has. Null if there is no such table.
  template <typename Row>
  using Given = std::shared_ptr<const std::vector<Row>>;

  void ListLake(Engine& engine, const Scope& scope, const ListingNeeds& needs) {
    Transaction& transaction = scope.transaction;
    LakeOutline outline =
        ReadOutline(transaction, needs.detail >= Detail::kNames || !needs.columns.empty() ||
                                     !needs.mirrors.empty());
    Shapes shapes(engine, transaction);
    ViewBinder binder(engine, scope, shapes, mirrors);
    if (!needs.mirrors.empty() || !needs.shown_schemas.empty())
      mirrors.DropOutdated(engine, transaction);
    for (const std::string& schema : needs.shown_schemas) {
      if (!transaction.Reaches(schema)) continue;
      if (auto found = transaction.FindNamespace(schema)) mirrors.EnsureSchema(engine, *found);
    }
    std::vector<state::TableEntry> mirrored;
    std::ranges::copy_if(outline.entries, std::back_inserter(mirrored),
                         [&](const auto& entry) { return needs.mirrors.Has(entry.name.name); });
    shapes.Load(mirrored);
    for (const state::TableEntry& entry : mirrored) binder.Mirror(entry);

    // Shapes come before the macros, which make DuckDB slower to describe its own catalog.
    std::vector<ListedRelation> with_columns = WithColumns(outline, needs.columns, binder);
    if (needs.detail == Detail::kDefinitions) {
      outline.relations =
          needs.columns.all ? with_columns : WithColumns(outline, {.all = true}, binder);
    } else if (needs.detail == Detail::kComments) {
      shapes.Load(outline.entries);
      for (auto [relation, entry] : std::views::zip(outline.relations, outline.entries))
        relation.shape = shapes.Of(entry);
    }
    GiveSchemas(engine, std::move(outline.schemas));
    GiveRelations(engine, std::move(outline.relations), needs.detail);
    GiveColumns(engine, std::move(with_columns), needs.columns);

    if (database_oid_.empty())
      database_oid_ =
          engine.Value("SELECT database_oid FROM duckdb_databases() WHERE database_name = 'lake'");
    for (const auto& [name, macro] :
         ListingMacros(database_oid_, needs.internal_columns || !scope.temporaries.empty()))
      DefineMacro(engine, name, macro);
  }

  static std::vector<ListedRelation> WithColumns(const LakeOutline& outline,
                                                 const TableChoice& choice, ViewBinder& binder) {
    std::vector<state::TableEntry> entries;
    std::vector<ListedRelation> relations;
    for (auto [relation, entry] : std::views::zip(outline.relations, outline.entries)) {
      if (!choice.Has(relation.name)) continue;
      entries.push_back(entry);
      relations.push_back(relation);
    }
    std::vector<ShapePtr> shapes = binder.CurrentShapes(entries);
    for (auto [relation, shape] : std::views::zip(relations, shapes)) relation.shape = shape;
    return relations;
  }

  // Each Give method leaves its table alone if the statement cannot tell it from an up-to-date one.

  void GiveSchemas(Engine& engine, std::vector<ListedSchema> schemas) {
    if (schemas_ && *schemas_ == schemas) return;
    schemas_.reset();
    ReplaceSchemaRows(engine, schemas);
    schemas_ = std::make_shared<std::vector<ListedSchema>>(std::move(schemas));
  }

  void GiveRelations(Engine& engine, std::vector<ListedRelation> relations, Detail detail) {
    auto looks_same = [&](const ListedRelation& given, const ListedRelation& now) {
      if (detail == Detail::kDefinitions) return given == now;
      auto comment = [](const ShapePtr& shape) { return shape ? shape->comment : ""; };
      return given.HasIdentityOf(now) &&
             (detail == Detail::kNames || comment(given.shape) == comment(now.shape));
    };
    if (relations_ &&
        (detail < Detail::kNames ||
         (detail <= detail_ && std::ranges::equal(*relations_, relations, looks_same))))
      return;
    if (detail < Detail::kNames) relations.clear();
    relations_.reset();
    ReplaceRelationRows(engine, relations, detail);
    relations_ = std::make_shared<std::vector<ListedRelation>>(std::move(relations));
    detail_ = detail;
  }

  void GiveColumns(Engine& engine, std::vector<ListedRelation> relations,
                   const TableChoice& choice) {
    auto is_chosen = [&](const ListedRelation& given) { return choice.Has(given.name); };
    if (columns_ && std::ranges::equal(*columns_ | std::views::filter(is_chosen), relations))
      return;
    columns_.reset();
    ReplaceColumnRows(engine, relations);
    columns_ = std::make_shared<std::vector<ListedRelation>>(std::move(relations));
  }

  void DefineMacro(Engine& engine, const std::string& name, const std::string& macro) {
    if (macros_[name] == macro) return;
    engine.Run("CREATE OR REPLACE TEMP MACRO " + macro);
    macros_[name] = macro;
  }

  Given<ListedSchema> schemas_;
  Given<ListedRelation> relations_;
  Detail detail_ = Detail::kNothing;  // Of `relations_`.
  Given<ListedRelation> columns_;
  std::string database_oid_;
  std::map<std::string, std::string> macros_;  // Definitions by name.
};

CatalogMirror::CatalogMirror() : contents_(std::make_shared<Contents>()) {}

void CatalogMirror::List(Engine& engine, const Scope& scope, const Json& tree,
                         const References& references, ListingNeeds& listed) {
  ListingNeeds needs = listed;
  needs.Add(tree, references, scope);
  if (needs == listed) return;
  Own().List(engine, scope, needs);
  listed = std::move(needs);
}

std::string CatalogMirror::Sync(Engine& engine, const Scope& scope,
                                const state::TableEntry& entry) {
  Shapes shapes(engine, scope.transaction);
  return Own().mirrors.EnsureTable(engine, entry.name, shapes.Require(entry));
}

std::string CatalogMirror::EnsureSchema(Engine& engine, const std::string& name_space) {
  return Own().mirrors.EnsureSchema(engine, name_space);
}

CatalogMirror::Contents& CatalogMirror::Own() {
  if (contents_.use_count() > 1) contents_ = std::make_shared<Contents>(*contents_);
  return *contents_;
}

}  // namespace tarn::sql
