#pragma once

#include <set>
#include <string>
#include <vector>

#include "core/secret.h"
#include "formats/json_parser.h"
#include "formats/records.h"

namespace tarn::pipelines {

// What is left of a name without its case, spaces and punctuation, but for a leading `_`.
std::string LooseName(std::string_view name);

// The column policy where no schema says what the columns are. Names match loosely, since a header
// that is spelt another way would let clear values in.
class PrivateColumns {
 public:
  PrivateColumns() = default;
  PrivateColumns(const std::vector<std::string>& hash, const std::vector<std::string>& block,
                 Secret salt);

  bool empty() const { return hashed_.empty() && blocked_.empty(); }
  bool Hashes(std::string_view name) const;
  bool Blocks(std::string_view name) const;
  // These are loose.
  const std::set<std::string>& hashed() const { return hashed_; }
  std::set<std::string> Names() const;
  const Secret& salt() const { return salt_; }

  // The policy for what has been through one that hashed these.
  PrivateColumns After(const std::vector<std::string>& hashed) const;

  // Throws if the records have a header that lacks one of the names.
  void RequireIn(const Records& records) const;
  // Also drops the text of rejects, which cannot be taken apart.
  void Conceal(Records& records) const;
  // The members as an object on one line.
  std::string Pack(std::span<const JsonMember> members) const;

 private:
  std::set<std::string> hashed_;
  std::set<std::string> blocked_;
  Secret salt_;
};

}  // namespace tarn::pipelines
