#pragma once

#include <map>
#include <set>

#include "core/secret.h"
#include "lake/draft.h"

namespace tarn::lake {

// How the rows of one layout become rows of another.
struct Reshaping {
  Layout from;
  Layout to;
  // For a field of `to`, the field of `from` whose values it takes. The others start as null.
  std::map<int, int> origins;
  // The fields of `to` that take the hash of their origin.
  std::set<int> hashed;
  Secret salt;
  // Whether values that are left behind must also leave the files and the earlier snapshots.
  bool purge = false;
};

// Gives the draft the new layout, rewriting its rows only if a change of schema cannot do it. A
// value that does not fit its new type goes to `_tarn_rescued`.
void Reshape(Draft& draft, const Reshaping& reshaping);

}  // namespace tarn::lake
