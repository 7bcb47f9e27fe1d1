#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "sql/parser/statement.h"
#include "sql/planner/planner.h"

namespace tarn::sql {

// A session's settings, which SET changes and SHOW shows. A rollback does not undo them.
class Settings {
 public:
  Settings(const Limits& limits, const Client& client);

  void Apply(const Set& set, Planner& planner, CatalogMirror& mirror);
  // Gives a new engine the settings that were applied to the previous one. Variables are lost.
  void Restore(Engine& engine, CatalogMirror& mirror) const;
  // The part of Restore that sets the session's own `memory_limit` and `threads`.
  void RestoreLimits(Engine& engine) const;

  const std::map<std::string, std::string>& values() const { return values_; }
  const std::vector<std::string>& search_path() const { return search_path_; }

  struct Timeout {
    Duration length;  // 0 if there is none.
    const char* setting;
  };
  // The shorter of the session's `statement_timeout` and the project's `sql.timeout`.
  Timeout timeout() const;

  // The query for SHOW of a setting, if `name` is one.
  std::optional<std::string> Show(const std::string& name) const;
  // Replaces calls like current_setting('TimeZone') in `query` with their values.
  std::string Substitute(const std::string& query) const;

  bool repeatable = false;
  bool read_only = false;

 private:
  std::optional<std::pair<std::string, std::string>> Find(const std::string& name) const;
  void SetSearchPath(const Set& set, Planner& planner, CatalogMirror& mirror);

  Limits limits_;
  std::map<std::string, std::string> defaults_;
  std::map<std::string, std::string> values_;
  std::vector<std::string> search_path_ = {"main"};
  std::vector<std::string>
      present_schemas_;  // Those of the search path that existed when it was set.
  std::map<std::string, std::optional<std::string>> own_limits_;  // See Engine::SetLimit.
  Duration timeout_{0};
};

}  // namespace tarn::sql
