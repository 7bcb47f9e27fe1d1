#include "pipelines/erased_rows.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/log.h"
#include "formats/change_log.h"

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

void Inherit(catalog::Catalog& catalog, const TableState& from, const Mapping& mapping,
             TableState& state) {
  catalog::KeyHashes keys;
  for (const auto& [old_ids, hashes] : catalog::Erasures(catalog, from.id).Keys()) {
    std::vector<int> ids = old_ids;
    for (int& id : ids) id = Counterpart(id, from, mapping);
    keys[ids] = hashes;
  }
  catalog::Erasures erasures(catalog, state.id);
  catalog.database().Transact([&] {
    state.erasure_epoch = erasures.Advance();
    erasures.Remember(keys);
  });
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
  for (const std::string& file : files) {
    std::optional<ChangeLogWriter> writer;
    ReadChangeLog(storage, file, [&](ChangeBatch batch) {
      if (batch.size() == 0 || !filter.Apply(batch)) return;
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

lake::KeyFilter HonourErasures(lake::Lake& lake, const std::string& connection, TableState& state) {
  const Mapping& mapping = state.copy ? state.copy->mapping : Required(state.mapping);
  if (auto from = ReadTableState(lake.catalog(), connection, state.erasures_from))
    Inherit(lake.catalog(), *from, mapping, state);
  state.erasures_from.clear();
  if (state.erasure_epoch == 0) return {};
  lake::KeyFilter filter(lake.Erased(state.id), mapping.layout.StoredFields());
  if (state.copy && state.copy->log_predates_erasure)
    FilterLog(lake.files().storage, filter, state, *state.copy);
  return filter;
}

}  // namespace tarn::pipelines
