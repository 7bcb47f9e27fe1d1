#include "service/erasure/subject_tables.h"

#include <format>

#include "core/log.h"
#include "core/text.h"
#include "lake/erasure/subject_filter.h"
#include "lake/maintenance/expire_snapshots.h"
#include "lake/maintenance/maintenance_lock.h"
#include "lake/read/json_paths.h"
#include "pipelines/cdc/cdc_pipeline.h"
#include "pipelines/ingest/files/loaded_table.h"
#include "pipelines/ingest/ingest_pipeline.h"
#include "pipelines/privacy/erased_rows.h"
#include "pipelines/privacy/stored_privacy.h"
#include "service/erasure/conditions/hashed_columns.h"
#include "service/erasure/rejects_search.h"
#include "service/erasure/subject_search.h"
#include "service/operations/tables.h"

namespace tarn::service {
namespace {

Error BadSubject(const std::string& message, std::string hint) {
  return {ErrorKind::kUsage, message, std::move(hint)};
}

// `mapping` is null for a table that no connection writes.
void ChooseSubjectColumn(SubjectTable& table, const std::string& kind, const std::string& name,
                         std::span<const iceberg::Field> fields,
                         const pipelines::Mapping* mapping) {
  state::SubjectColumn& column = table.columns.emplace_back(kind, name);
  std::optional<lake::SubjectField> place = lake::FindSubjectField(name, fields);
  if (!place) {
    // Inferred columns appear with the first row.
    auto is_unused = [](const pipelines::MappedColumn& mapped) {
      return mapped.own || mapped.evidence.empty();
    };
    if (mapping && mapping->table == 0 && std::ranges::all_of(mapping->columns, is_unused)) return;
    auto names =
        fields | std::views::transform(&iceberg::Field::name) | std::ranges::to<std::vector>();
    throw BadSubject(std::format("{} has no column {}, or it is blocked", table.name, name),
                     std::format("Did you mean {}? A column that names people can be hashed.",
                                 Nearest(name, names)));
  }
  const iceberg::Type& type = place->field.type;
  if (place->path.empty() ? !lake::CanNameAPerson(type.id) : type.id != iceberg::TypeId::kString) {
    throw BadSubject(std::format("column {} of {} is of type {}", place->field.name, table.name,
                                 iceberg::TypeName(type)),
                     "Name a column of text, numbers, UUIDs, dates or bytes, or a path into JSON.");
  }
  column.field_id = place->field.id;
  column.path = place->path;
  column.is_required = true;
  table.types.insert(type.id);
}

void AddOtherSpellings(SubjectTable& table, const pipelines::Mapping& mapping) {
  for (const state::SubjectColumn& other :
       pipelines::OtherSpellingsOf(table.columns.front(), mapping)) {
    table.columns.push_back(other);
    iceberg::TypeId type =
        std::ranges::find(mapping.layout.columns, other.field_id, &iceberg::Field::id)->type.id;
    if (lake::CanNameAPerson(type)) table.types.insert(type);
  }
}

// Nothing if `tarn load` did not make the table, or if SQL has since made it unfit for loading.
std::optional<pipelines::Mapping> LoadedMapping(const lake::Table& table) try {
  return pipelines::LoadedTable::MappingOf(table.metadata);
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kInvalidInput) throw;
  return std::nullopt;
}

void ChooseSyncedColumn(SubjectTable& table, const std::string& kind, const std::string& name,
                        const pipelines::TableState& state, const pipelines::Mapping& mapping,
                        const std::map<std::string, Secret>& salts) {
  ChooseSubjectColumn(table, kind, name, mapping.layout.columns, &mapping);
  auto place = lake::FindSubjectField(name, mapping.layout.columns);
  if (!place) return;
  pipelines::Concealment now = pipelines::PrivacyAt(mapping, place->field.id, place->path).now;
  if (now.is_lost) {
    throw BadSubject(
        std::format("{} of {} is blocked, or lies within a value that is hashed", name, table.name),
        "Name another column. The member that names people can itself be hashed.");
  }
  if (!HasSalts(salts, now.salt_ids)) throw UnknownSalt(place->field.name).Within(table.name);
  std::map<std::string, HashedColumn> hashed = HashedColumns(state, mapping);
  auto column = hashed.find(place->field.name);
  if (column != hashed.end() && column->second.source_type)
    table.types = {column->second.source_type->id};
  AddOtherSpellings(table, mapping);
}

// Throws if no row has the JSON path, since a misspelt path would match nobody. A path that was
// seen once stays valid, even if its rows have been erased since.
void RequireStoredPath(lake::Lake& lake, SubjectTable& table) {
  state::SubjectColumn& column = table.columns.front();
  if (!table.entry || column.path.empty()) return;
  for (const state::SubjectColumn& known : state::Subjects(lake.catalog()).Of(table.id).columns)
    column.is_path_seen |= known.is_path_seen && known.name == column.name;
  std::optional<lake::Table> loaded = column.is_path_seen ? std::nullopt : lake.Load(table.id);
  if (!loaded) return;
  bool has_values = false;
  for (const state::SubjectColumn& spelling : table.columns) {
    const iceberg::Field* field = loaded->metadata.schema().Find(spelling.field_id);
    if (!field || field->type.id != iceberg::TypeId::kString) continue;
    lake::PathSearch search = lake::SearchPath(
        lake, *loaded, *field, column.path, [](const Json& value) { return !value.is_object(); });
    column.is_path_seen = search.found;
    if (search.found) return;
    has_values |= search.has_values;
  }
  if (!has_values) return;
  throw BadSubject(
      std::format("no row of {} has a text or a number at {}", table.name, column.name),
      "Correct the path. If no row has that member yet, take the table out of `subjects` for now.");
}

std::optional<Error> FindUnsearchedRows(lake::Lake& lake, const SubjectTable& table,
                                        const std::map<std::string, Secret>& salts) {
  auto state = pipelines::ReadTableState(lake.catalog(), table.owner, table.id);
  if (!table.entry || !state || !state->mapping) return std::nullopt;
  for (const state::SubjectColumn& column : table.columns) {
    auto place = lake::FindSubjectField(column.name, state->mapping->layout.columns);
    pipelines::Concealment past =
        place ? pipelines::PrivacyAt(*state->mapping, place->field.id, place->path).past
              : pipelines::PrivacyAt(*state->mapping, column.field_id, column.path).past;
    if (past.is_lost || !HasSalts(salts, past.salt_ids))
      return UnsearchedPastRows(column.name, table.owner, *state);
  }
  return std::nullopt;
}

class SubjectTableFinder {
 public:
  SubjectTableFinder(const project::Project& project, lake::Lake& lake)
      : project_(project), lake_(lake), salts_(KnownSalts(project, lake)) {}

