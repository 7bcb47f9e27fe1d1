#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/json.h"

namespace tarn::access {

// Each may do all that those before it may.
enum class Role : uint8_t { kReader, kWriter, kAdmin };
NLOHMANN_JSON_SERIALIZE_ENUM(Role, {{Role::kReader, "reader"},
                                    {Role::kWriter, "writer"},
                                    {Role::kAdmin, "admin"}})

// Someone who can log in. Times are in microseconds.
struct Principal {
  std::string id;  // The `client_id`.
  std::string name;
  Role role = Role::kReader;
  std::vector<std::string> namespaces;  // As the catalog spells them. With none, all.
  bool holds_commits = false;
  bool is_token = false;  // It has one long-lived token, and no secret.
  int64_t created_at = 0;
  int64_t expires_at = 0;  // 0 is never.

  bool limited() const { return !namespaces.empty(); }
  // Whether the namespace is one of its own, or nested in one.
  bool Reaches(const std::string& name_space) const;
  // The same, or whether it must pass the namespace on the way to one of its own.
  bool Sees(const std::string& name_space) const;
};

}  // namespace tarn::access
