#include "core/json_members.h"
#include "iceberg/updates.h"
#include "service/rest/names.h"
#include "service/rest/operations.h"
#include "service/rest/versions.h"

namespace tarn::rest {
namespace {

Answer Store(const Call& call, Version version) {
  WriteFile(call, version);
  Publish(call, {&version, 1}, [] {});
  return Describe(call, version.swap.table, version.text);
}

}  // namespace

Answer CreateView(Call& call) {
  TakeNewName(call);
  return Store(
      call, ProposeNew(call, iceberg::UpdateView(nullptr, iceberg::UpdatesToCreateView(call.body),
                                                 NowMillis())));
}

Answer LoadView(Call& call) {
  catalog::TableEntry entry = RequireEntry(call, call.name);
  return Describe(call, entry, *call.context.ReadMetadata(entry.metadata_location));
}

Answer CommitView(Call& call) {
  std::scoped_lock queue(call.context.QueueOf(RequireEntry(call, call.name).id));
  catalog::TableEntry entry = RequireEntry(call, call.name);
  Json base = ParseJson(*call.context.ReadMetadata(entry.metadata_location));
  if (Has(call.body, "requirements"))
    iceberg::CheckViewRequirements(base, call.body["requirements"]);
  Json next = iceberg::UpdateView(base, Array(call.body, "updates"), NowMillis());
  if (next == base) return Describe(call, entry, base.dump());
  return Store(call, Propose(call, entry, std::move(base), std::move(next)));
}

}  // namespace tarn::rest
