// The SQL port that only one dbt build may use.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "core/secret.h"
#include "project/project.h"

namespace tarn::service {

inline constexpr const char* kPrivatePortUser = "dbt";

struct PrivatePort {
  int number = 0;  // On 127.0.0.1.
  Secret password;
  std::shared_ptr<void> server;  // Keeps the port open. Null if another process does.
};

// Opens a port whose statements find relative paths in `folder`.
using PortOpener =
    std::function<PrivatePort(const project::Project&, const std::filesystem::path& folder)>;

// A transformation runs `tarn dbt build` as a child process. Once this is called, the parent serves
// the child's port, so that dbt's statements count against the parent's `sql.total_memory`. Call it
// before any transformation runs.
void ServePortsForChildren(PortOpener open);

// Opens a port, if ServePortsForChildren was called, and names it in `variables`.
std::optional<PrivatePort> OpenPortForChild(const project::Project& project,
                                            const std::filesystem::path& folder,
                                            std::map<std::string, std::string>& variables);
// In the child: the port that the parent serves, if any.
std::optional<PrivatePort> PortOfParent();

}  // namespace tarn::service
