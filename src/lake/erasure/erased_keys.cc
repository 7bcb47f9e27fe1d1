#include "lake/erasure/erased_keys.h"

#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/error.h"
#include "core/rescued.h"
#include "core/text.h"
#include "lake/erasure/subject_filter.h"

namespace tarn::lake {
namespace {

constexpr size_t kHashBytes = 16;

// The key of a single version includes a system column, which the rows from a source lack.
bool HasKeyColumns(const arrow::RecordBatch& rows, const KeyHasher& hasher) {
  return std::ranges::none_of(hasher.fields(), [&](const iceberg::Field& field) {
    return (field.name == kStartColumn || field.name == kSyncedColumn) &&
           !rows.GetColumnByName(field.name);
  });
}

}  // namespace

KeyHasher::KeyHasher(Secret salt, std::vector<int> field_ids,
                     std::span<const iceberg::Field> fields)
    : salt_(std::move(salt)), field_ids_(std::move(field_ids)) {
  // No file has a column with the id 0.
  auto rescued = std::ranges::find(fields, kRescuedColumn, &iceberg::Field::name);
  spec_.rescued = {.id = rescued == fields.end() ? 0 : rescued->id,
                   .name = std::string(kRescuedColumn)};
  for (int id : field_ids_) {
    auto field = std::ranges::find(fields, id, &iceberg::Field::id);
    if (field == fields.end()) {
      throw Error(
          ErrorKind::kInvalidInput,
          "its erased rows could not be recognised, because a column of their key has been "
          "dropped, hashed or retyped",
          "Make sure that the source no longer has them, and run `tarn erase TABLE --forget`.");
    }
    spec_.hashed.push_back(*field);
  }
}

std::vector<std::string> KeyHasher::Hash(const arrow::RecordBatch& rows) const {
  std::vector<std::string> hashes;
  hashes.reserve(rows.num_rows());
  for (const Key& key : EncodeKeys(spec_, rows)) {
    hashes.push_back(
        ToHex(Sha256(std::format("{}{:016x}{:016x}", salt_.Reveal(), key.high, key.low))
                  .substr(0, kHashBytes)));
  }
  return hashes;
}

void KeyHasher::ForEach(const Storage& storage, const iceberg::DataFile& file, const RowSet& rows,
                        const std::function<void(const std::string&, uint32_t)>& visit) const {
  ReadParquetRows(storage, file.file_path, spec_.Inputs(), rows,
                  [&](const BatchPtr& keys, std::span<const uint32_t> positions) {
                    for (size_t i = 0; const std::string& hash : Hash(*keys))
                      visit(hash, positions[i++]);
                  });
}

KeyFilter::KeyFilter(std::shared_ptr<const ErasedKeys> keys, std::span<const iceberg::Field> fields)
    : keys_(std::move(keys)) {
  for (const std::vector<int>& ids : std::views::keys(keys_->hashes))
    hashers_.emplace_back(keys_->salt, ids, fields);
  auto is_there = [&](int id) { return std::ranges::contains(fields, id, &iceberg::Field::id); };
  for (const std::vector<int>& ids : std::views::keys(keys_->subject_keys)) {
    if (!keys_->hashes.contains(ids) && std::ranges::all_of(ids, is_there))
      hashers_.emplace_back(keys_->salt, ids, fields);
  }
  if (keys_->subjects) subjects_ = std::make_shared<SubjectFilter>(*keys_->subjects, fields);
}

KeyFilter::KeyFilter(std::shared_ptr<const ErasedKeys> keys, const Layout& layout)
    : KeyFilter(std::move(keys), layout.StoredFields()) {
  for (const iceberg::Field& field : layout.KeyFields()) key_columns_.push_back(field.name);
}

std::vector<bool> KeyFilter::HasErasedKey(const arrow::RecordBatch& rows) const {
  std::vector<bool> erased(rows.num_rows());
  for (const KeyHasher& hasher : hashers_) {
    if (!HasKeyColumns(rows, hasher)) continue;
    for (size_t row = 0; const std::string& hash : hasher.Hash(rows)) {
      if (Has(hasher, hash)) erased[row] = true;
      ++row;
    }
  }
  return erased;
}

RowSet KeyFilter::FindIn(const Storage& storage, const iceberg::DataFile& file) const {
  RowSet found;
  for (const KeyHasher& hasher : hashers_) {
    hasher.ForEach(storage, file, AllRows(file.record_count),
                   [&](const std::string& hash, uint32_t row) {
                     if (Has(hasher, hash)) found.add(row);
                   });
  }
  if (!subjects_) return found;
  for (const auto& named : subjects_->FindIn(storage, file)) found.add(named.first);
  return found;
}

BatchPtr KeyFilter::Apply(const BatchPtr& rows) const {
  if (empty()) return rows;
  std::vector<int32_t> kept;
  for (int32_t row = 0; bool erased : HasErasedKey(*rows)) {
    if (!erased) kept.push_back(row);
    ++row;
  }
  BatchPtr left = std::ssize(kept) < rows->num_rows() ? Take(rows, kept) : rows;
  return subjects_ ? subjects_->Apply(left) : left;
}

bool KeyFilter::Apply(ChangeBatch& changes) {
  for (const KeyHasher& hasher : hashers_) {
    if (!HasKeyColumns(*changes.rows, hasher)) continue;
    std::vector<std::string> hashes = hasher.Hash(*changes.rows);
    std::vector<int32_t> kept;
    for (int32_t row = 0; row < changes.size(); ++row) {
      Operation& operation = changes.operations[row];
      bool erased = operation < Operation::kTruncate && Has(hasher, hashes[row]);
      if (operation == Operation::kBefore && erased && !Has(hasher, hashes[row + 1])) {
        learned_[hasher.field_ids()].insert(hashes[row + 1]);
        unsaved_[hasher.field_ids()].insert(hashes[row + 1]);
      } else if (operation == Operation::kBefore && Has(hasher, hashes[row + 1])) {
        operation = Operation::kDelete;
      }
      if (!erased) kept.push_back(row);
    }
    if (kept.empty()) return false;
    if (std::ssize(kept) < changes.size()) changes = changes.Select(kept);
  }
  // The filter for people runs last and learns no keys: a row that passes from one person to
  // another erases neither.
  return !subjects_ || subjects_->Apply(changes, key_columns_);
}

bool KeyFilter::Has(const KeyHasher& hasher, const std::string& hash) const {
  auto is_in = [&](const state::KeyHashes& keys) {
    auto hashes = keys.find(hasher.field_ids());
    return hashes != keys.end() && hashes->second.contains(hash);
  };
  return is_in(keys_->hashes) || is_in(keys_->subject_keys) || is_in(learned_);
}

}  // namespace tarn::lake
