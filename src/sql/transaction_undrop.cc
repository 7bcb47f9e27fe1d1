// The part of Transaction that brings a dropped table back.
#include <algorithm>
#include <format>

#include "core/crypto.h"
#include "core/thread_pool.h"
#include "sql/engine/sql_error.h"
#include "sql/transaction.h"
#include "state/leftover_folders.h"

namespace tarn::sql {
namespace {

using state::DroppedTable;

constexpr size_t kFileCheckers = 16;

// Refuses UNDROP during an erasure, which ends by purging the dropped tables that may have its
// rows.
void RequireNoErasure(state::Catalog& catalog) {
  if (!UnfinishedErasures(catalog).empty())
    throw Error(ErrorKind::kInvalidInput, "no table can be undropped during an erasure",
                "If none is running, `tarn maintain` finishes it.");
}

void RequireFolderFree(state::Catalog& catalog, const state::TableEntry& entry) {
  if (catalog.FindOverlapping(entry.location, ""))
    throw Error(ErrorKind::kInvalidInput,
                std::format("{} cannot be undropped, because another table has taken its folder",
                            entry.name.ToString()));
}

// Some engines, such as Spark, remove the files themselves when they purge a table.
void RequireFilesPresent(const lake::Files& io, const state::TableEntry& entry) try {
  lake::Table table = lake::LoadTable(io, entry);
  ParallelFor(table.files.size(), Bound::kIo, IsRemote(entry.location) ? kFileCheckers : 1,
              [&](size_t i) {
                const std::string& path = table.files[i].data.file_path;
                if (!io.storage.Exists(path))
                  throw Error(ErrorKind::kNotFound, path + " does not exist");
              });
} catch (const Error& error) {
  throw error.Within(entry.name.ToString() + " cannot be undropped");
}

}  // namespace

std::optional<DroppedTable> Transaction::FindDropped(const state::TableName& name) {
  std::optional<DroppedTable> dropped = FindDroppedTable(lake_.catalog(), name);
  if (!dropped || !client_.principal.Reaches(dropped->entry.name.name_space)) return std::nullopt;
  for (const Changed& changed : std::views::values(changes_)) {
    if (changed.undropped && changed.base.location == dropped->entry.location) return std::nullopt;
  }
  return dropped;
}

void Transaction::Undrop(const DroppedTable& dropped, const state::TableName& name, bool as_own) {
  state::Catalog& catalog = lake_.catalog();
  state::TableEntry entry = dropped.entry;
  RequireMayWrite(entry.name.name_space);
  RequireMayWrite(name.name_space);
  lake_.ClaimStorage();
  RequireNoErasure(catalog);
  RequireFolderFree(catalog, entry);
  RequireFilesPresent(lake_.files(), entry);
  entry.erasure_epoch = state::Erasures(catalog, entry.id).Read().epoch;

  std::optional<state::Lease> lease;
  if (!entry.owner.empty() && as_own) {
    // The pipeline keeps the id for its next table.
    entry.id = RandomUuid();
    entry.owner.clear();
    entry.by_sql = true;
    entry.erasure_epoch = 0;
  } else if (!entry.owner.empty()) {
    // Without the lease, the pipeline could be about to record that the table is gone.
    lease = catalog.TryLease(entry.owner);
    if (!lease || !IsStillInCheckpoint(catalog, entry)) {
      throw Error(ErrorKind::kInvalidInput,
                  std::format("{} cannot go back to {}, which {}", entry.name.ToString(),
                              entry.owner, lease ? "has run since the drop" : "is running"),
                  "Add AS and a new name, to get it back as an ordinary table.");
    }
  }
  entry.name = {Required(FindNamespace(name.name_space)), state::ValidName(name.name)};
  Changed& changed = Touch(entry);
  changed.pin = catalog.locks().Pin(entry.id);
  changed.undropped = dropped;
  changed.lease = std::move(lease);
}

// Runs before the transaction's own drops, since dropping a table of the same name would release
// the kept one.
void Transaction::ClaimUndropped() {
  state::Catalog& catalog = lake_.catalog();
  for (const Changed& changed : std::views::values(changes_)) {
    if (!changed.undropped) continue;
    const state::TableEntry& dropped = changed.undropped->entry;
    std::optional<DroppedTable> kept = FindDroppedTable(catalog, dropped.name);
    if (!kept || kept->entry.metadata_location != dropped.metadata_location)
      throw Conflict(dropped.name.ToString());
    RequireNoErasure(catalog);
    RemoveLeftover(catalog, dropped.location);
  }
}

void Transaction::CommitUndrop(const Changed& changed) {
  state::Catalog& catalog = lake_.catalog();
  const state::TableEntry& dropped = Required(changed.undropped).entry;
  RequireFolderFree(catalog, dropped);
  state::TableSwap swap{.table = changed.base};
  swap.table.name = changed.name;
  if (changed.lease) {
    catalog.Commit(*changed.lease, {swap}, {});
  } else {
    catalog.Commit({swap});
  }
  if (swap.table.id == dropped.id) return;
  if (state::KeyHashes keys = state::Erasures(catalog, dropped.id).Keys(); !keys.empty()) {
    state::Erasures erasures(catalog, swap.table.id);
    erasures.Advance();
    erasures.Remember(keys);
  }
}

}  // namespace tarn::sql
