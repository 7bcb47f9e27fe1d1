#include "sql/committed_catalog.h"

#include <algorithm>

#include "core/text.h"
#include "state/namespaces.h"

namespace tarn::sql {
namespace {

// Beyond this many names, one reading of all tables costs less than reading each name many times.
constexpr size_t kMostNamesAsked = 32;

}  // namespace

std::string Folded(const std::string& name_space) { return AsciiLower(state::Dotted(name_space)); }

state::TableName Folded(const state::TableName& name) {
  return {Folded(name.name_space), AsciiLower(name.name)};
}

std::optional<state::TableEntry> CommittedCatalog::Find(const state::TableName& name) {
  state::TableName folded = Folded(name);
  if (mode_ != Mode::kByName || asked_.size() >= kMostNamesAsked) Entries();
  if (!has_all_entries_ && !asked_.contains(folded)) {
    std::vector<state::TableName> names(asked_.begin(), asked_.end());
    names.push_back(folded);
    std::vector<state::TableEntry> current = catalog_.FindAllIgnoringCase(names);
    // The catalog ignores the case of more letters than SQL does.
    std::erase_if(current, [&](const state::TableEntry& entry) {
      return !std::ranges::contains(names, Folded(entry.name));
    });
    Adopt(current);
    asked_.insert(folded);
  }
  auto found = entries_.find(folded);
  return found == entries_.end() ? std::nullopt : std::optional(found->second);
}

const std::map<state::TableName, state::TableEntry>& CommittedCatalog::Entries() {
  if (has_all_entries_) return entries_;
  if (mode_ == Mode::kPinned) {
    // Pin before reading the entries, since a pin protects only versions that are current from then
    // on.
    pin_ = catalog_.locks().PinAll();
    Namespaces();
  }
  Adopt(catalog_.TablesAndViews());
  has_all_entries_ = true;
  return entries_;
}

// Takes the entries of `current`, except that the names that were asked for keep their answers.
void CommittedCatalog::Adopt(const std::vector<state::TableEntry>& current) {
  std::map<state::TableName, state::TableEntry> next;
  for (const state::TableEntry& entry : current)
    next.try_emplace(next.end(), Folded(entry.name), entry);
  for (const state::TableName& name : asked_) {
    auto now = next.extract(name);
    auto before = entries_.extract(name);
    is_torn_ |= now.empty() != before.empty() || (!now.empty() && now.mapped() != before.mapped());
    next.insert(std::move(before));
  }
  entries_ = std::move(next);
}

std::optional<std::string> CommittedCatalog::FindNamespace(const std::string& schema) {
  std::string folded = Folded(schema);
  if (!has_all_namespaces_ && !namespaces_.contains(folded)) {
    // The state has an index only for the exact spelling, which is also the usual one.
    std::string exact = state::Nested(schema);
    if (mode_ == Mode::kByName && state::Namespaces(catalog_).Properties(exact)) {
      namespaces_.emplace(folded, exact);
    } else {
      Namespaces();
    }
  }
  auto found = namespaces_.find(folded);
  return found == namespaces_.end() ? std::nullopt : std::optional(found->second);
}

const std::map<std::string, std::string>& CommittedCatalog::Namespaces() {
  if (has_all_namespaces_) return namespaces_;
  for (const std::string& name : state::Namespaces(catalog_).All())
    namespaces_.emplace(Folded(name), name);
  namespaces_.emplace("main", "main");
  has_all_namespaces_ = true;
  return namespaces_;
}

}  // namespace tarn::sql
