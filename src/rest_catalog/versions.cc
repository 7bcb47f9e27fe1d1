#include "rest_catalog/versions.h"

#include "core/crypto.h"
#include "core/json_members.h"
#include "core/text.h"
#include "core/value_text.h"
#include "lake/table/metadata_names.h"
#include "rest_catalog/locations.h"
#include "rest_catalog/names.h"
#include "state/privacy/lineage.h"

namespace tarn::rest {
namespace {

// The path is relative, since behind a proxy the catalog may not know its own address.
std::string RenewalPath(const state::TableEntry& entry) {
  std::string path = std::format("v1/lake/namespaces/{}/tables/{}/credentials",
                                 UrlEscape(entry.name.name_space), UrlEscape(entry.name.name));
  if (!entry.metadata_location.empty()) return path;
  return std::format("{}?{}={}", path, kStagedLocation, UrlEscape(entry.location));
}

}  // namespace

Version Propose(const Call& call, state::TableEntry entry, Json base, Json next) {
  if (base.is_null()) next.emplace("location", FreshLocation(call, entry.name));
  std::string location = Canonical(Text(next, "location"));
  bool moved = std::exchange(entry.location, location) != location || base.is_null();
  if (moved) RequireLocation(call, entry);
  RequireFilesInBounds(call, entry, moved ? Json() : base, next);
  return {.swap = {.table = entry, .expected_location = entry.metadata_location},
          .base = std::move(base),
          .next = std::move(next),
          .moved = moved};
}

Version ProposeNew(Call& call, Json metadata) {
  RequireFreeName(call, call.name);
  call.lake.ClaimStorage();
  // Drop Tarn's properties, which an engine copies when it creates a table LIKE a synced one.
  std::erase_if(metadata["properties"].get_ref<Json::object_t&>(),
                [](const auto& property) { return property.first.starts_with("tarn."); });
  if (Has(call.body, "location")) metadata["location"] = call.body["location"];
  state::TableEntry entry{.id = RandomUuid(), .name = call.name, .is_view = call.view};
  if (Has(metadata, "location")) {
    entry.location = Canonical(Text(metadata, "location"));
    VacateLocation(call, entry);
  }
  return Propose(call, entry, nullptr, std::move(metadata));
}

void WriteFile(const Call& call, Version& version) {
  std::string folder = version.next["properties"].value(
      "write.metadata.path", Text(version.next, "location") + "/metadata");
  folder.resize(folder.find_last_not_of('/') + 1);
  auto current = version.next.value("current-snapshot-id", Json()).get<std::optional<int64_t>>();
  version.swap.table.metadata_location =
      lake::NamedAfterSnapshot(lake::NextMetadataLocation(folder, version.swap.expected_location),
                               current == -1 ? std::nullopt : current);
  version.text = version.next.dump();
  call.lake.files().storage.Write(version.swap.table.metadata_location, version.text);
}

void Publish(const Call& call, std::span<const Version> versions,
             const std::function<void()>& also) try {
  call.Write([&] {
    for (const Version& version : versions) {
      if (version.swap.expected_location.empty()) RequireFreeName(call, version.swap.table.name);
      if (version.moved) RequireLocation(call, version.swap.table);
      call.catalog().Commit({version.swap});
      if (const state::TableEntry& table = version.swap.table;
          !table.is_view && table.owner.empty()) {
        UpdateLineage(call.catalog(), table, [](state::Lineage& lineage) {
          lineage.Write({{state::kUnknownOrigin, {}}}, /*replaces=*/false);
        });
      }
    }
    also();
  });
} catch (const Error& error) {
  for (const Version& version : versions) {
    if (error.kind() != ErrorKind::kUnknownOutcome && !version.text.empty())
      call.lake.files().storage.Remove(version.swap.table.metadata_location);
  }
  throw;
}

void RequireWritable(const state::TableEntry& entry) {
  if (!entry.managed)
    throw Forbidden(entry.name.ToString() + " belongs to another catalog, and is read-only here");
}

std::string ETag(const Call& call, const state::TableEntry& entry) {
  std::string form = call.Query("snapshots") == "refs" ? " refs" : "";
  return std::format("\"{}\"", ToHex(Sha256(entry.metadata_location + form).substr(0, 16)));
}

Answer Describe(const Call& call, const state::TableEntry& entry, std::string_view metadata) {
  Json rest = {{"config", Json::object()}};
  if (!entry.metadata_location.empty()) rest["metadata-location"] = entry.metadata_location;
  if (call.wants_credentials && !entry.is_view) {
    try {
      rest["storage-credentials"] = VendFor(call, entry);
      if (!rest["storage-credentials"].empty()) {
        rest["config"] = rest["storage-credentials"][0]["config"];
        rest["config"].update(RenewalProperties(RenewalPath(entry)));
      }
    } catch (const Error& error) {
      // Only a warning: many clients always ask for credentials, although they have their own.
      if (error.retryable()) throw;
      call.context.WarnOnce(error.Describe());
      rest.erase("storage-credentials");
    }
  }
  Answer answer{.json = rest.dump()};
  if (!entry.is_view && !entry.metadata_location.empty()) answer.etag = ETag(call, entry);
  answer.json.pop_back();
  answer.json.reserve(answer.json.size() + metadata.size() + sizeof(",\"metadata\":}"));
  answer.json.append(",\"metadata\":").append(metadata).append("}");
  return answer;
}

Json VendFor(const Call& call, const state::TableEntry& entry) {
  if (!IsRemote(entry.location)) return Json::array();
  Grant grant{.folder = entry.location,
              .write = entry.managed && call.who.role >= access::Role::kWriter,
              .holder = call.who.id};
  return Json::array(
      {{{"prefix", entry.location}, {"config", call.context.vendor().Vend(grant).properties}}});
}

}  // namespace tarn::rest
