#include "server/pgwire/portals.h"

#include <format>

#include "core/text.h"
#include "server/pgwire/limits.h"

namespace tarn::pgwire {
namespace {

int64_t Bytes(const Statement& statement) { return statement.prepared.bytes(); }
int64_t Bytes(const Portal& portal) { return std::ssize(portal.text); }

template <typename T>
void Add(std::map<std::string, std::shared_ptr<T>>& all, const std::string& name, T one,
         std::string_view kind, const char* duplicate_state) {
  if (name.empty()) all.erase(name);
  if (all.contains(name))
    throw Refusal(duplicate_state, std::format("{} \"{}\" already exists", kind, name));
  int64_t bytes = std::ssize(name) + Bytes(one);
  for (const auto& [other_name, other] : all) bytes += std::ssize(other_name) + Bytes(*other);
  if ((!name.empty() && all.size() - all.count("") >= kMostStatements) || bytes > kStatementBytes)
    throw Refusal(kLimitExceeded,
                  std::format("a connection may have {} {}s, of {} in all", kMostStatements, kind,
                              FormatBytes(kStatementBytes)),
                  "Close some.");
  all.emplace(name, std::make_shared<T>(std::move(one)));
}

template <typename T>
std::shared_ptr<T> Find(const std::map<std::string, std::shared_ptr<T>>& all,
                        const std::string& name, std::string_view kind, const char* missing_state) {
  auto found = all.find(name);
  if (found == all.end())
    throw Refusal(missing_state, std::format("{} \"{}\" does not exist", kind, name));
  return found->second;
}

}  // namespace

void Portals::AddStatement(const std::string& name, Prepared prepared) {
  Add(statements_, name, Statement{.prepared = std::move(prepared)}, "prepared statement", "42P05");
}

std::shared_ptr<Statement> Portals::FindStatement(const std::string& name) const {
  return Find(statements_, name, "prepared statement", "26000");
}

void Portals::CloseNamedStatements() {
  statements_.erase(statements_.upper_bound(""), statements_.end());
}

void Portals::AddPortal(const std::string& name, Portal portal) {
  Add(portals_, name, std::move(portal), "portal", "42P03");
}

std::shared_ptr<Portal> Portals::FindPortal(const std::string& name) const {
  return Find(portals_, name, "portal", "34000");
}

void Portals::DetachResults() {
  int64_t budget = kSuspendedBytes;
  for (const auto& [name, portal] : portals_) {
    if (portal->cursor) budget -= portal->cursor->Detach(budget);
    if (budget < 0)
      throw Refusal(kLimitExceeded,
                    std::format("earlier statements have over {} of rows that are yet to be read",
                                FormatBytes(kSuspendedBytes)),
                    "Read or close those results first, or use another connection.");
  }
}

}  // namespace tarn::pgwire
