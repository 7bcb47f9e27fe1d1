#include "sql/pg_compat/view_binder.h"

#include <algorithm>
#include <format>

#include "core/json_members.h"
#include "core/text.h"
#include "sql/parser/references.h"
#include "sql/pg_compat/bounded_cache.h"

namespace tarn::sql {

struct ViewBinder::Parsed {
  struct Name {
    Path path;
    size_t offset = 0;  // In the query.
  };

  ShapePtr stored;
  bool is_plain = false;  // It is one query, and DuckDB may bind it without the planner.
  std::vector<Name> names;
};

struct ViewBinder::Binding {
  Sources sources;
  std::vector<state::TableName> tables;
  ShapePtr shape;
};

namespace {

constexpr size_t kParsedViewsBytes = 16 << 20;
constexpr size_t kViewBindingsBytes = 32 << 20;
constexpr int kDeepestBoundView = 64;

// Returns false if `step` fails in a way that a retry would not cure.
bool Succeeds(const std::function<void()>& step) try {
  step();
  return true;
} catch (const Error& error) {
  if (error.retryable()) throw;
  return false;
}

std::shared_ptr<const ViewBinder::Parsed> ParseStoredView(Engine& engine, const std::string& id,
                                                          const ShapePtr& stored) {
  static BoundedCache<ViewBinder::Parsed> cache(kParsedViewsBytes);
  if (auto known = cache.Find(id); known && SameShape(known->stored, stored)) return known;
  auto parsed = std::make_shared<ViewBinder::Parsed>(stored);
  bool is_allowed =
      stored->query.empty() || Succeeds([&] {
        Json tree = engine.Parse(stored->query);
        References references(tree);
        RequireAllowed(references, /*sandboxed=*/true);
        // DuckDB would bind a call of a listing function to macros that only some sessions have.
        // The type of a variable, with the names of its fields, is one session's own too.
        parsed->is_plain = references.feeds.empty() && !ListsCatalog(references) &&
                           !references.functions.contains("getvariable");
        for (const TableReference& table : references.tables) {
          parsed->is_plain &= table.node->at("at_clause").is_null();
          parsed->names.push_back({table.path, table.node->at("query_location").get<size_t>()});
        }
      });
  // The failure may be this session's own, such as a lack of memory.
  if (is_allowed) cache.Put(id, parsed, 2 * stored->Bytes());
  return parsed;
}

// Whether DuckDB finds the mirror of `table` under `path`, in a view of the namespace `home`.
bool FindsMirror(const Path& path, const state::TableName& table, const std::string& home,
                 const Temporaries& temporaries) {
  static const std::set<std::string> kDatabases = {"lake", "system", "temp"};
  if (path.size() == 3) return true;
  if (temporaries.contains(AsciiLower(table.name))) return false;
  return path.size() == 1 ? table.name_space == home : !kDatabases.contains(AsciiLower(path[0]));
}

// The view's query, with full names wherever the session's search path or its temporary tables
// could change what DuckDB reads.
std::string OverMirrors(const ViewBinder::Parsed& parsed, std::span<const state::TableEntry> tables,
                        const std::string& home, const Temporaries& temporaries) {
  const std::string& query = parsed.stored->query;
  std::vector<Token> tokens = Tokenize(query);
  std::vector<Edit> edits;
  for (auto [name, table] : std::views::zip(parsed.names, tables)) {
    if (FindsMirror(name.path, table.name, home, temporaries)) continue;
    auto first =
        std::ranges::lower_bound(tokens, query.data() + std::min(name.offset, query.size()), {},
                                 [](const Token& token) { return token.text.data(); });
    auto length = (2 * std::ssize(name.path)) - 1;
    Demand(tokens.end() - first >= length &&
               AsciiLower(first[length - 1].Value()) == AsciiLower(name.path.back()),
           "cannot find the name {}", name.path.back());
    edits.push_back({Between(*first, first[length - 1]), MirrorName(table.name)});
  }
  return ApplyEdits(query, std::move(edits));
}

// Some errors in binding, such as a decimal's overflow, abort DuckDB's transaction. Inside
// json_serialize_plan they do not. The plan of a DESCRIBE is small, and can always be serialized.
bool FailsToBind(Engine& engine, const std::string& query) {
  std::string error =
      engine.Value(std::format("SELECT json_serialize_plan({}, optimize := false) ->> 'error_type'",
                               QuoteLiteral("DESCRIBE " + query)));
  // These two errors say nothing about the query.
  return !error.empty() && error != "parser" && error != "out of memory";
}

BoundedCache<ViewBinder::Binding>& ViewBindings() {
  static BoundedCache<ViewBinder::Binding> cache(kViewBindingsBytes);
  return cache;
}

std::vector<state::TableName> NamesOfEntries(std::span<const state::TableEntry> entries) {
  return entries | std::views::transform(&state::TableEntry::name) | std::ranges::to<std::vector>();
}

bool SameSources(const ViewBinder::Sources& a, const ViewBinder::Sources& b) {
  return std::ranges::equal(a, b, [](const auto& one, const auto& other) {
    return one.first == other.first && SameShape(one.second, other.second);
  });
}

}  // namespace

std::vector<ShapePtr> ViewBinder::CurrentShapes(std::span<const state::TableEntry> entries) {
  shapes_.Load(entries);
  std::vector<state::TableEntry> unbound;
  for (const state::TableEntry& entry : entries) {
    if (!entry.is_view || current_.contains(entry.id)) continue;
    const Resolved& view = Resolve(entry);
    if (!view.is_bindable) continue;
    std::shared_ptr<const Binding> known = ViewBindings().Find(BindingKey(entry));
    if (known && known->tables == NamesOfEntries(view.tables) &&
        SameSources(known->sources, view.sources)) {
      current_[entry.id] = known->shape;
    } else {
      unbound.push_back(entry);
    }
  }
  if (!unbound.empty()) BindAll(unbound);
  std::vector<ShapePtr> shapes;
  shapes.reserve(entries.size());
  for (const state::TableEntry& entry : entries) {
    auto current = current_.find(entry.id);
    shapes.push_back(current == current_.end() ? shapes_.Of(entry) : current->second);
  }
  return shapes;
}

bool ViewBinder::Mirror(const state::TableEntry& entry) {
  auto [known, is_first] = mirrored_.try_emplace(entry.id, false);
  if (!is_first) return known->second;
  ShapePtr shape = shapes_.Of(entry);
  if (!shape) return false;
  if (!entry.is_view)
    return known->second = Succeeds([&] { mirrors_.EnsureTable(engine_, entry.name, *shape); });
  auto define = [&](const std::string& query) { mirrors_.ReplaceView(engine_, entry.name, query); };
  const Resolved& view = Resolve(entry);
  auto query_in = [&](const std::string& home) {
    return OverMirrors(*view.parsed, view.tables, home, scope_.temporaries);
  };
  if (view.is_bindable &&
      std::ranges::all_of(view.tables, [&](const auto& table) { return Mirror(table); }) &&
      Succeeds([&] {
        // Outside a view, no schema is the query's home.
        Demand(!FailsToBind(engine_, query_in("")), "the view cannot be bound");
        define(query_in(entry.name.name_space));
      }))
    bound_.insert(entry.id);
  return known->second =
             bound_.contains(entry.id) || Succeeds([&] { define(shape->no_rows_query); });
}

// Of the settings that a client can change, only this one changes the type of an expression.
std::string ViewBinder::BindingKey(const state::TableEntry& view) {
  if (integer_division_.empty())
    integer_division_ = engine_.Value("SELECT current_setting('integer_division')");
  return view.id + integer_division_;
}

const ViewBinder::Resolved& ViewBinder::Resolve(const state::TableEntry& view) {
  // A view that reads itself finds this unfinished value.
  auto [known, is_first] = resolved_.try_emplace(view.id);
  Resolved& resolved = known->second;
  if (!is_first) return resolved;
  ShapePtr stored = shapes_.Of(view);
  if (!stored || depth_ >= kDeepestBoundView) return resolved;
  resolved.parsed = ParseStoredView(engine_, view.id, stored);
  if (!resolved.parsed->is_plain ||
      !Succeeds([&] { resolved.tables = FindTables(*resolved.parsed); }))
    return resolved;
  shapes_.Load(resolved.tables);
  Sources sources = {{view.name, stored}};
  ++depth_;
  for (const state::TableEntry& table : resolved.tables) {
    sources[table.name] = shapes_.Of(table);
    if (!table.is_view) continue;
    const Sources& inner = Resolve(table).sources;
    sources.insert(inner.begin(), inner.end());
  }
  --depth_;
  resolved.sources = std::move(sources);
  resolved.is_bindable = true;
  return resolved;
}

std::vector<state::TableEntry> ViewBinder::FindTables(const Parsed& parsed) {
  Scope inner = scope_;
  inner.search_path = parsed.stored->search_path;
  inner.with_temporaries = false;
  std::vector<state::TableEntry> tables;
  for (const Parsed::Name& name : parsed.names) {
    Named named = inner.Find(name.path);
    Demand(named.entry.has_value(), "{} is not in the lake", name.path.back());
    tables.push_back(Required(named.entry));
  }
  return tables;
}

void ViewBinder::BindAll(std::span<const state::TableEntry> views) {
  std::map<state::TableName, Shape> shapes;  // By folded name.
  for (const state::TableEntry& view : views) {
    Mirror(view);
    if (!bound_.contains(view.id)) continue;
    Shape& shape = shapes[Folded(view.name)] = *shapes_.Of(view);
    shape.columns.clear();
  }
  // If a view has failed because the statement was cancelled, this throws before anything is kept.
  for (std::vector<std::string>& row :
       engine_.Rows("SELECT schema_name, view_name, sql FROM system.main.duckdb_views() WHERE "
                    "database_name = 'lake'")) {
    auto shape = shapes.find(Folded(state::TableName{row[0], row[1]}));
    if (shape != shapes.end()) shape->second.statement = std::move(row[2]);
  }
  for (DuckDbColumn& column : ReadDuckDbColumns(engine_,
                                                "database_name = 'lake' AND table_oid IN (SELECT "
                                                "view_oid FROM system.main.duckdb_views())")) {
    auto shape = shapes.find(Folded(state::TableName{column.schema, column.table}));
    if (shape == shapes.end()) continue;
    shape->second.columns.push_back(
        {.name = column.name, .type = std::make_shared<ListedType>(std::move(column.type))});
  }
  for (const state::TableEntry& view : views) {
    ShapePtr current = shapes_.Of(view);
    if (auto bound = shapes.find(Folded(view.name)); bound != shapes.end()) {
      for (ShapeColumn& column : bound->second.columns) {
        auto stored = std::ranges::find(current->columns, column.name, &ShapeColumn::name);
        if (stored != current->columns.end()) column.comment = stored->comment;
      }
      current = std::make_shared<Shape>(std::move(bound->second));
    }
    const Resolved& resolved = resolved_.at(view.id);
    size_t bytes = current->Bytes() + (current->columns.size() * sizeof(ListedType));
    for (const ShapePtr& source : std::views::values(resolved.sources))
      bytes += source ? source->Bytes() : 0;
    ViewBindings().Put(
        BindingKey(view),
        std::make_shared<Binding>(resolved.sources, NamesOfEntries(resolved.tables), current),
        bytes);
    current_[view.id] = std::move(current);
  }
}

}  // namespace tarn::sql
