#include "core/crypto.h"
#include "core/json_members.h"
#include "iceberg/updates.h"
#include "rest_catalog/locations.h"
#include "rest_catalog/names.h"
#include "rest_catalog/operations.h"
#include "rest_catalog/versions.h"
#include "state/locks/commit_reservations.h"

namespace tarn::rest {
namespace {

// Iceberg's Java library loads a table after each commit, even if no other commit follows, so the
// reservation from such a load is short.
constexpr Duration kReservationAfterCommit{5000};

bool ReservesCommits(const Call& call, const state::TableEntry& entry) {
  return call.who.holds_commits && !entry.owner.empty();
}

std::string OnlyReferenced(const std::string& metadata) {
  Json table = iceberg::ParseTable(metadata);
  std::set<int64_t> ids;
  for (const Json& reference : table["refs"]) ids.insert(Long(reference, "snapshot-id"));
  auto unreferenced = [&](const Json& item) { return !ids.contains(item.at("snapshot-id")); };
  std::erase_if(table["snapshots"].get_ref<Json::array_t&>(), unreferenced);
  return table.dump();
}

// Returns what `read` gives for the current version. Retries, since an erasure or a purge may
// remove the file after its location was looked up.
std::shared_ptr<const std::string> ReadCurrent(const Call& call, state::TableEntry& entry,
                                               const auto& read) {
  for (;;) {
    try {
      return read();
    } catch (const Error&) {
      std::string failed = std::exchange(entry, RequireEntry(call, call.name)).metadata_location;
      if (failed == entry.metadata_location) throw;
    }
  }
}

// The body of the reply to a load. It follows from the metadata file alone, and so is built once
// for all callers, unless it has a caller's credentials.
std::shared_ptr<const std::string> LoadResult(const Call& call, const state::TableEntry& entry,
                                              bool only_refs) {
  Context& context = call.context;
  const std::string& location = entry.metadata_location;
  std::string form = only_refs ? "refs" : "all";
  if (!IsRemote(location)) {
    // A local file is cheap to check, so one that has been removed or overwritten is noticed.
    StoredFile file = call.lake.files().storage.Find(location).value_or(StoredFile());
    form += std::format(" {} {}", file.bytes, file.modified_micros);
  }
  auto build = [&] {
    auto metadata = context.ReadMetadata(location);
    if (only_refs)
      metadata = context.Cached(location, form, [&] { return OnlyReferenced(*metadata); });
    return Describe(call, entry, *metadata).json;
  };
  if (call.wants_credentials && IsRemote(entry.location))
    return std::make_shared<const std::string>(build());
  return context.Cached(location, std::format("reply {} {}", form, call.wants_credentials), build);
}

// CREATE TABLE AS may write for hours before its table exists. A staged table therefore gets the
// entry that staging it again would give.
state::TableEntry RequireStoredOrStaged(const Call& call) {
  state::TableEntry staged{
      .id = RandomUuid(), .name = call.name, .location = Canonical(call.Query(kStagedLocation))};
  if (staged.location.empty() || call.who.role < access::Role::kWriter)
    return RequireEntry(call, call.name);
  std::optional<state::TableEntry> stored = call.catalog().FindByName(call.name);
  if (stored && !stored->is_view && stored->location == staged.location) return *stored;
  RequireLocation(call, staged);
  return staged;
}

}  // namespace

Answer CreateTable(Call& call) {
  TakeNewName(call);
  Version version = ProposeNew(
      call,
      iceberg::UpdateTable(nullptr, "", iceberg::UpdatesToCreateTable(call.body), NowMillis()));
  if (Has(call.body, "stage-create") && Flag(call.body, "stage-create"))
    return Describe(call, version.swap.table, version.next.dump());
  WriteFile(call, version);
  // Build the reply before the commit, so that a failure to vend credentials cannot report an error
  // for a table that was created.
  Answer answer = Describe(call, version.swap.table, version.text);
  Publish(call, {&version, 1}, [] {});
  return answer;
}

Answer LoadTable(Call& call) {
  std::string snapshots = call.Query("snapshots");
  Demand(snapshots.empty() || snapshots == "all" || snapshots == "refs",
         "`snapshots` must be all or refs");
  state::TableEntry entry = RequireEntry(call, call.name);
  if (ReservesCommits(call, entry)) {
    BeginReservation(call.catalog(), entry.id, call.who.id,
                     call.context.HasJustCommitted(call.who.id, entry.id)
                         ? kReservationAfterCommit
                         : state::kLongestReservation);
    entry = RequireEntry(call, call.name);
  }
  // No 304 if credentials are wanted, since they expire while the table stays the same. For a local
  // table, it is cheap to check that the file still exists.
  if (!call.known_etag.empty() && call.known_etag.contains(ETag(call, entry)) &&
      (IsRemote(entry.location) ? !call.wants_credentials
                                : call.lake.files().storage.Exists(entry.metadata_location))) {
    return {.etag = ETag(call, entry), .unmodified = true};
  }
  auto json =
      ReadCurrent(call, entry, [&] { return LoadResult(call, entry, snapshots == "refs"); });
  return {.shared_json = std::move(json), .etag = ETag(call, entry)};
}

Answer LoadCredentials(Call& call) {
  state::TableEntry entry = RequireStoredOrStaged(call);
  try {
    return {.json = Json{{"storage-credentials", VendFor(call, entry)}}.dump()};
  } catch (const Error& error) {
    if (error.retryable()) throw;
    throw Error(ErrorKind::kInvalidInput, error.what(), error.hint());
  }
}

Answer UnregisterTable(Call& call) {
  state::TableEntry entry = RequireEntry(call, call.name);
  // The lock keeps commits out, so that the reply has the table's last version.
  state::LockGuard commit_lock =
      call.catalog().locks().Take(entry.id, state::LockKind::kCommit, kCommitLockTimeout);
  if (!commit_lock)
    throw Error(ErrorKind::kTransient, "timed out waiting for another process's commit");
  entry = RequireEntry(call, call.name);
  auto metadata =
      ReadCurrent(call, entry, [&] { return call.context.ReadMetadata(entry.metadata_location); });
  call.query.clear();
  call.wants_credentials = false;
  Drop(call);
  return Describe(call, entry, *metadata);
}

Answer ReportMetrics(Call& call) {
  state::TableEntry entry = RequireEntry(call, call.name);
  // A scan report shows that the last load began another statement, so keep the reservation.
  if (Text(call.body, "report-type") == "scan-report" && ReservesCommits(call, entry))
    ExtendReservation(call.catalog(), entry.id, call.who.id);
  return {};
}

}  // namespace tarn::rest
