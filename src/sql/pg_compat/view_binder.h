#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "sql/pg_compat/mirrors.h"
#include "sql/pg_compat/shapes.h"
#include "sql/planner/scope.h"

namespace tarn::sql {

// Finds the columns that views have now, which differ from the stored ones once a view's tables
// have changed. DuckDB binds the view's query to mirrors of its tables. The process keeps the
// result, and any session uses it that sees the same shapes for all of those tables.
//
// A view keeps its stored columns if it names anything other than lake tables and views that the
// client may read, if it reads a variable, or if DuckDB cannot bind it.
class ViewBinder {
 public:
  ViewBinder(Engine& engine, const Scope& scope, Shapes& shapes, Mirrors& mirrors)
      : engine_(engine), scope_(scope), shapes_(shapes), mirrors_(mirrors) {}

  // The shapes of `entries`, in the same order, with the current columns of those that are views.
  std::vector<ShapePtr> CurrentShapes(std::span<const state::TableEntry> entries);
  // Brings the mirror of a table or a view up to date. Returns false if it can have none.
  bool Mirror(const state::TableEntry& entry);

  struct Parsed;
  struct Binding;
  // Everything that a view's columns depend on: the stored shapes of the view and of all that it
  // reads, directly or through other views.
  using Sources = std::map<state::TableName, ShapePtr>;

 private:
  struct Resolved {
    std::shared_ptr<const Parsed> parsed;
    std::vector<state::TableEntry> tables;  // One for each of the query's table names.
    Sources sources;
    bool is_bindable = false;
  };

  // The key under which sessions share a view's columns.
  std::string BindingKey(const state::TableEntry& view);
  const Resolved& Resolve(const state::TableEntry& view);
  std::vector<state::TableEntry> FindTables(const Parsed& parsed);
  void BindAll(std::span<const state::TableEntry> views);

  Engine& engine_;
  const Scope& scope_;
  Shapes& shapes_;
  Mirrors& mirrors_;
  int depth_ = 0;
  std::string integer_division_;  // The session's setting. Empty until it is needed.
  // By table id.
  std::map<std::string, Resolved> resolved_;
  std::map<std::string, bool> mirrored_;
  std::set<std::string> bound_;  // The views whose mirror has their real query.
  std::map<std::string, ShapePtr> current_;
};

}  // namespace tarn::sql
