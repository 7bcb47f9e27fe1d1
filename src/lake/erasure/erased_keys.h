// Recognises erased rows by salted hashes of their keys, to keep them out of a table.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/change_batch.h"
#include "core/secret.h"
#include "lake/index/key.h"
#include "lake/table/table.h"
#include "state/journal/journal_secrets.h"
#include "state/privacy/erasures.h"

namespace tarn::lake {

using state::kErasureSalt;

struct ErasedSubjects;
class SubjectFilter;

struct ErasedKeys {
  Secret salt;
  state::KeyHashes hashes;
  int64_t version = 0;
  // The erased people that the table must not name. Null if there are none.
  std::shared_ptr<const ErasedSubjects> subjects;
  // The keys of those people's rows. They are ignored if the table loses a key column, since
  // `subjects` still applies.
  state::KeyHashes subject_keys;

  bool empty() const { return hashes.empty() && !subjects; }
};

// Hashes the keys that are made of one list of fields. Safe to share between threads.
class KeyHasher {
 public:
  // Throws unless all of `field_ids` are among `fields`.
  KeyHasher(Secret salt, std::vector<int> field_ids, std::span<const iceberg::Field> fields);

  const std::vector<int>& field_ids() const { return field_ids_; }
  const std::vector<iceberg::Field>& fields() const { return spec_.hashed; }
  std::vector<std::string> Hash(const arrow::RecordBatch& rows) const;
  void ForEach(const Storage& storage, const iceberg::DataFile& file, const RowSet& rows,
               const std::function<void(const std::string& hash, uint32_t row)>& visit) const;

 private:
  Secret salt_;
  std::vector<int> field_ids_;
  KeySpec spec_;
};

// Leaves out rows with erased keys, and rows that name an erased person. The const members are safe
// to share between threads.
class KeyFilter {
 public:
  KeyFilter() = default;
  // `fields` are the table's. Throws if they lack a field that erased keys were made of.
  KeyFilter(std::shared_ptr<const ErasedKeys> keys, std::span<const iceberg::Field> fields);
  // Use this constructor to filter a ChangeBatch, which needs the table's key as well.
  KeyFilter(std::shared_ptr<const ErasedKeys> keys, const Layout& layout);

  bool empty() const { return hashers_.empty() && !subjects_; }
  // Null if there are no erased people.
  const SubjectFilter* subjects() const { return subjects_.get(); }

  // Whether each row has an erased key. `rows` have the columns of a ChangeBatch.
  std::vector<bool> HasErasedKey(const arrow::RecordBatch& rows) const;

  // The erased rows of the file, whether or not they are deleted.
  RowSet FindIn(const Storage& storage, const iceberg::DataFile& file) const;

  // Returns `rows` without the erased ones. `rows` have the columns of a ChangeBatch.
  BatchPtr Apply(const BatchPtr& rows) const;

  // Filters `changes` in place, and returns false if none is left. An update that gives an erased
  // row a new key erases that key too. An update that gives a row an erased key, or an erased
  // person, becomes a delete.
  bool Apply(ChangeBatch& changes);
  // The keys that updates have erased since the last call, to be stored with the commit.
  state::KeyHashes TakeLearned() { return std::exchange(unsaved_, {}); }

 private:
  bool Has(const KeyHasher& hasher, const std::string& hash) const;

  std::shared_ptr<const ErasedKeys> keys_;
  std::vector<KeyHasher> hashers_;
  std::shared_ptr<const SubjectFilter> subjects_;
  std::vector<std::string> key_columns_;
  state::KeyHashes learned_;
  state::KeyHashes unsaved_;
};

}  // namespace tarn::lake