  SubjectTable InLake(const std::string& kind, const state::TableEntry& entry,
                      const std::string& column) {
    SubjectTable table = Blank(entry);
    if (!entry.managed)
      throw BadSubject(table.name + " belongs to another engine", "Erase the rows there.");
    if (entry.is_derived())
      throw BadSubject(table.name + " is a model", "List the tables that it reads instead.");
    std::optional<lake::Table> loaded = lake_.Load(entry.id);
    if (auto obstacle = lake::ObstacleToRewriting(Required(loaded)))
      throw BadSubject(std::format("Tarn cannot rewrite {}, because {}", table.name, *obstacle),
                       "Erase the rows with the engine that writes it.");
    auto state = pipelines::ReadTableState(lake_.catalog(), entry.owner, entry.id);
    if (state && state->mapping) {
      ChooseSyncedColumn(table, kind, column, *state, *state->mapping, salts_);
    } else {
      ChooseSubjectColumn(table, kind, column, loaded->metadata.schema().fields, nullptr);
      if (auto mapping = LoadedMapping(*loaded)) AddOtherSpellings(table, *mapping);
    }
    return table;
  }

  SubjectTable Listed(const std::string& kind, const std::string& name, const std::string& column) {
    std::vector<state::TableEntry> entries = lake_.catalog().Tables();
    for (const state::TableEntry& entry : entries) {
      if (entry.name.ToString() == name) return InLake(kind, entry, column);
    }
    // One connection's name may begin with another's, so the longest is tried first.
    std::vector<pipelines::ConnectionOptions> connections = project_.connections;
    std::ranges::sort(connections, std::greater(), &pipelines::ConnectionOptions::name);
    for (const pipelines::ConnectionOptions& connection : connections) {
      std::string prefix = pipelines::LakeName(connection.name, connection.naming);
      if (!name.starts_with(prefix + (connection.ingest ? "." : "_"))) continue;
      if (auto table = FindFutureTable(kind, name, column, connection)) return *table;
    }
    // RequireTable throws, since no table has the name.
    return InLake(kind, RequireTable(entries, name), column);
  }

  static SubjectTable Blank(const state::TableEntry& entry) {
    return {.name = entry.name.ToString(), .id = entry.id, .owner = entry.owner, .entry = entry};
  }

