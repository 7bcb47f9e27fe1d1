#include "lake/table/lake.h"

#include <format>

#include "core/crypto.h"
#include "core/error.h"
#include "core/json.h"
#include "core/thread_pool.h"
#include "lake/erasure/subject_filter.h"
#include "state/db/copy_detection.h"
#include "state/locks/commit_barrier.h"
#include "storage/file_blocks.h"

namespace tarn::lake {
namespace {

using state::kStorageSetting;

// This setting has, for each table id, a random mark that changes with each purge. A cache entry of
// the same name has the marks that this machine has acted on.
constexpr const char* kPurgesSetting = "purges";

Json ReadPurges(const std::string& text) {
  return text.empty() ? Json::object() : Json::parse(text);
}

}  // namespace

Files OpenFiles(const LakeOptions& options) {
  Cache cache(options.cache, options.cache_bytes);
  return {.root = options.storage,
          .storage = Storage(options.clouds, cache),
          .cache = cache,
          .external = options.external_locations};
}

Lake::Lake(const LakeOptions& options, state::Access access, Files files)
    : catalog_(options.state, access),
      access_(access),
      files_(std::move(files)),
      journal_(files_.storage, files_.root, options.key),
      history_(options.history),
      id_(catalog_.EnsureSetting("lake_id", RandomHex(32))) {
  // If the storage was copied along with the state, CheckIdentity gives the more helpful error.
  if (access == state::Access::kWrite && catalog_.Setting(kStorageSetting) == files_.root)
    RequireAtHome(catalog_);
  journal_.Follow(catalog_);
}

std::optional<Table> Lake::Load(const std::string& table_id) {
  std::function<Table()> load = PlanLoad(table_id);
  return load ? std::optional(load()) : std::nullopt;
}

std::function<Table()> Lake::PlanLoad(const std::string& table_id) {
  state::LockGuard pin = catalog_.locks().Pin(table_id);
  std::optional<state::TableEntry> entry = catalog_.FindTable(table_id);
  if (!entry) return nullptr;
  return [&files = files_, entry = std::move(*entry), pin] {
    Table table = LoadTable(files, entry);
    table.pin = pin;
    return table;
  };
}

void Lake::Refresh(TableUpdate& update) {
  if (std::optional<state::TableEntry> newer = PlanRefresh(update)) update.Rebase(*newer);
}

std::optional<state::TableEntry> Lake::PlanRefresh(TableUpdate& update) {
  const Table& table = update.table();
  if (!table.pin) update.SetPin(catalog_.locks().Pin(table.entry.id));
  std::optional<state::TableEntry> entry = catalog_.FindTable(table.entry.id);
  if (entry ? entry->erasure_epoch != table.entry.erasure_epoch
            : !table.entry.metadata_location.empty())
    throw CommitConflict(table.entry);
  if (entry && entry->metadata_location == table.entry.metadata_location) return std::nullopt;
  return entry;
}

std::shared_ptr<const ErasedKeys> Lake::Erased(const std::string& table_id) {
  state::Erasures erasures(catalog_, table_id);
  int64_t version = erasures.Read().keys_version;
  std::shared_ptr<const ErasedKeys>& known = erased_[table_id];
  if (known && known->version == version) return known;
  state::Subjects subjects(catalog_);
  ErasedKeys keys{.hashes = erasures.Keys(), .version = version};
  keys.subjects = ReadErasedSubjects(catalog_, subjects.Of(table_id).columns);
  if (keys.subjects) keys.subject_keys = subjects.Keys(table_id);
  // Reads the salt only if there are erased keys, because a restore may have left it sealed.
  if (!keys.empty()) keys.salt = Secret(catalog_.Setting(kErasureSalt));
  known = std::make_shared<ErasedKeys>(std::move(keys));
  return known;
}

void Lake::RemoveFolders(std::span<const std::string> folders) {
  if (folders.empty()) return;
  journal_.CatchUp(catalog_);
  const Storage& storage = files_.storage;
  if (!catalog_.address().is_shared())
    return ParallelFor(folders.size(), Bound::kIo,
                       [&](size_t i) { storage.RemoveFolder(folders[i]); });
  // Lists the files, and then checks that the lease or lock still holds. Those files are safe to
  // remove however much later, even if another node has taken over the folder by then.
  std::vector<std::vector<StoredFile>> listed(folders.size());
  ParallelFor(folders.size(), Bound::kIo, [&](size_t i) { listed[i] = storage.List(folders[i]); });
  Barrier(catalog_);
  storage.RemoveAll(listed | std::views::join | std::views::transform(&StoredFile::location) |
                    std::ranges::to<std::vector>());
}

void Lake::PurgeCaches(const std::string& table_id) {
  files_.cache.RemoveFolder(table_id);
  files_.cache.RemoveFolder(kBlocksFolder);
  if (!catalog_.address().is_shared()) return;
  catalog_.database().Transact([&] {
    Json purges = ReadPurges(catalog_.Setting(kPurgesSetting));
    purges[table_id] = RandomHex(8);
    catalog_.SetSetting(kPurgesSetting, purges.dump());
  });
}

void Lake::FollowPurges() {
  if (!catalog_.address().is_shared()) return;
  std::string all = catalog_.Setting(kPurgesSetting);
  auto cached = files_.cache.Find(kPurgesSetting);
  std::string seen = cached ? cached->ToString() : "";
  if (all == seen) return;
  Json purges = ReadPurges(all);
  Json followed = ReadPurges(seen);
  for (const auto& [table_id, mark] : purges.items()) {
    if (followed[table_id] != mark) files_.cache.RemoveFolder(table_id);
  }
  files_.cache.RemoveFolder(kBlocksFolder);
  files_.cache.Put(kPurgesSetting, all);
}

void Lake::CheckStorage() {
  if (access_ == state::Access::kWrite && !catalog_.Setting(kStorageSetting).empty())
    return ClaimStorage();
  CheckIdentity();
  journal_.RequireCurrent(catalog_);
}

void Lake::CheckIdentity() {
  const Storage& storage = files_.storage;
  std::string claimed = catalog_.Setting(kStorageSetting);
  // Iceberg's paths are absolute, so a copied project would write into the original's tables.
  if (!claimed.empty() && Canonical(claimed) != files_.root) {
    throw Error(
        ErrorKind::kInvalidInput,
        std::format("the state database belongs to the lake at {}, not {}", claimed, files_.root),
        std::format("A lake cannot be moved or copied. If its folder was moved, put it back at {}, "
                    "and point `lake.storage` there. Or else start a new lake with a new "
                    "`lake.state` and an empty `lake.storage`.",
                    claimed));
  }
  if (!storage.Exists(MarkerLocation())) {
    if (claimed.empty()) return;
    throw Error(ErrorKind::kNotFound,
                std::format("the lake at {} is gone: it has no tarn-lake.json", claimed),
                "Mount or restore it. To start afresh, run `tarn disconnect` for each connection "
                "and remove the state database.");
  }
  Json marker = Json::parse(storage.Read(MarkerLocation()), nullptr, /*allow_exceptions=*/false);
  if (!marker.is_object() || marker["lake_id"] != id_) {
    throw Error(ErrorKind::kInvalidInput,
                std::format("{} belongs to another lake: its lake id is not the state database's",
                            files_.root),
                catalog_.address().is_shared()
                    ? "If its state is still in a file, run `tarn move-state`, and if it is lost, "
                      "`tarn restore`. Or else check `lake.state` and `lake.storage`."
                    : "For a lake of your own, point `lake.storage` at an empty folder. For that "
                      "lake, point `lake.state` at the state database that made it. Only if that "
                      "is lost, run `tarn restore`, which locks out any other.");
  }
}

void Lake::ClaimStorage() {
  if (!has_claimed_) {
    CheckIdentity();
    if (catalog_.Setting(kStorageSetting).empty()) {
      journal_.RequireCurrent(catalog_);
      WriteMarker();
      // Creates the salt now, so that the dry run of an erasure has nothing to write.
      catalog_.EnsureSetting(kErasureSalt, RandomHex(32));
      catalog_.EnsureSetting(kStorageSetting, files_.root);
    }
  }
  try {
    journal_.Claim(catalog_);
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kNotFound)
      CheckIdentity();  // Reports it if the whole lake is gone, and not just the journal.
    throw;
  }
  has_claimed_ = true;
}

void Lake::WriteMarker() {
  // Another state may be making a lake here at the same moment.
  if (!files_.storage.WriteIfAbsent(MarkerLocation(), Json{{"lake_id", id_}}.dump() + "\n"))
    CheckIdentity();
}

std::string Lake::MarkerLocation() const { return files_.root + "/tarn-lake.json"; }

}  // namespace tarn::lake
