#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "state/catalog.h"

namespace tarn::sql {

// A name as SQL compares it: in lower case, with dots between the levels of a namespace.
std::string Folded(const std::string& name_space);
state::TableName Folded(const state::TableName& name);

// The lake's committed tables, views and namespaces, as one attempt at a statement sees them. It
// reads only the names that it is asked for, so its cost does not grow with the lake. A name always
// gives the same answer. Names are found in any case.
class CommittedCatalog {
 public:
  enum class Mode : uint8_t {
    kByName,
    kWhole,  // Reads all tables at the first question, so it is never torn.
    // Like kWhole, and keeps maintenance from removing those versions. For REPEATABLE READ.
    kPinned,
  };

  CommittedCatalog(state::Catalog& catalog, Mode mode) : catalog_(catalog), mode_(mode) {}

  std::optional<state::TableEntry> Find(const state::TableName& name);
  // By folded name.
  const std::map<state::TableName, state::TableEntry>& Entries();

  // Namespaces are returned as the catalog spells them. `main` always exists.
  std::optional<std::string> FindNamespace(const std::string& schema);
  // By folded name.
  const std::map<std::string, std::string>& Namespaces();

  // Whether the answers so far are not all from one commit. Each look-up of a new name reads the
  // earlier names again, in the same query, and so notices if one of them has changed.
  bool is_torn() const { return is_torn_; }
  // Null unless the mode is kPinned and the tables have been read.
  const state::LockGuard& pin() const { return pin_; }

 private:
  void Adopt(const std::vector<state::TableEntry>& current);

  state::Catalog& catalog_;
  Mode mode_;
  state::LockGuard pin_;
  bool is_torn_ = false;

  // All keys are folded.
  std::set<state::TableName> asked_;
  std::map<state::TableName, state::TableEntry> entries_;
  bool has_all_entries_ = false;
  std::map<std::string, std::string> namespaces_;
  bool has_all_namespaces_ = false;
};

}  // namespace tarn::sql