 private:
  // A table that the connection has begun, has had, or would make at its next sync.
  std::optional<SubjectTable> FindFutureTable(const std::string& kind, const std::string& name,
                                              const std::string& column,
                                              const pipelines::ConnectionOptions& connection) {
    SubjectTable table{.name = name, .owner = connection.name};
    auto with = [&](const pipelines::TableState* state) {
      if (state && (state->copy || state->LastMapping())) {
        ChooseSyncedColumn(table, kind, column, *state,
                           state->copy ? state->copy->mapping : *state->LastMapping(), salts_);
      } else {
        table.columns.emplace_back(kind, column);
      }
      // The table's fields have no permanent ids yet.
      for (state::SubjectColumn& each : table.columns) each.field_id = 0;
      table.columns.front().is_required &= !connection.ingest;
      return table;
    };
    pipelines::SavedState saved = pipelines::ReadSavedState(lake_.catalog(), connection.name);
    for (const pipelines::TableState& state : saved.tables) {
      if (state.target.ToString() != name) continue;
      table.id = state.id;
      table.is_copying = state.copy || state.cleanup.copy_files;
      return with(&state);
    }
    pipelines::ConnectionOptions options = pipelines::WithSalt(lake_, connection);
    salts_.emplace(pipelines::SaltId(options.hash_salt), options.hash_salt);
    if (options.ingest) {
      for (const auto& source : pipelines::Preview(lake_, options)) {
        // Some connectors name their tables only as they run.
        if (source.first.empty() ? saved.tables.empty()
                                 : pipelines::WantedName(options, source.first).ToString() == name)
          return with(nullptr);
      }
      return std::nullopt;
    }
    std::unique_ptr<database::Source> source = pipelines::OpenSource(lake_, options);
    for (const pipelines::TablePlan& plan : pipelines::PlanTables(
             {.options = options, .saved = saved, .tables = source->Describe()})) {
      if (plan.state.target.ToString() == name) return with(&plan.state);
    }
    return std::nullopt;
  }

  const project::Project& project_;
  lake::Lake& lake_;
  std::map<std::string, Secret> salts_;
};

Error InSubjects(const std::string& kind) {
  return CurrentError().Within(std::format("subjects: {}", kind));
}

// Whether the table's record has the column that the project lists.
bool IsBound(const state::TableSubjects& stored, const std::string& kind,
             const std::string& column) {
  return std::ranges::any_of(stored.columns, [&](const state::SubjectColumn& known) {
    return known.kind == kind && known.name == column;
  });
}

// Does nothing while a running erasure has the table's maintenance lock.
void BindIfFree(lake::Lake& lake, const std::string& table_id,
                const std::vector<state::SubjectColumn>& columns) {
  if (auto lock = lake::DemandMaintenanceLock(lake.catalog().locks(), table_id))
    BindSubjectColumns(lake.catalog(), table_id, columns);
}

void BindListedTable(const project::Project& project, lake::Lake& lake, const std::string& kind,
                     const state::TableEntry& entry, const std::string& column,
                     std::span<const state::TableEntry> entries) {
  state::Subjects subjects(lake.catalog());
  if (!IsBound(subjects.Of(entry.id), kind, column))
    BindIfFree(lake, entry.id,
               SubjectTableFinder(project, lake).InLake(kind, entry, column).columns);
  // A cheap test first: `tarn serve` runs this several times a second, and a connection's state may
  // be large.
  auto may_be_new_rejects = [&](const state::TableEntry& other) {
    return other.name.name_space == entry.name.name_space && other.name.name.contains("_rejects") &&
           other.name.name.starts_with(entry.name.name) &&
           !std::ranges::contains(subjects.Of(other.id).columns, kind, &state::SubjectColumn::kind);
  };
  if (std::ranges::none_of(entries, may_be_new_rejects)) return;
  if (auto rejects = FindRejectsTable(lake, entry); rejects && may_be_new_rejects(*rejects))
    BindIfFree(lake, rejects->id, lake::RejectColumns(kind));
}

}  // namespace

