#include "sql/planner/planner.h"

#include <algorithm>
#include <format>

#include "core/json_members.h"
#include "core/text.h"
#include "lake/read/change_feed.h"
#include "sql/engine/sql_error.h"
#include "sql/engine/version/query_faults.h"
#include "sql/engine/version/sound_sql.h"
#include "sql/execute/view_metadata.h"
#include "sql/pg_compat/listing_syntax.h"
#include "sql/pg_compat/pg_catalog.h"
#include "sql/planner/table_scan.h"
#include "sql/planner/time_travel.h"

namespace tarn::sql {
namespace {

constexpr int kDeepestView = 64;

// A query's text, to be edited where its syntax tree points.
class Text {
 public:
  explicit Text(const std::string& query) : query_(query), tokens_(Tokenize(query)) {}

  // The tokens of the first `parts` of the name that `node` begins with.
  std::span<const Token> NameOf(const Json& node, const Path& name, size_t parts) const {
    size_t offset = std::min(node.at("query_location").get<size_t>(), query_.size());
    auto first = std::ranges::lower_bound(tokens_, query_.data() + offset, {},
                                          [](const Token& token) { return token.text.data(); });
    std::span<const Token> rest(first, tokens_.end());
    for (size_t i = 0; i < parts; ++i) {
      if (2 * i >= rest.size() || AsciiLower(rest[2 * i].Value()) != AsciiLower(name[i]))
        throw Unsupported("this way to write " + Join(name, "."));
    }
    return rest.first((2 * parts) - 1);
  }

  bool Follows(std::span<const Token> name, std::initializer_list<std::string_view> words) const {
    return name.data() != tokens_.data() && std::ranges::any_of(words, [&](std::string_view word) {
             return (name.data() - 1)->Is(word);
           });
  }

  // Removes the AT clause after a table's name, and returns what was in its parentheses.
  TokenStream CutAtClause(std::span<const Token> name) {
    TokenStream stream({&name.back() + 1, tokens_.data() + tokens_.size()});
    stream.Until({"at ("});
    const Token& first = stream.tokens().front();
    stream.Next();
    TokenStream inside = stream.Group();
    edits_.push_back({.part = Between(first, *(&inside.tokens().back() + 1))});
    return inside;
  }

  // Removes the arguments after a function's name, and returns them.
  TokenStream CutArguments(std::span<const Token> name) {
    TokenStream stream({&name.back() + 1, tokens_.data() + tokens_.size()});
    const Token& first = stream.tokens().front();
    TokenStream inside = stream.Group();
    edits_.push_back({.part = Between(first, *(&first + inside.tokens().size() + 1))});
    return inside;
  }

  void Replace(std::span<const Token> tokens, std::string replacement) {
    edits_.push_back({Between(tokens.front(), tokens.back()), std::move(replacement)});
  }

  std::string Edited() const { return ApplyEdits(query_, edits_); }

