#include "access/audit.h"

#include "core/text.h"
#include "core/time.h"

namespace tarn::access {
namespace {

constexpr int64_t kKeptMicros = 400 * kMicrosPerDay;
// Anyone can cause refusals, so old ones are pruned separately. They must neither fill the disk nor
// push out other entries.
constexpr int64_t kEntriesWithRefusals = 1'000'000;
constexpr int64_t kPruneEvery = 1000;

// Makes untrusted text valid UTF-8 with no control characters.
std::string Plain(const std::string& text) {
  return EscapeControls(Json::parse(Json(text).dump(-1, ' ', false, Json::error_handler_t::replace))
                            .get<std::string>());
}

}  // namespace

int64_t Record(state::Catalog& catalog, const AuditEntry& entry) {
  db::Database& database = catalog.database();
  int64_t now = NowMicros();
  int64_t id = database
                   .Run(
                       "INSERT INTO audit (at, who, address, action, target, status, detail) "
                       "VALUES (?, ?, ?, ?, substr(?, 1, 1000), ?, "
                       "substr(?, 1, 500)) RETURNING id",
                       {now, entry.who, entry.address, entry.action, Plain(entry.target),
                        Json(entry.verdict).get<std::string>(), Plain(entry.detail)})
                   .front()
                   .Integer(0);
  if (id % kPruneEvery != 0) return id;
  database.Run("DELETE FROM audit WHERE status = 'refused' AND id <= ?",
               {id - kEntriesWithRefusals});
  database.Run(
      "DELETE FROM audit WHERE id < (SELECT id FROM audit WHERE at > ? ORDER BY id LIMIT 1)",
      {now - kKeptMicros});
  return id;
}

void MarkDone(state::Catalog& catalog, int64_t id) {
  catalog.database().Transact(
      [&] { catalog.database().Run("UPDATE audit SET status = 'done' WHERE id = ?", {id}); });
}

std::vector<AuditEntry> ReadAudit(state::Catalog& catalog, int64_t limit) {
  std::vector<AuditEntry> entries;
  for (const db::Row& row : catalog.database().Run(
           "SELECT * FROM (SELECT * FROM audit ORDER BY id DESC LIMIT ?) AS latest ORDER BY id",
           {limit})) {
    entries.push_back({.at = row.Integer(1),
                       .who = row.Text(2),
                       .address = row.Text(3),
                       .action = row.Text(4),
                       .target = row.Text(5),
                       .verdict = Json(row.Text(6)),
                       .detail = row.Text(7)});
  }
  return entries;
}

}  // namespace tarn::access
