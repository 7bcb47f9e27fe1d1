#include "sql/pg_compat/mirrors.h"

#include <format>

#include "core/text.h"

namespace tarn::sql {
namespace {

std::string MirrorSchemaName(const std::string& name_space) {
  return "lake." + QuoteIdentifier(state::Dotted(name_space));
}

}  // namespace

std::string MirrorName(const state::TableName& name) {
  return MirrorSchemaName(name.name_space) + "." + QuoteIdentifier(name.name);
}

std::string Mirrors::EnsureSchema(Engine& engine, const std::string& name_space) {
  std::string folded = Folded(name_space);
  if (folded != "main" && !schemas_.contains(folded)) {
    engine.Run("CREATE SCHEMA IF NOT EXISTS " + MirrorSchemaName(name_space));
    schemas_[folded] = name_space;
  }
  return MirrorSchemaName(name_space);
}

std::string Mirrors::EnsureTable(Engine& engine, const state::TableName& name, const Shape& shape) {
  std::vector<std::string> columns;
  columns.reserve(shape.columns.size());
  for (const ShapeColumn& column : shape.columns) {
    columns.push_back(std::format("{} {}{}", QuoteIdentifier(column.name), column.type->declaration,
                                  column.required ? " NOT NULL" : ""));
  }
  Mirror next{.name = name, .columns = std::format("({})", Join(columns, ", "))};
  state::TableName folded = Folded(name);
  auto present = relations_.find(folded);
  if (present == relations_.end() || present->second.columns != next.columns) {
    DropMirror(engine, folded);
    EnsureSchema(engine, name.name_space);
    engine.Run(std::format("CREATE TABLE {} {}", MirrorName(name), next.columns));
    relations_[folded] = std::move(next);
  }
  return MirrorName(name);
}

std::string Mirrors::ReplaceView(Engine& engine, const state::TableName& name,
                                 const std::string& query) {
  DropMirror(engine, Folded(name));
  EnsureSchema(engine, name.name_space);
  engine.Run(std::format("CREATE VIEW {} AS {}", MirrorName(name), query));
  relations_[Folded(name)] = {.name = name};
  return MirrorName(name);
}

void Mirrors::DropOutdated(Engine& engine, Transaction& transaction) {
  std::vector<state::TableName> gone;
  for (const auto& [folded, mirror] : relations_) {
    const std::string& name_space = mirror.name.name_space;
    if (!transaction.Reaches(name_space) || !transaction.Find(mirror.name)) gone.push_back(folded);
  }
  for (const state::TableName& folded : gone) DropMirror(engine, folded);
  std::map<std::string, std::string> before = schemas_;
  for (const auto& [folded, name_space] : before) {
    std::optional<std::string> now = transaction.FindNamespace(name_space);
    if (now == name_space) continue;
    engine.Run("DROP SCHEMA IF EXISTS " + MirrorSchemaName(name_space) + " CASCADE");
    schemas_.erase(folded);
    std::erase_if(relations_, [&](const auto& one) { return one.first.name_space == folded; });
    if (now) EnsureSchema(engine, *now);  // It has been made again, in another case.
  }
}

void Mirrors::DropMirror(Engine& engine, const state::TableName& folded) {
  auto found = relations_.find(folded);
  if (found == relations_.end()) return;
  const Mirror& mirror = found->second;
  engine.Run(std::format("DROP {} IF EXISTS {}", mirror.columns.empty() ? "VIEW" : "TABLE",
                         MirrorName(mirror.name)));
  relations_.erase(found);
}

}  // namespace tarn::sql
