#include "sql/pg_compat/shapes.h"

#include <algorithm>
#include <format>

#include "core/thread_pool.h"
#include "core/threads.h"
#include "iceberg/updates.h"
#include "sql/engine/sql_error.h"
#include "sql/engine/types.h"
#include "sql/execute/columns.h"
#include "sql/execute/view_metadata.h"
#include "sql/pg_compat/bounded_cache.h"

namespace tarn::sql {
namespace {

constexpr size_t kCachedShapesBytes = 64 << 20;
constexpr size_t kFilesPerLocalReader = 32;

struct CachedShape {
  state::TableEntry version;
  ShapePtr shape;
};

// By table id.
BoundedCache<CachedShape>& CachedShapes() {
  static BoundedCache<CachedShape> cache(kCachedShapesBytes);
  return cache;
}

// A shape that is being read. Its columns get their types once DuckDB has been asked about them.
struct ShapeDraft {
  const state::TableEntry* entry = nullptr;
  Shape shape;
  std::vector<std::string> declarations;  // One for each column.
  bool is_from_file = false;              // It is of the very version that `entry` points to.
  std::optional<Error> failure;

  void AddColumn(const iceberg::Field& field, bool required, std::string declaration) {
    bool has_comment = field.other.contains("doc") && field.other["doc"].is_string();
    shape.columns.push_back({.name = field.name,
                             .comment = has_comment ? field.other["doc"].get<std::string>() : "",
                             .required = required});
    declarations.push_back(std::move(declaration));
  }

  void SetTable(const iceberg::TableMetadata& table) {
    if (auto comment = table.properties.find(kCommentProperty); comment != table.properties.end())
      shape.comment = comment->second;
    std::vector<ColumnDefinition> columns = ColumnsOf(table);
    for (auto [field, column] : std::views::zip(table.schema().fields, columns)) {
      AddColumn(field, column.required,
                DeclarationOf(column.type, entry->by_sql ? column.default_value : ""));
    }
  }

  void SetView(const Json& metadata) {
    ViewDefinition view = ReadView(metadata);
    shape = {.comment = view.comment,
             .query = view.query,
             .search_path = SearchPath(view, entry->name.name_space),
             .no_rows_query = NoRowsQuery(view.fields)};
    for (const iceberg::Field& field : view.fields)
      AddColumn(field, /*required=*/false, SqlType(field.type));
  }

  // Keeps a failure that a retry would not cure.
  void Attempt(const std::function<void()>& step) {
    try {
      failure.reset();
      step();
    } catch (...) {
      failure = CurrentError();
      if (failure->retryable()) throw;
    }
  }
};

// Takes no pin, which would cost two requests to a shared state for each table.
void ReadShapeFile(const lake::Files& io, ShapeDraft& draft) {
  if (auto queried = lake::TableVersion::Cached(io, *draft.entry)) {
    draft.SetTable(queried->head().metadata);
    draft.is_from_file = true;
    return;
  }
  std::string bytes;
  try {
    bytes = lake::ReadMetadataFile(io.storage, *draft.entry);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kNotFound) return;
    throw;
  }
  if (draft.entry->is_view) {
    draft.SetView(iceberg::ParseView(bytes));
  } else {
    draft.SetTable(iceberg::DecodeMetadata(WithoutHistory(bytes)));
  }
  draft.is_from_file = true;
}

void ReadShapeDrafts(Transaction& transaction, std::vector<ShapeDraft>& drafts) {
  bool is_remote = std::ranges::any_of(
      drafts, [](const ShapeDraft& draft) { return IsRemote(draft.entry->metadata_location); });
  size_t most = is_remote ? drafts.size() : 1 + (drafts.size() / kFilesPerLocalReader);
  ParallelFor(drafts.size(), is_remote ? Bound::kIo : Bound::kCpu, most, [&](size_t i) {
    ThrowIfStopped(transaction.stop());
    ShapeDraft& draft = drafts[i];
    if (!transaction.HasChanged(*draft.entry))
      draft.Attempt([&] { ReadShapeFile(transaction.lake().files(), draft); });
  });
  // The rest are the transaction's own changes, and tables whose file maintenance has just removed.
  for (ShapeDraft& draft : drafts) {
    if (draft.is_from_file || draft.failure) continue;
    draft.Attempt([&] {
      if (draft.entry->is_view) {
        draft.SetView(transaction.View(*draft.entry));
      } else {
        draft.SetTable(transaction.Metadata(*draft.entry));
      }
    });
  }
}

void SetColumnTypes(Engine& engine, std::vector<ShapeDraft>& drafts) {
  std::set<std::string> declarations;
  for (const ShapeDraft& draft : drafts)
    declarations.insert(draft.declarations.begin(), draft.declarations.end());
  std::map<std::string, ListedTypePtr> types = ListedTypesOf(engine, declarations);
  for (ShapeDraft& draft : drafts) {
    for (auto [column, declaration] : std::views::zip(draft.shape.columns, draft.declarations)) {
      column.type = types[declaration];
      if (!column.type)
        draft.failure = Unsupported(std::format("the column {} {}", column.name, declaration));
    }
  }
}

// The position after the string that opens at `at`.
size_t EndOfJsonString(std::string_view json, size_t at) {
  for (++at; at < json.size() && json[at] != '"'; ++at) {
    if (json[at] == '\\') ++at;
  }
  return std::min(at + 1, json.size());
}

}  // namespace

