#include "core/text.h"
#include "iceberg/metadata_edits.h"
#include "iceberg/updates.h"

namespace tarn::iceberg {
namespace {

// A requirement that one member of the metadata has a value.
struct Equality {
  const char* given;
  const char* member;
  const char* failure;
};

void FailIf(bool fails, const std::string& message) {
  if (fails) throw Error(ErrorKind::kConflict, "Requirement failed: " + message);
}

void CheckUuid(const Json& metadata, const char* key, const Json& requirement,
               const char* subject) {
  const std::string& expected = Text(requirement, "uuid");
  std::string actual = metadata.is_null() ? "none" : metadata.value(key, "none");
  FailIf(AsciiLower(actual) != AsciiLower(expected),
         std::format("{} does not match: expected {} != {}", subject, expected, actual));
}

void CheckReference(const Json& table, const Json& requirement) {
  const std::string& name = Text(requirement, "ref");
  Json expected = Has(requirement, "snapshot-id") ? Json(Long(requirement, "snapshot-id")) : Json();
  if (table.is_null() || !table["refs"].contains(name))
    return FailIf(!expected.is_null(),
                  std::format("branch or tag {} is missing, expected {}", name, expected.dump()));
  const Json& reference = table["refs"][name];
  std::string subject = Text(reference, "type") + " " + name;
  FailIf(expected.is_null(), subject + " was created concurrently");
  FailIf(reference.at("snapshot-id") != expected,
         std::format("{} has changed: expected id {} != {}", subject, expected.dump(),
                     reference["snapshot-id"].dump()));
}

}  // namespace

void CheckTableRequirements(const Json& table, const Json& requirements) {
  static const std::map<std::string, Equality> kEqualities = {
      {"assert-last-assigned-field-id",
       {"last-assigned-field-id", "last-column-id", "last assigned field id"}},
      {"assert-current-schema-id", {"current-schema-id", "current-schema-id", "current schema"}},
      {"assert-last-assigned-partition-id",
       {"last-assigned-partition-id", "last-partition-id", "last assigned partition id"}},
      {"assert-default-spec-id", {"default-spec-id", "default-spec-id", "default partition spec"}},
      {"assert-default-sort-order-id",
       {"default-sort-order-id", "default-sort-order-id", "default sort order"}}};
  Demand(requirements.is_array(), "`requirements` must be a list");
  for (const Json& requirement : requirements) {
    const std::string& type = Text(requirement, "type");
    if (type == "assert-create") {
      FailIf(!table.is_null(), "table already exists");
    } else if (type == "assert-table-uuid") {
      CheckUuid(table, "table-uuid", requirement, "UUID");
    } else if (type == "assert-ref-snapshot-id") {
      CheckReference(table, requirement);
    } else {
      Demand(kEqualities.contains(type), "unknown requirement {}", type);
      const auto& [given, member, failure] = kEqualities.at(type);
      Json expected = Int(requirement, given);
      Json actual = table.is_null() ? Json() : table.at(member);
      FailIf(actual != expected, std::format("{} changed: expected id {} != {}", failure,
                                             expected.dump(), actual.dump()));
    }
  }
}

void CheckViewRequirements(const Json& view, const Json& requirements) {
  Demand(requirements.is_array(), "`requirements` must be a list");
  for (const Json& requirement : requirements) {
    Demand(Text(requirement, "type") == "assert-view-uuid", "unknown requirement {}",
           Text(requirement, "type"));
    CheckUuid(view, "view-uuid", requirement, "view UUID");
  }
}

}  // namespace tarn::iceberg
