// Carries out the statements that define tables, views and schemas.
#include <algorithm>
#include <format>

#include "core/json_members.h"
#include "core/text.h"
#include "sql/engine/sql_error.h"
#include "sql/engine/types.h"
#include "sql/execute/columns.h"
#include "sql/execute/execution.h"
#include "sql/execute/row_sink.h"
#include "sql/execute/table_definition.h"
#include "sql/execute/view_metadata.h"

namespace tarn::sql {
namespace {

using Columns = std::vector<ColumnDefinition>;

std::string Command(const std::string& verb, std::string kind) {
  for (char& c : kind) c = static_cast<char>(std::toupper(c));
  return verb + " " + kind;
}

// Wraps `query` so that its columns have the names that the statement lists.
std::string Renamed(const std::string& query, const Columns& columns) {
  if (columns.empty()) return query;
  std::vector<std::string> names;
  for (const ColumnDefinition& column : columns) names.push_back(QuoteIdentifier(column.name));
  return std::format("SELECT * FROM ({}) AS t({})", query, Join(names, ", "));
}

// The columns of a planned query. DuckDB adds a suffix to names that repeat.
Columns ResultColumns(Engine& engine, const std::string& planned) {
  Columns columns;
  for (const Column& column : engine.Describe(std::format("SELECT * FROM ({})", planned)))
    columns.push_back({.name = column.name, .type = column.type});
  return columns;
}

void DropTemporary(Planner& planner, const Temporary& temporary) {
  planner.engine().Run(std::format("DROP {} {}", temporary.kind(), temporary.InDuckDb()));
  planner.scope().temporaries.erase(AsciiLower(temporary.name));
}

void CreateSchema(Planner& planner, const Create& create) {
  Transaction& transaction = planner.transaction();
  std::string schema = planner.scope().Schema(create.name);
  transaction.RequireMayWrite(schema);
  if (!transaction.FindNamespace(schema)) {
    transaction.CreateNamespace(schema);
    transaction.Note("CREATE SCHEMA", schema);
  } else if (!create.if_absent) {
    throw Duplicate("schema", schema);
  }
}

void CreateView(Planner& planner, const Create& create, const state::TableName& name,
                const Named& former) {
  const Scope& scope = planner.scope();
  std::string query = Renamed(create.query, create.columns);
  if (name.name_space.empty()) {
    std::vector<std::string> nulls;
    for (const ColumnDefinition& column : ResultColumns(
             planner.engine(),
             planner.PlanAsView(query, scope.search_path, /*temporary=*/true, PlanFor::kColumns)))
      nulls.push_back(std::format("NULL::{} AS {}", column.type, QuoteIdentifier(column.name)));
    Temporary& view = scope.temporaries[AsciiLower(name.name)];
    view = {.name = name.name, .query = query, .search_path = scope.search_path};
    // This empty view exists only so that DuckDB's catalog lists the name.
    planner.engine().Run(std::format("CREATE OR REPLACE TEMP VIEW {} AS SELECT {}", view.InDuckDb(),
                                     Join(nulls, ", ")));
    return;
  }
  ViewDefinition view{.query = query, .name_space = scope.search_path.at(0)};
  std::string planned = planner.PlanAsView(query, SearchPath(view, name.name_space),
                                           /*temporary=*/false, PlanFor::kColumns);
  int last_id = 0;
  for (const ColumnDefinition& column : ResultColumns(planner.engine(), planned)) {
    iceberg::Field& field =
        view.fields.emplace_back(iceberg::Field{.id = ++last_id, .name = column.name});
    try {
      field.type = StoredType(column.type, last_id);
    } catch (const SqlError&) {
      field.type = {};  // The stored type only tells other engines what to expect.
    }
  }
  Transaction& transaction = planner.transaction();
  if (!former.entry) return transaction.CreateView(name, WriteView(nullptr, view));
  Demand(!planner.HasExpanded(*former.entry), "the view {} would read itself", name.ToString());
  transaction.ReplaceView(*former.entry, WriteView(transaction.View(*former.entry), view));
}

std::optional<int64_t> CreateTemporaryTable(Planner& planner, const Create& create,
                                            const std::string& name, const Columns& columns,
                                            const std::string& planned) {
  Demand(create.partition_by.empty() && create.sort_by.empty() && create.options.empty(),
         "a temporary table takes no options");
  Temporary table{.name = name, .origins = planner.Origins()};
  std::vector<std::string> texts;
  std::ranges::transform(columns, std::back_inserter(texts), ColumnText);
  std::string body =
      planned.empty() ? std::format("({})", Join(texts, ", ")) : "AS " + Renamed(planned, columns);
  planner.engine().Run(std::format("CREATE OR REPLACE TEMP TABLE {} {}", table.InDuckDb(), body));
  planner.scope().temporaries[AsciiLower(name)] = table;
  if (planned.empty()) return std::nullopt;
  return std::stoll(planner.engine().Value("SELECT count(*) FROM " + table.InDuckDb()));
}

std::optional<int64_t> CreateTable(Planner& planner, const Create& create,
                                   const state::TableName& name, const Named& former) {
  Transaction& transaction = planner.transaction();
  lake::TableUpdate* update = former.entry ? &EditDefinition(transaction, *former.entry) : nullptr;
  Columns columns;
  std::string planned;
  if (create.query.empty()) {
    for (const ColumnDefinition& column : create.columns)
      columns.push_back(Checked(planner, column));
  } else {
    planned = planner.Plan(Renamed(create.query, create.columns), PlanFor::kRowsAsIs);
    columns = ResultColumns(planner.engine(), planned);
  }
  if (name.name_space.empty())
    return CreateTemporaryTable(planner, create, name.name, columns, planned);
  state::Origins origins = planner.Origins();
  if (!update) update = &transaction.CreateTable(name);
  update->DeleteAll();
  Define(transaction, create, columns, *update);
  transaction.NoteDelete(*update);
  if (planned.empty()) return std::nullopt;
  int64_t count = Append(planner, planned, *update);
  if (count > 0) transaction.NoteWrite(*update, origins);
  return count;
}

void DropSchema(Transaction& transaction, const std::string& schema, const Drop& drop) {
  transaction.RequireMayWrite(schema);
  std::optional<std::string> found = transaction.FindNamespace(schema);
  if (!found && drop.if_present) return;
  if (!found) throw Missing("schema", schema);
  auto is_inside = [&](const std::string& name_space) {
    return name_space == *found || name_space.starts_with(*found + state::kLevelSeparator);
  };
  auto require_cascade = [&](const std::string& content) {
    if (!drop.cascade)
      throw SqlError(ErrorKind::kInvalidInput, "2BP01",
                     std::format("schema {} has {} in it", schema, content),
                     "Drop that first, or add CASCADE.");
  };
  for (const state::TableEntry& entry : transaction.Entries()) {
    if (!is_inside(entry.name.name_space)) continue;
    require_cascade(entry.name.ToString());
    transaction.Drop(entry);
  }
  for (const std::string& name_space : transaction.Namespaces()) {
    if (!is_inside(name_space)) continue;
    if (name_space != *found) require_cascade(state::Dotted(name_space));
    transaction.DropNamespace(name_space);
  }
  transaction.Note("DROP SCHEMA", schema);
}

// Rebuilds the ALTER clause for a temporary table from checked parts only, for DuckDB to run.
std::string TemporaryStep(Planner& planner, const Alter& alter) {
  using enum Alter::Step;
  const ColumnDefinition& column = alter.column;
  std::string name = QuoteIdentifier(column.name);
  switch (alter.step) {
    case kAddColumn:
      return std::format("ADD COLUMN {}{}", alter.if_needed ? "IF NOT EXISTS " : "",
                         ColumnText(column));
    case kDropColumn:
      return std::format("DROP COLUMN {}{}", alter.if_needed ? "IF EXISTS " : "", name);
    case kRenameColumn:
      return std::format("RENAME COLUMN {} TO {}", name, QuoteIdentifier(alter.new_name));
    case kRetype:
      if (alter.conversion.empty()) return std::format("ALTER {} TYPE {}", name, column.type);
      planner.RequireSelfContained(alter.conversion);
      return std::format("ALTER {} TYPE {} USING ({})", name, column.type, alter.conversion);
    case kSetDefault:
      if (column.default_value.empty()) return std::format("ALTER {} DROP DEFAULT", name);
      return std::format("ALTER {} SET DEFAULT ({})", name, column.default_value);
    case kSetRequired:
      return std::format("ALTER {} {} NOT NULL", name, column.required ? "SET" : "DROP");
    default:
      throw Unsupported("partitioning or sorting a temporary table");
  }
}

void RenameTemporary(Planner& planner, Temporary temporary, const std::string& new_name) {
  Temporaries& temporaries = planner.scope().temporaries;
  std::string name = planner.scope().Place({new_name}, /*temporary=*/true).name;
  temporaries.erase(AsciiLower(temporary.name));
  if (temporaries.contains(AsciiLower(name))) throw Duplicate("table", name);
  planner.engine().Run(std::format("ALTER {} {} RENAME TO {}", temporary.kind(),
                                   temporary.InDuckDb(), QuoteIdentifier(name)));
  temporary.name = name;
  temporaries[AsciiLower(name)] = std::move(temporary);
}

void SetDoc(std::vector<iceberg::Field>& fields, const std::string& column,
            const std::string& text) {
  Columns columns;
  for (const iceberg::Field& field : fields) columns.push_back({.name = field.name});
  Json& other = fields[RequireColumn(columns, column)].other;
  other["doc"] = text;
  if (text.empty()) other.erase("doc");
  if (other.empty()) other = nullptr;
}

}  // namespace

Outcome Execute(Planner& planner, const Create& create) {
  Outcome outcome{.command = Command("CREATE", create.kind)};
  if (create.kind == "schema") {
    CreateSchema(planner, create);
    return outcome;
  }
  state::TableName name = planner.scope().Place(create.name, create.temporary);
  bool temporary = name.name_space.empty();
  if (!temporary) planner.transaction().RequireMayWrite(name.name_space);
  Path path = {temporary ? "temp" : "lake", temporary ? "main" : name.name_space, name.name};
  Named former = planner.scope().Find(path);
  if (former.entry || former.temporary) {
    if (create.if_absent) return outcome;
    if (!create.replace)
      throw Duplicate(former.is_view() ? "view" : "table", Join(create.name, "."));
    planner.scope().Require(path, create.kind);
  }
  if (create.kind == "view") {
    CreateView(planner, create, name, former);
  } else {
    outcome.count = CreateTable(planner, create, name, former);
  }
  if (!temporary) planner.transaction().Note(outcome.command, name.ToString());
  return outcome;
}

Outcome Execute(Planner& planner, const Drop& drop) {
  Outcome outcome{.command = Command("DROP", drop.kind)};
  const Scope& scope = planner.scope();
  for (const Path& path : drop.names) {
    if (drop.kind == "schema") {
      DropSchema(scope.transaction, scope.Schema(path), drop);
    } else if (!drop.if_present || scope.Find(path).exists()) {
      Named named = scope.Require(path, drop.kind);
      if (named.temporary) DropTemporary(planner, *named.temporary);
      if (!named.entry) continue;
      scope.transaction.Drop(*named.entry);
      scope.transaction.Note(outcome.command, named.entry->name.ToString());
    }
  }
  return outcome;
}

Outcome Execute(Planner& planner, const Alter& alter) {
  Outcome outcome{.command = Command("ALTER", alter.kind)};
  if (alter.if_present && !planner.scope().Find(alter.name).exists()) return outcome;
  Named named = planner.scope().Require(alter.name, alter.kind);
  Alter checked = alter;
  checked.column = Checked(planner, alter.column);
  bool renames = alter.step == Alter::Step::kRename;
  if (named.temporary && renames) {
    RenameTemporary(planner, *named.temporary, alter.new_name);
  } else if (named.temporary) {
    planner.engine().Run(std::format("ALTER TABLE {} {}", named.temporary->InDuckDb(),
                                     TemporaryStep(planner, checked)));
    Merge(planner.scope().temporaries.at(AsciiLower(named.temporary->name)).origins,
          planner.Origins());
  } else {
    planner.SetTarget(named);
    renames ? planner.transaction().Rename(*named.entry, alter.new_name)
            : Redefine(planner, checked, *named.entry);
    planner.transaction().Note(outcome.command, named.entry->name.ToString());
  }
  return outcome;
}

Outcome Execute(Planner& planner, const Comment& comment) {
  bool on_column = comment.kind == "column";
  Path path(comment.name.begin(), comment.name.end() - (on_column ? 1 : 0));
  Named named = planner.scope().Require(path, on_column ? "" : comment.kind);
  if (!named.entry) throw Unsupported("a comment on a temporary table or view");
  const state::TableEntry& entry = *named.entry;
  Transaction& transaction = planner.transaction();
  if (entry.is_view) {
    Json base = transaction.View(entry);
    ViewDefinition view = ReadView(base);
    if (on_column) SetDoc(view.fields, comment.name.back(), comment.text);
    if (!on_column) view.comment = comment.text;
    transaction.ReplaceView(entry, WriteView(base, view));
  } else if (on_column) {
    lake::TableUpdate& update = EditDefinition(transaction, entry);
    std::vector<iceberg::Field> fields = update.definition().schema().fields;
    SetDoc(fields, comment.name.back(), comment.text);
    SetFields(transaction, fields, update);
  } else {
    auto& properties = transaction.Edit(entry, Intent::kEdit).definition().properties;
    properties[kCommentProperty] = comment.text;
    if (comment.text.empty()) properties.erase(kCommentProperty);
  }
  transaction.Note("COMMENT", entry.name.ToString());
  return {.command = "COMMENT"};
}

}  // namespace tarn::sql
