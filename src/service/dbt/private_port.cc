#include "service/dbt/private_port.h"

#include <charconv>
#include <cstdlib>

namespace tarn::service {
namespace {

constexpr const char* kParentPort = "TARN_PARENT_SQL_PORT";
constexpr const char* kParentPassword = "TARN_PARENT_SQL_PASSWORD";

PortOpener& OpenerForChildren() {
  static PortOpener open;
  return open;
}

}  // namespace

void ServePortsForChildren(PortOpener open) { OpenerForChildren() = std::move(open); }

std::optional<PrivatePort> OpenPortForChild(const project::Project& project,
                                            const std::filesystem::path& folder,
                                            std::map<std::string, std::string>& variables) {
  if (!OpenerForChildren()) return std::nullopt;
  PrivatePort port = OpenerForChildren()(project, folder);
  variables[kParentPort] = std::to_string(port.number);
  variables[kParentPassword] = port.password.Reveal();
  return port;
}

std::optional<PrivatePort> PortOfParent() {
  const char* number = std::getenv(kParentPort);
  const char* password = std::getenv(kParentPassword);
  if (!number || !password) return std::nullopt;
  PrivatePort port{.password = Secret(password)};
  std::string_view text = number;
  std::from_chars(text.begin(), text.end(), port.number);
  return port;
}

}  // namespace tarn::service
