#include "pipelines/ingest/files/loaded_table.h"

#include <format>

#include "core/crypto.h"
#include "core/log.h"
#include "core/rescued.h"
#include "formats/xlsx/sheets.h"
#include "lake/maintenance/expire_snapshots.h"
#include "pipelines/ingest/files/file_parts.h"
#include "state/leftover_folders.h"
#include "state/namespaces.h"

namespace tarn::pipelines {
namespace {

constexpr const char* kProperty = "tarn.load";

// The table property. For each field id, it has the column's name in the file, how many earlier
// columns have that name, whether Tarn adds the column, and the evidence for its type.
Json Describe(const Mapping& mapping) {
  Json columns = Json::object();
  for (const auto& [column, field] : std::views::zip(mapping.columns, mapping.layout.columns))
    columns[std::to_string(field.id)] = {column.source_name, column.number, column.own,
                                         column.evidence};
  return {{"columns", columns},
          {"key", mapping.layout.key},
          {"appends", mapping.appends},
          {"rescued", mapping.layout.rescued.id}};
}

// The id that a column has now. One that RESTORE has brought back has a new id, under a name and a
// type that it had before.
int PresentId(const iceberg::TableMetadata& table, int id) {
  if (table.schema().Find(id)) return id;
  auto all = table.schemas | std::views::transform(&iceberg::Schema::fields) | std::views::join;
  for (const iceberg::Field& field : table.schema().fields) {
    auto was_named_so = [&](const iceberg::Field& old) {
      return old.id == id && old.name == field.name;
    };
    auto has_returned = [&](const iceberg::Field& old) {
      return old.id < field.id && old.name == field.name && old.type == field.type;
    };
    if (field.id > id && std::ranges::any_of(all, was_named_so) &&
        std::ranges::any_of(all, has_returned))
      return field.id;
  }
  return id;
}

// Rebuilds the mapping from the table property. Where they differ, the schema wins, since SQL may
// have altered it.
Mapping Recover(const iceberg::TableMetadata& table, const Json& stored) {
  Mapping mapping;
  mapping.appends = stored.at("appends");
  lake::Layout& layout = mapping.layout;
  layout.key = stored.at("key").get<std::vector<int>>();
  for (int& id : layout.key) id = PresentId(table, id);
  Json columns = stored.at("columns");
  for (const auto& [id, column] : stored.at("columns").items())
    columns.emplace(std::to_string(PresentId(table, std::stoi(id))), column);
  layout.rescued = {.id = PresentId(table, stored.at("rescued")),
                    .name = std::string(kRescuedColumn)};
  layout.last_field_id = table.last_column_id;
  layout.properties = lake::PropertiesOf(table);
  for (const iceberg::Field& field : table.schema().fields) {
    if (field.id == layout.rescued.id) continue;
    if (std::ranges::contains(lake::SystemColumnNames(), field.name)) {
      layout.system.push_back(field);
      continue;
    }
    if (field.required || !field.initial_default.is_null()) {
      throw Error(ErrorKind::kInvalidInput,
                  std::format("its column {} is NOT NULL or has a default", field.name),
                  "Load into another table, and INSERT from that.");
    }
    Json known = columns.value(std::to_string(field.id), Json());
    MappedColumn& column = mapping.columns.emplace_back();
    column.source_name = field.name;
    if (!known.is_null())
      std::tie(column.source_name, column.number, column.own, column.evidence) =
          known.get<std::tuple<std::string, int, bool, Evidence>>();
    if (known.is_null() || iceberg::FromArrow(*column.evidence.Type()) != field.type) {
      uint32_t traits = column.evidence.traits & ~kVerbatimKey;
      column.evidence = Evidence::Of(*iceberg::ToArrow(field.type));
      column.evidence.traits = traits;
    }
    layout.columns.push_back(field);
  }
  if (!std::ranges::all_of(layout.key, [&](int id) { return table.schema().Find(id) != nullptr; }))
    throw Error(ErrorKind::kInvalidInput, "a column of its key has been dropped or retyped",
                "Load into another table.");
  return mapping;
}

FileOptions OptionsOf(const iceberg::TableMetadata& table) {
  lake::TableProperties properties = lake::PropertiesOf(table);
  FileOptions files{.deletes = properties.deletes, .delta = properties.delta};
  for (const auto& [id, transform] : properties.partition_by)
    files.partition_by.emplace_back(table.schema().Find(id)->name, transform);
  for (const auto& [id, descending] : properties.sort_by)
    files.sort_by.emplace_back(table.schema().Find(id)->name, descending);
  return files;
}

// Adds the types that earlier loads have declared, and takes the names that SQL has given columns.
void RecallTypes(const Mapping& mapping, TableRules& rules) {
  std::vector<ColumnType> recalled;
  for (const auto& [column, field] : std::views::zip(mapping.columns, mapping.layout.columns)) {
    if (column.own) continue;
    for (ColumnType& entry : rules.types) {
      if (entry.name == field.name) entry.name = column.source_name;
    }
    auto names_it = [&](const ColumnType& entry) { return rules.Names(entry, column.source_name); };
    if ((column.evidence.traits & kDeclared) != 0 && std::ranges::none_of(rules.types, names_it))
      recalled.push_back({.name = column.source_name, .type = column.evidence.Type()});
  }
  rules.types.insert(rules.types.begin(), recalled.begin(), recalled.end());
}

// The sheet that a load with no `--sheet` reads. Empty if the file is not a plain workbook, or is
// damaged, which loading it will report.
std::string OnlySheet(const FileLoad& load) try {
  if (!IsSplitBySheet(load.name, load.read)) return "";
  for (const SheetOutline& sheet : ListSheets(load.input)) {
    if (sheet.filled && !sheet.hidden) return sheet.name;
  }
  return "";
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kInvalidInput) throw;
  return "";
}

}  // namespace

