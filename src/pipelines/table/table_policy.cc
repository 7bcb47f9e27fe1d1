#include "pipelines/table/table_policy.h"

#include <algorithm>
#include <format>

#include "core/text.h"

namespace tarn::pipelines {
namespace {

enum class Similarity : uint8_t {
  kNone,
  kLikely,
  kProjection,  // The table has no key, and only columns of the original.
  kCertain,
};

void AddMissing(std::vector<std::string>& to, std::span<const std::string> more) {
  for (const std::string& name : more) {
    if (!std::ranges::contains(to, name)) to.push_back(name);
  }
}

std::vector<std::string> ColumnNames(const database::Table& table) {
  return table.columns | std::views::transform(&database::Column::name) |
         std::ranges::to<std::vector>();
}

Similarity SimilarityOf(const database::Table& table, const database::Table& original,
                        std::span<const std::string> private_columns) {
  if (table.id == original.id || original.partitions.contains(table.id) ||
      std::ranges::contains(table.parents, original.id) ||
      std::ranges::contains(table.reads, original.id, &database::ViewSource::id))
    return Similarity::kCertain;
  auto has = [&](const std::string& name) { return table.FindColumn(name) != nullptr; };
  int64_t shared_private = std::ranges::count_if(private_columns, has);
  if (shared_private == 0) return Similarity::kNone;
  int64_t shared = std::ranges::count_if(original.columns, has, &database::Column::name);
  int64_t own = std::ssize(table.columns);
  int64_t theirs = std::ssize(original.columns);
  // One column in common, such as an id, is no evidence, unless it is the table's only column.
  bool is_lone_value =
      own == 1 && table.key.empty() && original.FindColumn(table.columns.front().name) &&
      !std::ranges::contains(original.key, original.FindColumn(table.columns.front().name)->number);
  if (shared == 1 && !is_lone_value) return Similarity::kNone;
  // CREATE TABLE AS copies no key. A table that has one was designed, and so needs more in common.
  bool is_keyless = table.key.empty();
  if (is_keyless && shared == theirs) return Similarity::kCertain;
  if (is_keyless && shared == own) return Similarity::kProjection;
  bool has_most = 4 * shared >= 3 * theirs && (shared > 2 || shared == own);
  bool has_all_private = shared_private > 1 && shared_private == std::ssize(private_columns);
  return has_most || has_all_private || (is_keyless && 2 * shared >= own) ? Similarity::kLikely
                                                                          : Similarity::kNone;
}

// A pattern reaches into the members of any JSON column, whatever the column's name.
bool IsPrivate(const PrivateNames& names, const std::string& column, bool is_json) {
  return (is_json && !names.Column(column).inside.empty()) || !EntriesFor(names, column).empty();
}

}  // namespace

TARN_DEFINE_JSON(InheritedPolicy, from, hash, block)
TARN_DEFINE_JSON(ViewInput, id, name, derived_from)

void InheritedPolicy::Add(const InheritedPolicy& more) {
  AddMissing(from, more.from);
  AddMissing(hash, more.hash);
  AddMissing(block, more.block);
}

std::string DescribeInheritance(const InheritedPolicy& inherited) {
  return std::format(
      "it has the columns of {}, and inherits their `hash` and `block`. To replace those, give it "
      "lists of its own under `tables`, or `{{}}` for none",
      Join(inherited.from, " and "));
}

TableOptions OptionsWithPolicy(const ConnectionOptions& options, const std::string& table,
                               const InheritedPolicy& inherited) {
  TableOptions all = options.Table(table);
  auto add = [&](std::vector<std::string>& own, std::span<const std::string> entries) {
    for (const std::string& entry : entries) {
      if (std::ranges::contains(own, entry)) continue;
      own.push_back(entry);
      if (std::ranges::count(all.hash, entry) + std::ranges::count(all.block, entry) == 1)
        all.optional.push_back(entry);
    }
  };
  auto shared = [](const std::vector<std::string>& entries) {
    return entries | std::views::transform(AsSharedEntry) | std::ranges::to<std::vector>();
  };
  add(all.hash, shared(options.defaults.hash));
  add(all.block, shared(options.defaults.block));
  if (all.states_policy) return all;
  add(all.hash, inherited.hash);
  add(all.block, inherited.block);
  return all;
}

std::string AsSharedEntry(std::string entry) {
  std::string first = AsciiLower(entry.substr(0, entry.find('.')));
  size_t letter = first.find_first_of("abcdefghijklmnopqrstuvwxyz");
  if (!entry.contains('.') || IsPattern(first) || letter == std::string::npos) return entry;
  return entry.replace(letter, 1, std::format("[{}]", entry[letter]));
}

std::vector<std::string> RequiredEntries(const TableOptions& policy) {
  std::vector<std::string> entries = policy.hash;
  AddMissing(entries, policy.block);
  std::erase_if(entries, [&](const std::string& entry) {
    return MayMatchNothing(entry) || std::ranges::contains(policy.optional, entry);
  });
  return entries;
}

std::set<std::string> EntriesFor(const PrivateNames& names, std::string_view column) {
  PrivateNames::Match match = names.Column(column);
  for (const PrivateNames::Position& at : match.inside) {
    if (at.step > 0) match.entries.insert(names.entries()[at.entry].text);
  }
  return match.entries;
}

void PrivateTables::Add(const database::Table& table, const InheritedPolicy& inherited) {
  if (!table.where.empty() && options_.source.where.contains(table.QualifiedName())) {
    filtered_.push_back(&table);
  }
  Original original{.table = &table, .policy = inherited, .is_copy = true};
  if (auto own = options_.tables.find(table.QualifiedName());
      own != options_.tables.end() && own->second.states_policy) {
    original.policy = {.from = {own->first}, .hash = own->second.hash, .block = own->second.block};
    original.is_copy = false;
  }
  PrivateNames names(original.policy.hash, original.policy.block);
  if (names.empty()) return;
  for (const database::Column& column : table.columns) {
    if (IsPrivate(names, column.name, column.is_json))
      original.private_columns.push_back(column.name);
  }
  originals_.push_back(std::move(original));
}

PrivateTables::Resemblance PrivateTables::Compare(const database::Table& table,
                                                  const InheritedPolicy& inherited) const {
  Resemblance found;
  PrivateNames shared(options_.defaults.hash, options_.defaults.block);
  for (const Original& original : originals_) {
    if (original.table->QualifiedName() == table.QualifiedName()) continue;
    Similarity similarity = SimilarityOf(table, *original.table, original.private_columns);
    if (similarity == Similarity::kCertain ||
        std::ranges::contains(inherited.from, original.table->QualifiedName()))
      found.certain.Add(original.policy);
    // A table that only resembles a copy may be unrelated to the original, so it needs a closer
    // match.
    if (similarity >= (original.is_copy ? Similarity::kProjection : Similarity::kLikely))
      found.likely.Add(original.policy);
    for (const std::string& name : original.private_columns) {
      if (table.FindColumn(name) && shared.Column(name).treatment == Treatment::kKeep)
        AddMissing(found.private_elsewhere, {&name, 1});
    }
    // An audit table may have whole rows in one column, which cannot be taken apart.
    for (const database::Column& column : table.columns) {
      if (table.detail->HoldsRowsOf(column.number, *original.table))
        found.certain.Add({.from = original.policy.from, .block = {column.name}});
    }
  }
  for (const database::Table* original : filtered_) {
    if (SimilarityOf(table, *original, ColumnNames(*original)) >= Similarity::kProjection)
      found.obstacle = std::format("it seems to be a copy of {}, whose rows `where` limits",
                                   original->QualifiedName());
  }
  for (const database::Table* original : faulty_) {
    std::vector<std::string> columns = ColumnNames(*original);
    auto has = [&](const std::string& name) { return table.FindColumn(name) != nullptr; };
    if (SimilarityOf(table, *original, columns) >= Similarity::kProjection ||
        (columns.size() > 1 && std::ranges::all_of(columns, has)))
      found.obstacle = std::format(
          "it seems to be a copy of {}, whose `hash` or `block` must be corrected first",
          original->QualifiedName());
  }
  for (const database::ViewSource& source : table.reads) CompareViewSource(table, source, found);
  found.likely.Add(found.certain);
  return found;
}

TableOptions PrivateTables::PolicyOfViewSource(database::TableId id,
                                               const std::string& name) const {
  InheritedPolicy inherited;
  for (const Original& original : originals_) {
    if (original.table->id == id) inherited.Add(original.policy);
  }
  return OptionsWithPolicy(options_, name, inherited);
}

bool PrivateTables::HasPrivateColumn(const ViewInput& input) const {
  TableOptions policy = PolicyOfViewSource(input.id, input.name);
  PrivateNames names(policy.hash, policy.block);
  return std::ranges::any_of(input.derived_from, [&](const auto& column) {
    return IsPrivate(names, column.first, column.second);
  });
}

// `hash` and `block` match by name, so they cannot follow a value into a column that a view renames
// or computes. The table that the view reads need not be selected.
void PrivateTables::CompareViewSource(const database::Table& view,
                                      const database::ViewSource& source,
                                      Resemblance& found) const {
  if (TableOptions own = options_.Table(source.name); !own.hash.empty() || !own.block.empty())
    found.certain.Add({.from = {source.name}, .hash = own.hash, .block = own.block});
  TableOptions policy = PolicyOfViewSource(source.id, source.name);
  PrivateNames names(policy.hash, policy.block);
  for (const auto& [column, is_json] : source.columns) {
    if (IsPrivate(names, column, is_json) && (view.derives_columns || !view.FindColumn(column))) {
      found.view_obstacle =
          std::format("it reads the private column {} of {}, and may show it under another name",
                      column, source.name);
    }
  }
  // Only a selected table's entries have been checked against its columns.
  auto is_it = [&](const database::Table* table) { return table->id == source.id; };
  auto matches_nothing = [&](const std::string& entry) {
    PrivateNames one({}, std::span(&entry, 1));
    return std::ranges::all_of(source.all_columns, [&](const std::string& column) {
      return EntriesFor(one, column).empty();
    });
  };
  if (std::ranges::any_of(originals_, is_it, &Original::table)
          ? std::ranges::any_of(faulty_, is_it)
          : std::ranges::any_of(RequiredEntries(policy), matches_nothing)) {
    found.view_obstacle =
        std::format("it reads {}, whose `hash` or `block` must be corrected first", source.name);
  }
}

}  // namespace tarn::pipelines
