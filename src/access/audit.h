// The audit log: who changed what, and who was refused.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "state/catalog.h"

namespace tarn::access {

// kIncomplete is for an action that has begun for good, but has not been seen to finish.
enum class Verdict : uint8_t { kDone, kFailed, kRefused, kIncomplete };
NLOHMANN_JSON_SERIALIZE_ENUM(Verdict, {{Verdict::kDone, "done"},
                                       {Verdict::kFailed, "failed"},
                                       {Verdict::kRefused, "refused"},
                                       {Verdict::kIncomplete, "incomplete"}})

struct AuditEntry {
  int64_t at = 0;  // Set when it is recorded.
  std::string who = "command line";
  std::string address;
  std::string action;
  std::string target;
  Verdict verdict = Verdict::kDone;
  std::string detail;
};

// Call it in the transaction that performs the action. Long texts are truncated. Returns the
// entry's id.
int64_t Record(state::Catalog& catalog, const AuditEntry& entry);
// Changes the verdict of an entry that was recorded as incomplete.
void MarkDone(state::Catalog& catalog, int64_t id);

// The newest `limit` entries, oldest first.
std::vector<AuditEntry> ReadAudit(state::Catalog& catalog, int64_t limit);

}  // namespace tarn::access