bool ShapeColumn::operator==(const ShapeColumn& other) const {
  return name == other.name && comment == other.comment && required == other.required &&
         (type == other.type || *type == *other.type);
}

size_t Shape::Bytes() const {
  size_t bytes =
      sizeof(Shape) + comment.size() + query.size() + no_rows_query.size() + statement.size();
  for (const ShapeColumn& column : columns) {
    bytes += sizeof(ShapeColumn) + column.name.size() + column.comment.size() +
             column.type->declaration.size() + column.type->data_type.size();
  }
  return bytes;
}

bool SameShape(const ShapePtr& a, const ShapePtr& b) { return a == b || (a && b && *a == *b); }

void Shapes::Load(std::span<const state::TableEntry> entries) {
  std::vector<ShapeDraft> drafts;
  for (const state::TableEntry& entry : entries) {
    if (shapes_.contains(entry.id)) continue;
    std::shared_ptr<const CachedShape> cached = CachedShapes().Find(entry.id);
    if (cached && cached->version == entry && !transaction_.HasChanged(entry)) {
      shapes_[entry.id] = cached->shape;
    } else {
      drafts.push_back({.entry = &entry});
    }
  }
  if (drafts.empty()) return;
  ReadShapeDrafts(transaction_, drafts);
  SetColumnTypes(engine_, drafts);
  for (ShapeDraft& draft : drafts) {
    const state::TableEntry& entry = *draft.entry;
    ShapePtr& shape = shapes_[entry.id];
    if (draft.failure) {
      failures_.emplace(entry.id, draft.failure->Within(entry.name.ToString()));
      continue;
    }
    // Most commits only add rows. All sessions then go on sharing the earlier shape.
    std::shared_ptr<const CachedShape> cached = CachedShapes().Find(entry.id);
    shape = cached && *cached->shape == draft.shape ? cached->shape
                                                    : std::make_shared<Shape>(draft.shape);
    // Another catalog may give a new version the file name of an old one.
    if (draft.is_from_file && entry.managed) {
      CachedShapes().Put(
          entry.id, std::make_shared<CachedShape>(entry, shape),
          sizeof(CachedShape) + (2 * entry.metadata_location.size()) + shape->Bytes());
    }
  }
}

const ShapePtr& Shapes::Of(const state::TableEntry& entry) {
  Load({&entry, 1});
  return shapes_.at(entry.id);
}

const Shape& Shapes::Require(const state::TableEntry& entry) {
  const ShapePtr& shape = Of(entry);
  if (!shape) throw Error(failures_.at(entry.id));
  return *shape;
}

std::string WithoutHistory(std::string_view metadata) {
  if (!metadata.starts_with('{')) return std::string(metadata);  // It may be compressed.
  std::string kept;
  size_t kept_from = 0;
  std::string_view key;  // The last string in the outermost object.
  bool in_history = false;
  int depth = 0;
  for (size_t at = 0; at < metadata.size();) {
    char c = metadata[at];
    if (c == '"') {
      size_t start = std::exchange(at, EndOfJsonString(metadata, at));
      if (depth == 1) key = metadata.substr(start, at - start);
      continue;
    }
    ++at;
    if (c == '[' && depth == 1 &&
        (key == R"("snapshots")" || key == R"("snapshot-log")" || key == R"("metadata-log")")) {
      kept += metadata.substr(kept_from, at - kept_from);
      in_history = true;
    }
    if (c == '[' || c == '{') ++depth;
    if (c == ']' || c == '}') --depth;
    if (in_history && depth == 1) {
      kept_from = at - 1;
      in_history = false;
    }
  }
  if (!in_history) kept += metadata.substr(kept_from);
  return kept;
}

}  // namespace tarn::sql
