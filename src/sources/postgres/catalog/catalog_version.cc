#include "sources/postgres/catalog/catalog_version.h"

#include <format>
#include <vector>

#include "core/text.h"

namespace tarn::postgres {
namespace {

// While this stays the same, no transaction has ended. That does not hold on a standby, whose
// snapshot does not list the open transactions, so there it is empty.
constexpr const char* kCurrentSnapshotSql = R"sql(
  CASE WHEN NOT pg_is_in_recovery()
       THEN concat(pg_current_snapshot(), ' ', current_setting('lc_monetary')) END AS snapshot)sql";

// The catalogs, each with a condition if only some of its rows matter. pg_authid is not readable,
// so the digest covers the view pg_roles instead.
std::vector<std::string> WatchedCatalogs(int server_version) {
  std::vector<std::string> catalogs = {"pg_attrdef",
                                       "pg_attribute WHERE attnum > 0",
                                       "pg_auth_members",
                                       "pg_class",
                                       "pg_constraint",
                                       "pg_database",
                                       "pg_db_role_setting",
                                       "pg_depend WHERE refclassid = 'pg_extension'::regclass",
                                       "pg_enum",
                                       "pg_index",
                                       "pg_inherits",
                                       "pg_namespace",
                                       "pg_publication",
                                       "pg_publication_rel",
                                       "pg_rewrite",
                                       "pg_type"};
  if (server_version >= 150'000) catalogs.emplace_back("pg_publication_namespace");
  return catalogs;
}

// A transaction that inserts or updates a row leaves its id in `xmin`, where no earlier digest can
// have seen it. One that only deletes makes the list shorter.
pg::Row ReadCatalogDigest(pg::Connection& connection) {
  std::vector<std::string> parts = {
      "current_setting('lc_monetary')",
      "hash_array_extended(ARRAY(SELECT concat_ws(' ', oid, rolname, rolsuper, rolinherit) "
      "FROM pg_roles), 0)"};
  for (const std::string& catalog : WatchedCatalogs(connection.server_version()))
    parts.push_back(std::format("hash_array_extended(ARRAY(SELECT xmin FROM {}), 0)", catalog));
  return connection
      .QueryPrepared(std::format("SELECT concat_ws(' ', {}) AS digest, {}", Join(parts, ", "),
                                 kCurrentSnapshotSql))
      .at(0);
}

bool MayReadWatchedCatalogs(pg::Connection& connection) {
  std::vector<std::string> names = {"pg_roles"};
  for (const std::string& catalog : WatchedCatalogs(connection.server_version()))
    names.push_back(catalog.substr(0, catalog.find(' ')));
  return connection
      .QueryRow(
          "SELECT bool_and(has_table_privilege(name, 'SELECT')) AS readable "
          "FROM unnest($1::text[]) name",
          {"{" + Join(names, ",") + "}"})
      .Flag("readable");
}

}  // namespace

void CatalogVersion::Record(pg::Connection& connection) {
  if (!is_readable_) is_readable_ = MayReadWatchedCatalogs(connection);
  if (!*is_readable_) return;
  pg::Row now = ReadCatalogDigest(connection);
  digest_ = now.Text("digest");
  snapshot_ = now.Text("snapshot");
}

bool CatalogVersion::MayHaveChanged(pg::Connection& connection) {
  if (digest_.empty()) return true;
  if (!snapshot_.empty() &&
      connection.QueryRow(std::format("SELECT {}", kCurrentSnapshotSql)).Text("snapshot") ==
          snapshot_)
    return false;
  pg::Row now = ReadCatalogDigest(connection);
  if (now.Text("digest") != digest_) return true;
  snapshot_ = now.Text("snapshot");
  return false;
}

}  // namespace tarn::postgres
