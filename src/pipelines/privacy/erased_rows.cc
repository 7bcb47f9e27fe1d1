#include "pipelines/privacy/erased_rows.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/log.h"
#include "core/text.h"
#include "formats/change_log.h"
#include "formats/records.h"
#include "lake/erasure/subject_filter.h"
#include "pipelines/naming.h"
#include "pipelines/privacy/sealed_keys.h"
#include "pipelines/privacy/stored_privacy.h"

namespace tarn::pipelines {
namespace {

// The field of `to` whose values hash as those of field `id` of `from` do.
int Counterpart(int id, const TableState& from_state, const Mapping& to) {
  const Mapping& from = Required(from_state.LastMapping());
  for (const auto& [old_field, old] : std::views::zip(from.layout.columns, from.columns)) {
    for (const auto& [field, column] : std::views::zip(to.layout.columns, to.columns)) {
      if (old_field.id == id && column.source_name == old.source_name &&
          column.salt_id == old.salt_id && iceberg::CanPromote(old_field.type, field.type)) {
        return field.id;
      }
    }
  }
  std::string name = from_state.target.ToString();
  throw Error(ErrorKind::kInvalidInput,
              std::format("it may have rows that were erased from {}, and its columns differ too "
                          "much to recognise them",
                          name),
              std::format("Give it the same options, or delete them in the source and run `tarn "
                          "erase {} --forget`.",
                          name));
}

void Inherit(state::Catalog& catalog, const TableState& from, const Mapping& mapping,
             TableState& state) {
  state::KeyHashes keys;
  for (const auto& [old_ids, hashes] : state::Erasures(catalog, from.id).Keys()) {
    std::vector<int> ids = old_ids;
    for (int& id : ids) id = Counterpart(id, from, mapping);
    keys[ids] = hashes;
  }
  state::Subjects subjects(catalog);
  state::TableSubjects own = subjects.Of(state.id);
  for (state::SubjectColumn column : subjects.Of(from.id).columns) {
    if (std::ranges::contains(own.columns, column.kind, &state::SubjectColumn::kind)) continue;
    column.field_id = 0;  // In this table, only the name identifies the column.
    own.columns.push_back(column);
    own.is_searched = false;
  }
  state::Erasures erasures(catalog, state.id);
  catalog.database().Transact([&] {
    state.erasure_epoch = own.columns.empty() ? erasures.Advance() : subjects.Set(state.id, own);
    erasures.Remember(keys);
  });
}

// The columns that `subjects` lists for the table, for the kinds of subject that the table has no
// column for yet.
std::vector<state::SubjectColumn> ListedColumns(state::Subjects& subjects,
                                                const std::string& table_id,
                                                const std::string& name, const Mapping& mapping) {
  constexpr std::string_view kRejects = "_rejects";
  std::vector<state::SubjectColumn> own = subjects.Of(table_id).columns;
  // An inferred column does not exist until it has had a value.
  bool is_declared = mapping.table != 0;
  bool has_rejects = !is_declared && name.ends_with(kRejects) &&
                     std::ranges::contains(mapping.columns, "reason", &MappedColumn::source_name);
  std::vector<state::SubjectColumn> columns;
  for (const auto& [kind, tables] : subjects.Listed()) {
    if (std::ranges::contains(own, kind, &state::SubjectColumn::kind)) continue;
    if (tables.contains(name)) {
      columns.push_back({.kind = kind, .name = tables.at(name), .is_required = is_declared});
    } else if (has_rejects && tables.contains(name.substr(0, name.size() - kRejects.size()))) {
      std::ranges::move(lake::RejectColumns(kind), std::back_inserter(columns));
    }
  }
  return columns;
}

void RequireRecognisable(const lake::SubjectFilter& filter, const Mapping& mapping) {
  for (const lake::SubjectFilter::Probe& probe : filter.probes()) {
    if (probe.is_raw) continue;
    Concealment now = PrivacyAt(mapping, probe.field.id, probe.path).now;
    if (now.is_lost) {
      throw Error(ErrorKind::kInvalidInput,
                  std::format("erased people could not be recognised, because `hash` or `block` "
                              "hides the part of column {} that names them",
                              probe.field.name),
                  "Undo that, or take the table out of `subjects` and run `tarn erase TABLE "
                  "--forget`.");
    }
    for (const std::string& salt_id : now.salt_ids) {
      if (salt_id.empty() || probe.people->KnowsSalt(salt_id)) continue;
      throw Error(ErrorKind::kInvalidInput,
                  std::format("erased people could not be recognised, because column {} is hashed "
                              "with a salt that is newer than their erasure",
                              probe.field.name),
                  "Use the earlier `hash_salt`, or run `tarn erase --subject` for them again.");
    }
  }
}

void FilterLog(const Storage& storage, lake::KeyFilter& filter, const TableState& state,
               CopyState& copy) {
  copy.log_predates_erasure = false;
  std::vector<std::string> files = std::exchange(copy.log, {});
  if (!std::ranges::all_of(files, [&](const std::string& file) { return storage.Exists(file); })) {
    LogWarning(state.target.ToString() +
               ": an erasure has removed the versions and deleted rows that its unfinished copy "
               "had logged");
    return;
  }
  bool is_sealed = SealsOldKeys(copy.shape, filter);
  for (const std::string& file : files) {
    std::optional<ChangeLogWriter> writer;
    ReadChangeLog(storage, file, [&](ChangeBatch batch) {
      // The filter needs the old keys, to see whether an erased row's key has changed.
      batch = UnsealOldKeys(std::move(batch));
      if (batch.size() == 0 || !filter.Apply(batch)) return;
      if (is_sealed) batch = SealOldKeys(std::move(batch));
      if (!writer)
        writer.emplace(storage,
                       std::format("{}/{}/{}.arrow", state.HiddenFolder(), copy.id, RandomUuid()),
                       batch.rows->schema());
      writer->Append(batch);
    });
    if (writer) copy.log.push_back(writer->Close());
  }
}

}  // namespace

std::vector<state::SubjectColumn> OtherSpellingsOf(const state::SubjectColumn& column,
                                                   const Mapping& mapping) {
  const std::vector<iceberg::Field>& fields = mapping.layout.columns;
  if (mapping.table != 0 || column.is_raw) return {};
  std::optional<lake::SubjectField> place = lake::FindSubjectField(column.name, fields);
  auto listed =
      std::ranges::find(fields, place ? place->field.id : column.field_id, &iceberg::Field::id);
  if (listed == fields.end()) return {};
  const std::string& name = mapping.columns[listed - fields.begin()].source_name;
  std::vector<std::string> path = place ? place->path : column.path;
  std::vector<state::SubjectColumn> others;
  for (const auto& [field, mapped] : std::views::zip(fields, mapping.columns)) {
    if (field.id == listed->id || mapped.own ||
        (FoldedName(mapped.source_name) != FoldedName(name) &&
         InferredName(mapped.source_name, Naming::kFivetran) !=
             InferredName(name, Naming::kFivetran)))
      continue;
    others.push_back({.kind = column.kind,
                      .name = path.empty() ? field.name : field.name + "." + Join(path, "."),
                      .field_id = field.id,
                      .path = path});
  }
  return others;
}

lake::KeyFilter ErasureFilter(lake::Lake& lake, const std::string& table_id,
                              const state::TableName& name, const Mapping& mapping) {
  std::shared_ptr<const lake::ErasedKeys> erased = lake.Erased(table_id);
  state::Subjects subjects(lake.catalog());
  auto all = std::make_shared<lake::ErasedSubjects>();
  if (auto listed = subjects.InUse() ? lake::ReadErasedSubjects(
                                           lake.catalog(), ListedColumns(subjects, table_id,
                                                                         name.ToString(), mapping))
                                     : nullptr)
    *all = *listed;
  if (erased->subjects)
    std::ranges::copy(erased->subjects->columns, std::back_inserter(all->columns));
  // A spelling may have got its column after the erasure.
  for (const auto& [column, people] : std::vector(all->columns)) {
    for (const state::SubjectColumn& other : OtherSpellingsOf(column, mapping)) {
      auto is_it = [&](const lake::ErasedSubjects::Column& known) {
        return known.column.kind == other.kind && known.column.name == other.name;
      };
      if (std::ranges::none_of(all->columns, is_it)) all->columns.emplace_back(other, people);
    }
  }
  if (!all->columns.empty()) {
    auto more = std::make_shared<lake::ErasedKeys>(*erased);
    more->subjects = all;
    erased = more;
  }
  lake::KeyFilter filter(erased, mapping.layout);
  if (filter.subjects()) RequireRecognisable(*filter.subjects(), mapping);
  return filter;
}

lake::KeyFilter PrepareErasureFilter(lake::Lake& lake, const std::string& connection,
                                     TableState& state) {
  const Mapping& mapping = state.copy ? state.copy->mapping : Required(state.mapping);
  if (auto from = ReadTableState(lake.catalog(), connection, state.erasures_from))
    Inherit(lake.catalog(), *from, mapping, state);
  state.erasures_from.clear();
  if (state.erasure_epoch == 0 && !state::Subjects(lake.catalog()).InUse()) return {};
  lake::KeyFilter filter = ErasureFilter(lake, state.id, state.target, mapping);
  if (state.copy && state.copy->log_predates_erasure)
    FilterLog(lake.files().storage, filter, state, *state.copy);
  return filter;
}

}  // namespace tarn::pipelines
