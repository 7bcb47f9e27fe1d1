#include "service/erasure/subject_search.h"

#include <format>

#include "core/text.h"
#include "pipelines/checkpoint.h"
#include "pipelines/materializations/delivery.h"
#include "service/inspect/materialized_tables.h"
#include "state/privacy/removals.h"

namespace tarn::service {
namespace {

constexpr size_t kPassedOnNamed = 10;

// These two are stored in state::Removals::unsearched, and recognised by their text.
constexpr const char* kHasLookalikes =
    "it has no key, and has rows that name nobody but otherwise equal an erased person's former "
    "rows";
constexpr const char* kWarehouseGap = "a warehouse has past rows that cannot be searched";

// Empty unless the source has a real key. A line's position in a file may later be another row's.
std::vector<int> SourceKeyOf(lake::Lake& lake, const lake::Table& table) {
  auto state = pipelines::ReadTableState(lake.catalog(), table.entry.owner, table.entry.id);
  if (!state || !state->mapping) return table.metadata.schema().identifier_field_ids;
  return state->mapping->appends ? std::vector<int>() : state->mapping->layout.key;
}

// Whether the source only ever adds rows, so that no row has an earlier version.
bool OnlyGainsRows(lake::Lake& lake, const lake::Table& table) {
  auto state = pipelines::ReadTableState(lake.catalog(), table.entry.owner, table.entry.id);
  return state && state->mapping && state->mapping->appends;
}

std::string DescribePassedOn(const std::string& table, std::vector<std::string> keys) {
  size_t count = keys.size();
  if (count > kPassedOnNamed) {
    keys.resize(kPassedOnNamed);
    keys.emplace_back("...");
  }
  return std::format(
      "{0}: rows that have passed from these people to someone else: {1}, with the keys {2}\n  "
      "Tarn erases their earlier versions, and keeps the other person's. If those still have an "
      "erased person's data, erase them with `tarn erase {0} --where CONDITION`.",
      table, count, Join(keys, ", "));
}

// Keeps `tarn status` and later erasures from calling the erasure complete. Lookalikes stay on
// record until the user has dealt with them, since the erasure removes the rows that they resemble.
void RecordWhatIsLeft(state::Catalog& catalog, const state::TableEntry& entry, bool has_lookalikes,
                      bool has_gap, ErasureReport& report) {
  std::string before = ReadRemovals(catalog, entry.id).unsearched;
  std::string reason = before;
  if (has_lookalikes) {
    reason = kHasLookalikes;
  } else if (has_gap && reason.empty()) {
    reason = kWarehouseGap;
  } else if (!has_gap && report.searched_all && reason == kWarehouseGap) {
    reason.clear();
  }
  if (!report.left) report.left = LeftBySubjectSearch(entry.name.ToString(), reason);
  if (reason == before) return;
  UpdateRemovals(catalog, entry.id, [&](state::Removals& removals) {
    removals.unsearched = reason;
    removals.open |= !reason.empty();
  });
}

}  // namespace

lake::SubjectRows FindSubjectRowsIn(lake::Lake& lake, const lake::Table& table,
                                    const lake::SubjectFilter& filter, ErasureReport& report,
                                    std::span<const BatchPtr> elsewhere) {
  lake::SubjectRows found = lake::FindSubjectRows(
      lake.files().storage, table, filter, Secret(lake.catalog().Setting(lake::kErasureSalt)),
      SourceKeyOf(lake, table), elsewhere);
  report.rows = found.rows;
  for (const auto& keys : std::views::values(found.keys)) report.keys += std::ssize(keys);
  std::string name = table.entry.name.ToString();
  if (found.lookalikes > 0) report.left = LeftBySubjectSearch(name, kHasLookalikes);
  if (!found.passed_on.empty()) report.warnings.push_back(DescribePassedOn(name, found.passed_on));
  if (found.of_unknown_past > 0 && !OnlyGainsRows(lake, table)) {
    report.warnings.push_back(std::format(
        "{0}: rows that name nobody: {1}. Tarn no longer has all their earlier versions, so it "
        "cannot tell whether one was these people's\n  If the source has already set their "
        "references to NULL, erase those rows with `tarn erase {0} --where CONDITION`.",
        name, found.of_unknown_past));
  }
  return found;
}

void SearchForSubjects(const project::Project& project, lake::Lake& lake,
                       const state::TableEntry& entry, ErasureReport& report) {
  state::Catalog& catalog = lake.catalog();
  state::Subjects subjects(catalog);
  state::TableSubjects stored = subjects.Of(entry.id);
  if (stored.columns.empty() || stored.is_searched) return;
  std::optional<lake::Table> loaded = lake.Load(entry.id);
  if (!loaded) return;
  lake::KeyFilter filter(lake.Erased(entry.id), loaded->metadata.schema().fields);
  lake::SubjectRows found;
  WarehouseSearch warehouses;
  if (const lake::SubjectFilter* people = filter.subjects()) {
    auto names_people = [&](const iceberg::Field& field) {
      return std::ranges::any_of(people->probes(),
                                 [&](const auto& probe) { return probe.field.id == field.id; });
    };
    std::vector<BatchPtr> kept;
    warehouses =
        SearchWarehouses(project, lake, entry, names_people, [&](pipelines::Delivery& delivery) {
          std::ranges::move(delivery.KeptVersionsOf(*people), std::back_inserter(kept));
        });
    found = FindSubjectRowsIn(lake, *loaded, *people, report, kept);
  }
  report.searched_all = warehouses.reached_all;
  if (warehouses.gap) report.left = warehouses.gap;
  catalog.database().Transact([&] {
    if (found.found) lake::AddErasureJob(catalog, entry.id, {.found = true});
    subjects.RememberKeys(entry.id, SourceKeyOf(lake, *loaded), found.keys);
    if (!found.versions.empty()) subjects.RememberKeys(entry.id, found.version_key, found.versions);
    RecordWhatIsLeft(catalog, entry, found.lookalikes > 0, warehouses.gap.has_value(), report);
    if (report.searched_all) subjects.MarkSearched(entry.id);
  });
}

std::optional<Error> LeftBySubjectSearch(const std::string& table, const std::string& reason) {
  if (reason == kHasLookalikes) {
    return Error(ErrorKind::kInvalidInput, reason,
                 std::format("Erase them with `tarn erase {0} --where CONDITION`. If they are "
                             "someone else's, say so with `tarn erase {0} --where false`.",
                             table));
  }
  if (reason != kWarehouseGap) return std::nullopt;
  return Error(ErrorKind::kInvalidInput, reason, "`tarn erase --subject` says how to remove them.");
}

Error UnsearchedWarehouse() {
  return {ErrorKind::kInvalidInput, "a warehouse could not be searched", "Fix that."};
}

}  // namespace tarn::service