std::vector<SubjectTable> FindSubjectTables(const project::Project& project, lake::Lake& lake,
                                            const std::string& kind) try {
  SubjectTableFinder finder(project, lake);
  std::vector<SubjectTable> tables;
  for (const auto& [name, column] : project.subjects.at(kind))
    RequireStoredPath(lake, tables.emplace_back(finder.Listed(kind, name, column)));
  auto add = [&](const state::TableEntry& entry, std::vector<state::SubjectColumn> columns) {
    if (std::ranges::contains(tables, entry.id, &SubjectTable::id)) return;
    tables.push_back(SubjectTableFinder::Blank(entry));
    tables.back().columns = std::move(columns);
  };
  for (auto& [id, stored] : state::Subjects(lake.catalog()).All()) {
    std::erase_if(stored.columns, [&](const auto& column) { return column.kind != kind; });
    auto entry = stored.columns.empty() ? std::nullopt : lake.catalog().FindTable(id);
    if (entry) add(*entry, stored.columns);
  }
  for (const SubjectTable& table : std::vector(tables)) {
    if (table.id.empty()) continue;
    if (auto rejects = FindRejectsTable(
            lake, table.entry.value_or(state::TableEntry{.id = table.id, .owner = table.owner})))
      add(*rejects, lake::RejectColumns(kind));
  }
  std::map<std::string, Secret> salts = KnownSalts(project, lake);
  for (SubjectTable& table : tables) table.unsearched = FindUnsearchedRows(lake, table, salts);
  std::ranges::sort(tables, {}, &SubjectTable::name);
  return tables;
} catch (...) {
  throw InSubjects(kind);
}

void PlanSubjects(const project::Project& project, lake::Lake& lake, ResultTable& output) {
  for (const std::string& kind : std::views::keys(project.subjects)) {
    try {
      FindSubjectTables(project, lake, kind);
    } catch (const Error& error) {
      LogError(error.Describe());
      output.failed = true;
    }
  }
}

void CheckSubjects(const project::Project& project, lake::Lake& lake, Checks& checks) {
  for (const std::string& kind : std::views::keys(project.subjects)) {
    checks.Try(kind, "subject", [&] {
      auto names = FindSubjectTables(project, lake, kind) |
                   std::views::transform(&SubjectTable::name) | std::ranges::to<std::vector>();
      checks.Add(kind, {.check = "subject", .detail = Join(names, ", ")});
    });
  }
}

void BindSubjectColumns(state::Catalog& catalog, const std::string& table_id,
                        const std::vector<state::SubjectColumn>& columns) {
  state::Subjects subjects(catalog);
  catalog.database().Transact([&] {
    state::TableSubjects stored = subjects.Of(table_id);
    std::erase_if(stored.columns, [&](const state::SubjectColumn& old) {
      return std::ranges::contains(columns, old.kind, &state::SubjectColumn::kind);
    });
    stored.columns.insert(stored.columns.end(), columns.begin(), columns.end());
    stored.is_searched = false;
    subjects.Set(table_id, stored);
  });
}

void RecordListedSubjects(const project::Project& project, lake::Lake& lake) {
  state::Subjects subjects(lake.catalog());
  if (subjects.InUse()) subjects.SetListed(project.subjects);
}

void SearchNewSubjectTables(const project::Project& project, lake::Lake& lake) {
  state::Subjects subjects(lake.catalog());
  if (!subjects.InUse()) return;
  subjects.SetListed(project.subjects);
  std::optional<Error> failure;
  std::vector<state::TableEntry> entries = lake.catalog().Tables();
  for (const auto& [kind, tables] : project.subjects) {
    if (!subjects.HasPeople(kind)) continue;
    for (const state::TableEntry& entry : entries) {
      auto listed = tables.find(entry.name.ToString());
      if (listed == tables.end()) continue;
      try {
        BindListedTable(project, lake, kind, entry, listed->second, entries);
      } catch (...) {
        failure = InSubjects(kind);
      }
    }
  }
  for (const auto& [id, stored] : subjects.All()) {
    auto entry = std::ranges::find(entries, id, &state::TableEntry::id);
    if (stored.is_searched || entry == entries.end()) continue;
    state::LockGuard lock = lake::DemandMaintenanceLockSparingly(lake.catalog().locks(), id);
    if (!lock) continue;
    try {
      ErasureReport report;
      SearchForSubjects(project, lake, *entry, report);
      if (report.rows > 0)
        LogNotice(
            std::format("{0}: rows of erased people that are now removed: {1}\n  Run `tarn "
                        "erase {0}` to reach what was derived from it.",
                        entry->name.ToString(), report.rows));
      if (!report.searched_all) throw UnsearchedWarehouse();
    } catch (...) {
      failure = UnfinishedErasure(entry->name.ToString());
    }
  }
  if (failure) throw Error(*failure);
}

}  // namespace tarn::service