LoadedTable::LoadedTable(lake::Lake& lake, const state::TableName& name, TableRules rules)
    : lake_(lake) {
  state::Catalog& catalog = lake.catalog();
  std::optional<state::TableEntry> entry = catalog.FindIgnoringCase(name);
  if (entry && !IsOne(lake, *entry)) {
    throw Error(ErrorKind::kInvalidInput, name.ToString() + " was not made by `tarn load`",
                "Load into another table, and INSERT from that.");
  }
  std::optional<lake::Table> table = entry ? lake.Load(entry->id) : std::nullopt;
  Mapping mapping;
  if (table) {
    Json stored = Json::parse(table->metadata.properties.at(kProperty));
    mapping = Recover(table->metadata, stored);
    if (stored.contains("sheets")) stored.at("sheets").get_to(sheets_);
    rules.files = OptionsOf(table->metadata);
    std::vector<std::string> key;
    for (int id : mapping.appends ? std::vector<int>() : mapping.layout.key) {
      auto field = std::ranges::find(mapping.layout.columns, id, &iceberg::Field::id);
      key.push_back(mapping.columns[field - mapping.layout.columns.begin()].source_name);
    }
    if (!rules.key.empty() && !std::ranges::equal(key, rules.key, {}, LooseName, LooseName))
      throw Error(ErrorKind::kInvalidInput, name.ToString() + " was not made with that key",
                  "Leave --primary-key out, or load into another table.");
    rules.key = key;
    RecallTypes(mapping, rules);
  } else {
    state::TableName spelt = name;
    if (std::string other = state::Namespaces(catalog).Namesake(name.name_space); !other.empty())
      spelt.name_space = other;
    table = lake::NewTable(RandomUuid(), spelt, FreshFolder(lake.files().root, spelt));
    table->entry.by_sql = true;
    // Maintenance removes the folder if this process dies.
    pin_ = catalog.locks().Pin(table->entry.id);
    AddLeftover(catalog, {.location = table->entry.location,
                          .table_id = table->entry.id,
                          .name_space = spelt.name_space,
                          .dropped_millis = NowMillis(),
                          .purge = true,
                          .patient = true});
  }
  entry_ = table->entry;
  table_ = std::make_unique<InferredTable>(
      lake, std::move(*table), std::move(mapping), std::move(rules),
      [name](const std::string& message) { LogWarning(name.ToString() + ": " + message); });
}

bool LoadedTable::IsOne(lake::Lake& lake, const state::TableEntry& entry) {
  return entry.by_sql && !entry.is_view &&
         lake::ReadMetadata(lake.files().storage, entry.metadata_location)
             .properties.contains(kProperty);
}

std::optional<Mapping> LoadedTable::MappingOf(const iceberg::TableMetadata& table) {
  auto property = table.properties.find(kProperty);
  if (property == table.properties.end()) return std::nullopt;
  return Recover(table, Json::parse(property->second));
}

std::vector<int> LoadedTable::ErasureKey(const iceberg::TableMetadata& table) {
  std::optional<Mapping> mapping = MappingOf(table);
  return mapping ? mapping->ErasureKey() : std::vector<int>();
}

FileLoad LoadedTable::TrackSheet(FileLoad load) {
  std::string sheet = load.read.sheet.empty() ? OnlySheet(load) : load.read.sheet;
  if (load.read.sheet.empty() && load.replaces && sheets_.contains(load.name)) {
    for (const std::string& earlier : sheets_.at(load.name))
      load.other_labels.push_back(SheetLabel(load.name, earlier));
    sheets_.erase(load.name);
  }
  if (sheet.empty()) return load;
  std::vector<std::string>& sheets = sheets_[load.name];
  auto known = std::ranges::find_if(sheets, std::bind_front(IsSameSheet, sheet));
  if (known == sheets.end()) known = sheets.insert(known, sheet);
  if (known != sheets.begin()) load.label = SheetLabel(load.name, *known);
  return load;
}

void LoadedTable::Stage(lake::Transaction& transaction) {
  if (!table_->exists()) return;
  Json stored = Describe(table_->mapping());
  if (!sheets_.empty()) stored["sheets"] = sheets_;
  table_->SetProperty(kProperty, stored.dump());
  table_->Stage([&](lake::TableUpdate& update) { transaction.Add(update); });
}

void LoadedTable::Settle() {
  if (pin_ && table_->exists()) RemoveLeftover(lake_.catalog(), entry_.location);
}

void LoadedTable::CleanUp() {
  table_.reset();
  if (std::exchange(pin_, nullptr))
    lake::SweepLeftover(lake_, {.location = entry_.location, .table_id = entry_.id});
}

}  // namespace tarn::pipelines
