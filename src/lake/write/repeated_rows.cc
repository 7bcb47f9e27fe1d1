#include "lake/write/repeated_rows.h"

#include <map>

#include "lake/read/scattered_rows.h"
#include "lake/write/merge_changes.h"
#include "lake/write/unchanged_values.h"

namespace tarn::lake {
namespace {

// For each change, the version of its key that it follows.
std::vector<UnchangedValues::Origin> FindPriorVersions(const TableUpdate& update,
                                                       const Layout& layout,
                                                       const SupersededRows& superseded_rows,
                                                       const ChangeBatch& changes) {
  KeySpec identity = KeySpec::CurrentIdentity(layout);
  std::vector<Key> keys;
  std::vector<int32_t> first_rows;
  std::vector<UnchangedValues::Origin> prior(changes.size());
  for (int32_t before = 0; const auto& [key, row] : SortedKeys(identity, *changes.rows)) {
    if (keys.empty() || keys.back() != key) {
      keys.push_back(key);
      first_rows.push_back(row);
    } else if (Puts(changes.operations[before])) {
      prior[row] = before;
    }
    before = row;
  }
  FindRows(
      update.io(), update.table().entry.id, update.files(), identity, keys,
      [&](size_t key, RowLocation at) {
        if (!superseded_rows.EndOf(at)) prior[first_rows[key]] = at;
      },
      changes.rows.get());
  return prior;
}

std::map<RowLocation, Key> ReadContents(const TableUpdate& update, const KeySpec& content,
                                        const std::map<uint32_t, RowSet>& wanted) {
  std::map<RowLocation, Key> contents;
  ReadScatteredRows(
      update.io(), update.table().entry.id, update.files(), content.Inputs(), wanted,
      [&](uint32_t file, const BatchPtr& batch, std::span<const uint32_t> positions) {
        for (auto [row, key] : std::views::zip(positions, EncodeKeys(content, *batch)))
          contents[{.file = file, .row = row}] = key;
      });
  return contents;
}

}  // namespace

std::optional<ChangeBatch> WithoutRepeats(const TableUpdate& update, const Layout& layout,
                                          const SupersededRows& superseded_rows,
                                          const ChangeBatch& changes) {
  std::vector<UnchangedValues::Origin> prior =
      FindPriorVersions(update, layout, superseded_rows, changes);
  UnchangedValues unchanged(changes, prior);
  std::vector<int32_t> puts;
  std::map<uint32_t, RowSet> replaced;
  for (int32_t row = 0; row < changes.size(); ++row) {
    if (!Puts(changes.operations[row]) || unchanged.Lacks(row)) continue;
    puts.push_back(row);
    if (const auto* at = std::get_if<RowLocation>(&prior[row])) replaced[at->file].add(at->row);
  }

  KeySpec content = KeySpec::Content(layout);
  std::map<RowLocation, Key> stored = ReadContents(update, content, replaced);
  std::vector<std::optional<Key>> sent(changes.size());
  unchanged.Complete(update, puts, [&](const BatchPtr& whole, std::span<const int32_t> places) {
    for (auto [place, key] : std::views::zip(places, EncodeKeys(content, *whole)))
      sent[puts[place]] = key;
  });

  std::vector<int32_t> kept;
  for (int32_t row = 0; row < changes.size(); ++row) {
    std::optional<Key> before;
    if (const auto* earlier = std::get_if<int32_t>(&prior[row])) before = sent[*earlier];
    if (const auto* at = std::get_if<RowLocation>(&prior[row]); at && sent[row])
      before = stored.at(*at);
    if (!Puts(changes.operations[row]) || (sent[row] && sent[row] != before)) kept.push_back(row);
  }
  if (kept.empty()) return std::nullopt;
  return std::ssize(kept) == changes.size() ? changes : changes.Select(kept);
}

}  // namespace tarn::lake