 private:
  const std::string& query_;
  std::vector<Token> tokens_;
  std::vector<Edit> edits_;
};

Path Lower(Path path) {
  for (std::string& part : path) part = AsciiLower(part);
  return path;
}

// The table gets an alias, so columns like shop.orders.id must lose their schema. Returns the
// alias.
std::string Unqualify(const References& references, const TableReference& table,
                      const state::TableName& name, Text& text) {
  auto [schema, own] = Folded(name);
  bool has_namesake = std::ranges::any_of(references.tables, [&](const TableReference& other) {
    return other.alias.empty() && AsciiLower(other.path.back()) == own &&
           Lower(other.path) != Lower(table.path);
  });
  std::string alias = QuoteIdentifier(name.name);
  for (const Json* column : references.qualified_columns) {
    Path path = Lower(column->at("column_names"));
    size_t at = path.size() > 3 && path[1] == schema && path[2] == own ? 1 : 0;
    if ((path[at] != schema && path[at] != "lake") || path[at + 1] != own) continue;
    if (has_namesake) alias = QuoteIdentifier(name.ToString());
    text.Replace(text.NameOf(*column, path, at + 2), alias);
  }
  return alias;
}

bool LooksLikeFile(const Path& path) {
  static const std::set<std::string> kEndings = {"csv", "json", "parquet"};
  return path.size() == 1 ? path[0].contains('.') : kEndings.contains(AsciiLower(path.back()));
}

// Another engine may have written a view, so its text may hold anything.
std::string OnlyStatement(const std::string& view) {
  std::vector<std::string> statements = SplitStatements(view);
  Demand(statements.size() == 1, "a view is one query");
  return statements[0];
}

}  // namespace

std::string Planner::PlanAsView(const std::string& query, std::vector<std::string> search_path,
                                bool temporary, PlanFor purpose) {
  return Plan(OnlyStatement(query), ViewScope(std::move(search_path), temporary),
              /*sandboxed=*/true, purpose);
}

Scope Planner::ViewScope(std::vector<std::string> search_path, bool temporary) const {
  Scope scope = scope_;
  scope.search_path = std::move(search_path);
  scope.with_temporaries = temporary;
  return scope;
}

void Planner::RequireSelfContained(const std::string& expression) {
  Json tree = engine_.Parse(std::format("SELECT ({})", expression));
  References references(tree);
  RequireAllowed(references, /*sandboxed=*/true);
  NoteVariables(expression);
  Demand(
      references.tables.empty() && references.feeds.empty() && references.table_functions.empty(),
      "{} cannot read a table", expression);
}

state::Origins Planner::Origins() {
  state::Origins origins = session_origins_;
  for (const auto& [entry, reading] : std::views::values(reads_))
    Merge(origins, transaction().OriginsOf(entry, reading));
  return origins;
}

void Planner::NoteRead(const state::TableEntry& entry, bool reads_past) {
  auto& read = reads_.try_emplace(entry.id, entry, lake::Reading::kPresent).first->second;
  if (reads_past) read.second = lake::Reading::kPast;
}

// A variable's name can be computed, so a query that reads one counts as reading all.
void Planner::NoteVariables(const std::string& text) {
  if (!scope_.variables || scope_.variables->empty()) return;
  std::string lower = AsciiLower(text);
  if (!lower.contains("getvariable") && !lower.contains("duckdb_variables")) return;
  for (const state::Origins& origins : std::views::values(*scope_.variables))
    Merge(session_origins_, origins);
}

SqlError Planner::FindLostError() {
  std::string query = engine_.last_query();
  try {
    engine_.Run("ROLLBACK");
    engine_.Run("BEGIN");
    objects_.RecreateViews();
    engine_.Run("EXPLAIN ANALYZE " + query);
  } catch (const Error& error) {
    // A catalog error is not the cause: the rollback may have dropped a temporary table.
    if (!std::string_view(error.what()).starts_with("Catalog Error")) return CurrentFailure();
  }
  return {ErrorKind::kInvalidInput, "22000",
          "the query failed at a row, and DuckDB has lost the reason",
          "Run the query in CREATE TEMP TABLE ... AS to see the reason."};
}

std::string Planner::Plan(const std::string& query, const Scope& scope, bool sandboxed,
                          PlanFor purpose) {
  PlannedQuery own{.scans = {engine_, objects_}};
  PlannedQuery* outer = std::exchange(planned_, &own);
  // If this throws, so does every outer call, and the next one sets `planned_` anew.
  std::string rewritten = Rewrite(query, scope, sandboxed);
  planned_ = outer;
  if (purpose == PlanFor::kColumns) return rewritten;
  // Placeholders open no file, so a mistake in the query is reported at once.
  if (purpose == PlanFor::kRowsAsIs) columns = engine_.Describe(rewritten);
  own.scans.Resolve(rewritten);
  explanations = own.scans.explanations();
  if (purpose == PlanFor::kRowsAsIs && own.scans.takes_join_filters())
    engine_.Enable(kFaultyBelowPipelineBreakers);
  return rewritten;
}

std::string Planner::Rewrite(const std::string& query, const Scope& scope, bool sandboxed) {
  Json tree = engine_.Parse(query);
  References references(tree);
  RequireAllowed(references, sandboxed);
  NoteVariables(query);
  Demand(!references.cte_names.contains(kTarget), "the name {} is reserved", kTarget);
  if (auto edited = AdjustListings(query, tree, references)) return Plan(*edited, scope, sandboxed);
  if (auto edited = WithSoundSeries(query, tree)) return Rewrite(*edited, scope, sandboxed);
  mirror_.List(engine_, scope, tree, references, listed_);
  if (references.is_distinct_from_nested) engine_.Disable(kFaultyForNestedValues);
  if (references.tables.empty() && references.feeds.empty()) {
    AvoidFaultsOfAnyType(engine_, tree);
    return query;
  }

  Text text(query);
  for (const Json* feed : references.feeds) {
    std::span<const Token> name = text.NameOf(*feed, {"table_changes"}, 1);
    text.Replace(name,
                 ScanChanges(text.CutArguments(name).Items(), scope, sandboxed) +
                     (feed->at("alias").get<std::string>().empty() ? " AS table_changes" : ""));
  }
  for (const TableReference& table : references.tables) {
    std::span<const Token> name = text.NameOf(*table.node, table.path, table.path.size());
    bool described = text.Follows(name, {"describe", "desc", "show"});
    TokenStream at =
        table.node->at("at_clause").is_null() ? TokenStream({}) : text.CutAtClause(name);
    std::optional<std::string> source = Resolve(table, at, described, scope, sandboxed);
    if (!source) {
      AvoidFaultsOfAnyType(engine_, tree);
      continue;
    }
    bool is_target = table.path == Path{kTarget};
    if (is_target && target_.entry && AsciiLower(table.alias) == AsciiLower(target_.name.name))
      Unqualify(references, {.path = {target_.name.name}}, target_.entry->name, text);
    if (table.alias.empty() && !described && !text.Follows(name, {"table", "summarize"})) {
      Named named = scope.Find(table.path);
      *source +=
          " AS " + Unqualify(references, table, named.entry ? named.entry->name : named.name, text);
    }
    text.Replace(name, *source);
  }
  return text.Edited();
}

std::optional<std::string> Planner::Resolve(const TableReference& reference, TokenStream at,
                                            bool described, const Scope& scope, bool sandboxed) {
  Path path = reference.path;
  if (path == Path{kTarget} && target_.exists() && depth_ == 0) return ScanTarget(reference);
  Named named = scope.Find(path);
  std::string part;
  if (size_t dollar = path.back().rfind('$');
      dollar != std::string::npos && !named.entry && !named.temporary) {
    std::string suffix = AsciiLower(path.back().substr(dollar + 1));
    if (suffix == "snapshots" || suffix == "files") {
      part = suffix;
      path.back().resize(dollar);
      named = scope.Find(path);
    }
  }
  if (!named.exists()) {
    if (!LooksLikeFile(path)) scope.ThrowMissing(path, "table");
    if (sandboxed) throw Refused("a file cannot be read on the SQL port, in a view or in a model");
    return std::nullopt;
  }
  bool plain = at.done() && part.empty();
  bool is_lake_table = named.entry && !named.is_view();
  if (named.attached || (is_lake_table && !(plain && described)))
    return ScanTable(named, reference, at, part, scope, sandboxed);
  Demand(plain, "{} has no snapshots", Join(path, "."));
  if (is_lake_table) return mirror_.Sync(engine_, scope_, *named.entry);
  if (named.is_view()) return ExpandView(named);
  if (!named.temporary) return ResolveSystem(named, sandboxed);
  Merge(session_origins_, named.temporary->origins);
  return named.temporary->InDuckDb();
}

std::optional<std::string> Planner::ResolveSystem(const Named& named, bool sandboxed) {
  auto [schema, name] = Folded(named.name);
  if (schema == kReportSchema) {
    if (client_.principal.limited())
      throw Refused(std::format("{} may not read {}.{}", client_.principal.name, schema, name));
    const Report& report = scope_.options.reports.at(name);
    return Define(RowsQuery(report.rows(transaction().lake()), report.columns));
  }
  if (schema != "information_schema") {
    if (std::optional<std::string> query = PgCatalogQuery(name)) return std::format("({})", *query);
  }
  if (sandboxed && (name == "pg_settings" || name == "duckdb_logs"))
    throw Refused(name + " cannot be read on the SQL port, in a view or in a model");
  return std::nullopt;
}

std::string Planner::ExpandView(const Named& named) {
  const std::optional<Temporary>& temporary = named.temporary;
  std::string key = temporary ? temporary->InDuckDb() : named.entry->id;
  if (auto known = planned_->views.find(key); known != planned_->views.end()) return known->second;
  expanded_views_.insert(key);
  std::string query = temporary ? temporary->query : "";
  std::vector<std::string> search_path =
      temporary ? temporary->search_path : std::vector<std::string>();
  if (!temporary) {
    const state::TableName& name = named.entry->name;
    ViewDefinition view = ReadView(transaction().View(*named.entry));
    if (view.query.empty())
      throw Unsupported(
          std::format("the view {}, which has no SQL in the dialect duckdb,", name.ToString()));
    query = view.query;
    search_path = SearchPath(view, name.name_space);
  }
  Demand(++depth_ <= kDeepestView, "views are nested over {} deep, or in a circle", kDeepestView);
  std::string rewritten =
      Rewrite(OnlyStatement(query), ViewScope(std::move(search_path), temporary.has_value()),
              /*sandboxed=*/true);
  --depth_;
  return planned_->views[key] = Define(WithNamesKept(engine_, rewritten));
}

std::string Planner::ScanTable(const Named& named, const TableReference& reference, TokenStream at,
                               const std::string& part, const Scope& scope, bool sandboxed) {
  const OutsideTable* outside = named.attached ? &Fetch(named, reference.path[0]) : nullptr;
  const lake::Files& io = outside ? outside->files : transaction().lake().files();
  std::shared_ptr<const lake::TableVersion> table =
      outside ? std::make_shared<lake::TableVersion>(
                    lake::Table{.entry = outside->entry, .metadata = outside->metadata})
              : transaction().Version(*named.entry);
  if (part == "snapshots") return Define(SnapshotsQuery(table->head().metadata));
  if (!outside) NoteRead(*named.entry, /*reads_past=*/!at.done());

  if (at.Take("version =>")) {
    table = table->AtSnapshot(SnapshotNamed(table->head(), at.Text(), scope, sandboxed));
  } else if (!at.done()) {
    at.Expect("timestamp =>");
    table = table->AtSnapshot(SnapshotAt(table->head(), at.Text(), scope, sandboxed));
  }
  if (part == "files") return Define(FilesQuery(table->Whole(io)));
  return planned_->scans.Add(io, table, /*located=*/false);
}

int64_t Planner::SnapshotNamed(const lake::Table& table, const std::string& version,
                               const Scope& scope, bool sandboxed) {
  std::string query = std::format("SELECT coalesce(({})::VARCHAR, 'NULL')", version);
  return SnapshotOfVersion(table, engine_.Value(Plan(query, scope, sandboxed))).snapshot_id;
}

int64_t Planner::SnapshotAt(const lake::Table& table, const std::string& time, const Scope& scope,
                            bool sandboxed) {
  std::string query = std::format("SELECT epoch_us(({})::TIMESTAMPTZ)", time);
  std::string micros = engine_.Value(Plan(query, scope, sandboxed));
  Demand(!micros.empty(), "AT needs a time, and not NULL or infinity");
  iceberg::Snapshot snapshot = SnapshotAtTime(transaction().lake().files().storage, table,
                                              FloorDiv(std::stoll(micros), kMicrosPerMilli));
  std::string notice = std::format("{} is read as of snapshot {}, from {}",
                                   table.entry.name.ToString(), snapshot.snapshot_id,
                                   FormatTimestamp(snapshot.timestamp_ms * kMicrosPerMilli, true));
  if (!std::ranges::contains(notices, notice)) notices.push_back(notice);
  return snapshot.snapshot_id;
}

std::string Planner::ScanChanges(std::vector<TokenStream> arguments, const Scope& scope,
                                 bool sandboxed) {
  Demand(arguments.size() == 2 || arguments.size() == 3,
         "table_changes takes a table's name, the snapshot or time to start after, and optionally "
         "the one to end at");
  auto evaluate = [&](size_t index) {
    std::string query = std::format("SELECT v::VARCHAR, typeof(v) FROM (SELECT ({}) AS v)",
                                    arguments[index].Text());
    return engine_.Rows(Plan(query, scope, sandboxed)).at(0);
  };
  std::string name = evaluate(0)[0];
  std::vector<Token> tokens = Tokenize(name);
  TokenStream path(tokens);
  Named named = scope.Require(path.QualifiedName(), "table");
  path.ExpectEnd();
  Demand(named.entry && !transaction().HasChanged(*named.entry),
         "{} has rows that are in no snapshot", name);
  const lake::Table& table = transaction().Read(Required(named.entry));
  NoteRead(Required(named.entry), /*reads_past=*/true);
  auto snapshot = [&](size_t index, int64_t if_null) {
    std::vector<std::string> given =
        index < arguments.size() ? evaluate(index) : std::vector<std::string>(2);
    if (given[0].empty()) return if_null;
    if (given[1].starts_with("TIMESTAMP") || given[1] == "DATE")
      return SnapshotAt(table, QuoteLiteral(given[0]), scope, sandboxed);
    return SnapshotOfVersion(table, given[0]).snapshot_id;
  };
  const lake::Files& io = transaction().lake().files();
  int64_t since = snapshot(1, 0);
  int64_t until = snapshot(2, 0);
  lake::Table last =
      until == 0 ? table : LoadSnapshot(io, table.entry, table.metadata, until, &table);
  RequireScannable(last.metadata);
  lake::Feed feed = Required(ReadFeed(io, last, since));
  auto scan = [&](const auto& files) {
    return Define(ScanOfFiles(engine_, io.storage, last, files));
  };
  return Define(std::format(
      "(SELECT *, 'delete' AS _change_type FROM (FROM {0} EXCEPT ALL FROM {1})) UNION ALL "
      "(SELECT *, 'insert' FROM (FROM {1} EXCEPT ALL FROM {0}))",
      scan(feed.lost), scan(feed.gained)));
}

std::string Planner::ScanTarget(const TableReference& reference) {
  std::set<std::string> columns;
  if (target_.temporary) {
    std::string name = target_.temporary->InDuckDb();
    for (const Column& column : engine_.Describe("FROM " + name))
      columns.insert(AsciiLower(column.name));
    if (columns.contains("rowid"))
      throw Unsupported("changing rows of a temporary table that has a column rowid");
    RequireRowWise(reference, columns);
    return Define("SELECT *, 0::BIGINT AS _tarn_file, rowid AS _tarn_row FROM " + name);
  }
  const lake::Table& table = transaction().Read(*target_.entry);
  for (const iceberg::Field& field : table.metadata.schema().fields)
    columns.insert(AsciiLower(field.name));
  RequireRowWise(reference, columns);
  return planned_->scans.Add(transaction().lake().files(),
                             std::make_shared<lake::TableVersion>(&table), /*located=*/true);
}

const OutsideTable& Planner::Fetch(const Named& named, const std::string& catalog) {
  std::string name = catalog + "." + named.name.ToString();
  if (client_.principal.limited())
    throw Refused(std::format("{} may not use the catalog {}", client_.principal.name, catalog));
  if (auto known = fetched_.find(AsciiLower(name)); known != fetched_.end()) return known->second;
  std::optional<OutsideTable> table = (*named.attached)(named.name);
  if (!table) throw Missing("table", name);
  return fetched_.emplace(AsciiLower(name), std::move(*table)).first->second;
}

}  // namespace tarn::sql
