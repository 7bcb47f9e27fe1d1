// Decides which rows of a table belong to erased people, from all the versions of those rows that
// are still known.
//
// A version that names nobody, as after ON DELETE SET NULL, belongs to the last person whom the row
// named before it. If there is none, it belongs to the first person after it.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "lake/erasure/subject_filter.h"

namespace tarn::lake {

struct SubjectRows {
  bool found = false;  // Some version has a match, or that cannot be ruled out.
  int64_t rows = 0;    // How many of the table's rows must be erased.
  // By person, the keys of the rows that are theirs now, and not only in an earlier version.
  state::PersonHashes keys;
  // By person, their versions that name nobody, of rows that have passed to someone else. These
  // hashes are made of the fields `version_key`: the key, and the version's time.
  state::PersonHashes versions;
  std::vector<int> version_key;
  // The keys, as JSON objects, of the rows that have passed to someone else.
  std::vector<std::string> passed_on;
  // Only without a key: how many rows name nobody, and otherwise equal a former row of a person.
  int64_t lookalikes = 0;
  // How many rows name nobody, and may have had versions that the table no longer keeps.
  int64_t of_unknown_past = 0;
};

// Searches the files of all snapshots. `key` is empty if the table has no key. `elsewhere` has more
// versions, which only a warehouse keeps, with all the table's columns and `_tarn_rescued`.
SubjectRows FindSubjectRows(const Storage& storage, const Table& table, const SubjectFilter& filter,
                            const Secret& salt, const std::vector<int>& key,
                            std::span<const BatchPtr> elsewhere);

}  // namespace tarn::lake
