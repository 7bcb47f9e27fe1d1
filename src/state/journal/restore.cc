#include "state/journal/restore.h"

#include "core/crypto.h"
#include "core/text.h"
#include "core/thread_pool.h"
#include "state/db/postgres_schema.h"
#include "state/journal/journal_triggers.h"
#include "state/journal/journal_version_8.h"
#include "state/runs/control_requests.h"
#include "state/runs/seen_ids.h"

namespace tarn::state {
namespace {

constexpr size_t kEntryReaders = 16;
constexpr int64_t kEntriesAtOnce = 256;
// A Tarn that still runs may replace the image while it is being read.
constexpr int kReplayAttempts = 5;

// A state database that is built from an image and the entries after it, in a file of its own.
class Replay {
 public:
  Replay(JournalFiles files, const StateAddress& address)
      : files_(std::move(files)), scratch_(address.path.string() + ".restoring") {}

  // Loads the newest image whose number is below `before`, and the entries after it. If the keys do
  // not open the image, loads only its readable part.
  void Load(const RestoreKeys& keys, int64_t before = INT64_MAX) {
    JournalFiles::Listing listing = files_.List();
    std::erase_if(listing.images,
                  [&](const std::string& name) { return JournalFiles::NumberOf(name) >= before; });
    if (!listing.images.empty()) {
      LoadImage(listing.images.back(), keys);
    } else if (!listing.version_8.empty() && !keys.from_backup.empty()) {
      key_ = keys.from_backup;
      Records since = ReadVersion8(files_, key_, scratch_.path());
      Open();
      last_id_ = LastJournalId(database());
      Apply(since);
    } else if (!listing.version_8.empty()) {
      throw Error(ErrorKind::kUsage, "Tarn 0.1.0 wrote this lake's journal, so it needs a backup",
                  "Name the file that `tarn backup` made.");
    } else {
      throw Error(ErrorKind::kNotFound, "there is no journal at " + files_.folder(),
                  "Check that `lake.storage` names the lake, and that it is mounted.");
    }
    ApplyEntriesUpTo(std::min(listing.last_entry, before - 1));
  }

  // Writes the next entry, so that the state that wrote the earlier ones is refused at its next
  // commit. Returns false if a newer image has superseded this replay's.
  bool LockOutWriter() {
    // If a reply is lost, the entry that is read back may be this replay's own. That does no harm.
    while (!files_.CreateEntry(++head_, {}, {})) {
      std::optional<JournalEntry> entry = files_.ReadEntry(head_, key_);
      if (entry) Apply(entry->records);
      if (!entry) --head_;
      if (!entry && IsSuperseded()) return false;
    }
    return !IsSuperseded();
  }

  // Takes the place of LockOutWriter in a preview.
  void SkipEntry() { ++head_; }

  bool IsSuperseded() const { return !image_.empty() && !files_.HasImage(image_); }
  bool is_version_8() const { return image_.empty(); }
  // The journal key, or empty if the sealed parts are left out.
  const Secret& key() const { return key_; }
  int64_t head() const { return head_; }
  int64_t changes() const { return changes_; }
  Catalog& catalog() { return *catalog_; }
  db::Database& database() { return catalog_->database(); }

  // Prepares the replayed state to continue from the journal's last entry.
  void Finish() {
    if (key_.empty()) StartWithNewKey();
    database().Run("DELETE FROM journal_state");
    database().Run("INSERT INTO journal_state (epoch, head) VALUES (1, ?)", {head_});
    database().Run("DELETE FROM sqlite_sequence WHERE name = 'journal'");
    database().Run("INSERT INTO sqlite_sequence VALUES ('journal', ?)", {last_id_});
    // The ids of lost webhook events are forgotten, so that the events are accepted if they are
    // sent again.
    for (const char* table : {"inbox_id_log", "inbox_ids"}) {
      database().Run(
          std::format("DELETE FROM {} WHERE seen_at > coalesce((SELECT CAST(value AS "
                      "INTEGER) FROM settings WHERE name = 'drained/' || pipeline), 0)",
                      table));
    }
    // The log has every id since the image, which may be more than a server's memory is meant for.
    database().Transact([&] { SeenIds(catalog()).IndexAll(); });
    database().RunScript(R"sql(
      DELETE FROM tokens WHERE principal NOT IN (SELECT id FROM principals WHERE is_token);
      DELETE FROM watches WHERE topic = 'shapes';
      DELETE FROM holds;
      DELETE FROM sync_requests;
      INSERT OR IGNORE INTO leases SELECT pipeline, 0 FROM checkpoints;
      UPDATE leases SET fence = fence + (1 << 32);
    )sql");
  }

  void MoveTo(const StateAddress& address) {
    database().Run("UPDATE journal_state SET home = ''");
    catalog_.reset();
    if (address.is_shared())
      return FillSharedState(address, *OpenStateDatabase(scratch_.path(), Access::kWrite));
    // Unlike a rename, a hard link never replaces a state database that has appeared meanwhile.
    std::filesystem::create_hard_link(scratch_.path(), address.path);
  }

 private:
  void Open() { catalog_ = std::make_unique<Catalog>(scratch_.path(), Access::kWrite); }

  void LoadImage(const std::string& name, const RestoreKeys& keys) {
    JournalImage image = files_.ReadImage(name);
    MigrationsAfter(image.state_version, "the lake's journal");
    image_ = name;
    head_ = JournalFiles::NumberOf(name);
    last_id_ = image.last_id;
    for (const Secret& given : {keys.lake_key.value, keys.from_backup}) {
      if (key_.empty() && !given.empty())
        key_ = UnwrapJournalKey(image.wrapped_keys, given).value_or(Secret());
    }
    if (!key_.empty() && !files_.DownloadImage(name, key_, scratch_.path()))
      throw files_.Damaged(std::format("has a damaged file {}.sealed", name));
    if (key_.empty() && !keys.from_backup.empty() &&
        files_.DownloadImage(name, keys.from_backup, scratch_.path()))
      key_ = keys.from_backup;
    if (!key_.empty()) return Open();
    std::filesystem::resize_file(scratch_.path(), 0);
    Open();
    database().Transact([&] {
      for (const std::string& record : image.records) ApplyRecord(record);
    });
  }

  void ApplyEntriesUpTo(int64_t last) {
    while (head_ < last) {
      std::vector<std::optional<JournalEntry>> entries(std::min(last - head_, kEntriesAtOnce));
      ParallelFor(entries.size(), Bound::kIo, IsRemote(files_.folder()) ? kEntryReaders : 1,
                  [&](size_t i) {
                    entries[i] = files_.ReadEntry(head_ + 1 + static_cast<int64_t>(i), key_);
                  });
      database().Transact([&] {
        for (const std::optional<JournalEntry>& entry : entries) {
          if (!entry) throw files_.Damaged(std::format("lacks the file {:018}.log", head_ + 1));
          Apply(entry->records);
          ++head_;
        }
      });
    }
  }

  void Apply(const Records& records) {
    database().Transact([&] {
      for (const auto& [id, record] : records) {
        if (id <= last_id_) continue;
        if (id != ++last_id_) throw files_.Damaged(std::format("lacks change {}", last_id_));
        if (!record.empty()) ApplyRecord(record);
        ++changes_;
      }
    });
  }

  // Without the key, records cannot be authenticated, so none may bring in a credential or a salt.
  void ApplyRecord(const std::string& record) {
    if (auto allowed = key_.empty() ? PublicForm(record) : record)
      ApplyJournalRow(database(), *allowed);
  }

  void StartWithNewKey() {
    std::string earlier = catalog_->Setting(kKeylessRestores);
    Json restores = Json::parse(earlier.empty() ? "[]" : earlier);
    restores.push_back(head_);
    catalog_->SetSetting(kKeylessRestores, restores.dump());
    catalog_->SetSetting(kJournalKey, RandomHex(64));
    catalog_->SetSetting(kWrappedKeys, "{}");
    // An erasure could not clean the files that are kept for Unseal. Sealing its salt makes
    // erasures wait for Unseal too.
    catalog_->SetSetting(kErasureSalt, kSealedValue);
  }

  JournalFiles files_;
  ScratchDatabase scratch_;
  std::unique_ptr<Catalog> catalog_;
  Secret key_;
  std::string image_;
  int64_t head_ = 0;
  int64_t last_id_ = 0;
  int64_t changes_ = 0;
};

Json KeylessRestores(Catalog& catalog) {
  std::string text = catalog.Setting(kKeylessRestores);
  return Json::parse(text.empty() ? "[]" : text);
}

// Copies from `from` the values that are sealed in `catalog`, and the rows of sealed tables that
// `catalog` lacks.
void CopySecrets(db::Database& from, Catalog& catalog) {
  db::Database& to = catalog.database();
  for (const db::Row& row : from.Run("SELECT name, value FROM settings")) {
    to.Run("UPDATE settings SET value = ? WHERE name = ? AND value = ?",
           {row.Text(1), row.Text(0), kSealedValue});
  }
  for (const db::Row& row :
       to.Run("SELECT pipeline, key FROM checkpoints WHERE value = ?", {kSealedValue})) {
    for (const db::Row& found :
         from.Run("SELECT value FROM checkpoints WHERE pipeline = ? AND key = ?",
                  {row.Text(0), row.Text(1)})) {
      to.Run("UPDATE checkpoints SET value = ? WHERE pipeline = ? AND key = ?",
             {found.Text(0), row.Text(0), row.Text(1)});
    }
  }
  for (const std::string table : {"principals", "tokens", "inbox_ids", "usage"}) {
    std::vector<std::string> columns;
    std::vector<bool> is_integer;
    // `usage` rows get new ids, because their old ones may have been reused since the restore.
    for (const db::Row& column : from.Run(
             "SELECT name, type FROM pragma_table_info(?1) WHERE ?1 <> 'usage' OR name <> 'id'",
             {table})) {
      columns.push_back(column.Text(0));
      is_integer.push_back(column.Text(1) == "INTEGER");
    }
    std::string insert =
        std::format("INSERT INTO {} ({}) VALUES ({}) ON CONFLICT DO NOTHING", table,
                    Join(columns, ","), Join(std::vector<std::string>(columns.size(), "?"), ","));
    for (const db::Row& row :
         from.Run(std::format("SELECT {} FROM {}", Join(columns, ","), table))) {
      std::vector<db::Value> values;
      values.reserve(columns.size());
      for (size_t i = 0; i < columns.size(); ++i)
        values.push_back(is_integer[i] ? db::Value(row.Integer(i)) : db::Value(row.Text(i)));
      to.Run(insert, values);
    }
  }
  SeenIds(catalog).IndexAll();  // So that running servers notice the ids that have come back.
}

bool NeedsSealedValues(db::Database& database) {
  return !database
              .Run(
                  "SELECT 1 FROM checkpoints WHERE value = ?1 UNION ALL SELECT 1 FROM settings "
                  "WHERE "
                  "value = ?1 AND (name <> ?2 OR EXISTS (SELECT 1 FROM erased_keys)) LIMIT 1",
                  {kSealedValue, kErasureSalt})
              .empty();
}

// Implements Unseal, for a state that is being replayed or is already in use.
bool UnsealFrom(const JournalFiles& files, const RestoreKeys& keys, Catalog& catalog) {
  Json all = KeylessRestores(catalog);
  Json left = all;
  for (int64_t number : all | std::views::reverse) {
    Replay before(files, {.path = catalog.path().string() + ".sealed"});
    before.Load(keys, number);
    Secret former_key = before.key();
    if (former_key.empty()) continue;
    before.Finish();
    left.erase(std::ranges::find(left, Json(number)));
    catalog.database().Transact([&] {
      CopySecrets(before.database(), catalog);
      // Wraps the new journal key under the former one, so that backups from before that restore
      // open the journal again.
      Json wrapped = Json::parse(catalog.Setting(kWrappedKeys));
      WrapJournalKey(wrapped, std::format("before {}", number), former_key,
                     JournalKeyOf(catalog.database()));
      catalog.SetSetting(kWrappedKeys, wrapped.dump());
      catalog.SetSetting(kKeylessRestores, left.dump());
    });
  }
  // If no sealed value is still needed, stops waiting for further keys. One from between two
  // restores could add only that period's credentials and usage.
  if (left != all && (left.empty() || !NeedsSealedValues(catalog.database())))
    AbandonSealed(catalog);
  return left != all;
}

void RequireSameLake(Catalog& restored, const std::string& root) {
  std::string written_at = restored.Setting(kStorageSetting);
  if (written_at.empty() || written_at == root) return;
  throw Error(
      ErrorKind::kInvalidInput, std::format("{} is a copy of the lake at {}", root, written_at),
      "A lake's files name each other by their full paths, so it cannot be moved or copied. "
      "Point `lake.storage` at the original, or put this copy in its place.");
}

// Whether the keys open the secrets that an earlier restore had to leave out.
bool OpensEarlierSecrets(const JournalFiles& files, const RestoreKeys& keys, Catalog& restored) {
  return std::ranges::any_of(KeylessRestores(restored), [&](int64_t number) {
    Replay before(files, {.path = restored.path().string() + ".sealed"});
    before.Load(keys, number);
    return !before.key().empty();
  });
}

std::unique_ptr<Replay> ReplayAll(const JournalFiles& files, const std::string& root,
                                  const RestoreKeys& keys, const StateAddress& address) {
  for (int attempt = 1;; ++attempt) {
    auto replay = std::make_unique<Replay>(files, address);
    std::vector<std::string> images = files.List().images;
    try {
      replay->Load(keys);
    } catch (const Error&) {
      if (attempt == kReplayAttempts || files.List().images == images) throw;
      continue;
    }
    RequireSameLake(replay->catalog(), root);
    bool has_keys = !keys.lake_key.value.empty() || !keys.from_backup.empty();
    if (has_keys && replay->key().empty() && !OpensEarlierSecrets(files, keys, replay->catalog()))
      throw Error(
          ErrorKind::kInvalidInput,
          std::format("{} does not open the journal at {}",
                      keys.from_backup.empty() ? "the key in `lake.key` or TARN_KEY" : "the backup",
                      files.folder()),
          "Give the one that this lake last had. With none at all, a restore brings back "
          "the tables and leaves the secrets for later. Nothing has been changed.");
    return replay;
  }
}

Restored Summarize(Replay& replay) {
  Restored restored = state::Summarize(replay.catalog());
  restored.changes = replay.changes();
  return restored;
}

}  // namespace

Restored Summarize(Catalog& catalog) {
  auto count = [&](const std::string& query) {
    return catalog.database().Run("SELECT " + query).front().Integer(0);
  };
  return {.tables = count("count(*) FROM tables WHERE is_view = 0 AND namespace <> ''"),
          .views = count("count(*) FROM tables WHERE is_view = 1"),
          .pipelines = count("count(DISTINCT pipeline) FROM checkpoints"),
          .has_secrets = !IsPartlySealed(catalog)};
}

Restored PreviewRestore(const Storage& storage, const std::string& root, const RestoreKeys& keys,
                        const StateAddress& address) {
  JournalFiles files(storage, root);
  std::unique_ptr<Replay> replay = ReplayAll(files, root, keys, address);
  replay->SkipEntry();
  replay->Finish();
  if (IsPartlySealed(replay->catalog())) UnsealFrom(files, keys, replay->catalog());
  return Summarize(*replay);
}

Restored RestoreState(const Storage& storage, const std::string& root, const RestoreKeys& keys,
                      const StateAddress& address) {
  JournalFiles files(storage, root);
  std::unique_ptr<Replay> replay = ReplayAll(files, root, keys, address);
  auto replay_again = [&] {
    replay.reset();
    replay = ReplayAll(files, root, keys, address);
  };
  if (replay->is_version_8()) {
    FenceVersion8(files);
    replay_again();
  }
  // Once it is locked out, a process that still uses the old state can acknowledge nothing more. So
  // the journal then has every acknowledged commit.
  while (!replay->LockOutWriter()) replay_again();
  replay->Finish();
  if (IsPartlySealed(replay->catalog())) UnsealFrom(files, keys, replay->catalog());
  Journal(storage, root, keys.lake_key).BeginAfterRestore(replay->catalog());
  Restored restored = Summarize(*replay);
  replay->MoveTo(address);
  return restored;
}

bool IsPartlySealed(Catalog& catalog) { return !catalog.Setting(kKeylessRestores).empty(); }

bool Unseal(const Storage& storage, const std::string& root, const RestoreKeys& keys,
            Catalog& catalog) {
  return UnsealFrom(JournalFiles(storage, root), keys, catalog);
}

std::vector<std::string> AbandonSealed(Catalog& catalog) {
  db::Database& database = catalog.database();
  std::vector<std::string> pipelines;
  database.Transact([&] {
    for (const db::Row& row :
         database.Run("SELECT DISTINCT pipeline FROM checkpoints WHERE value = ?", {kSealedValue}))
      Control(catalog, pipelines.emplace_back(row.Text(0))).RequestResync({});
    // With another salt they would match no row.
    database.Run(
        "DELETE FROM erased_keys WHERE EXISTS (SELECT 1 FROM settings WHERE name = ? AND value = "
        "?)",
        {kErasureSalt, kSealedValue});
    database.Run("UPDATE erasures SET keys_version = keys_version + 1");
    database.Run("DELETE FROM checkpoints WHERE value = ?", {kSealedValue});
    database.Run("DELETE FROM settings WHERE value = ? OR name = ?",
                 {kSealedValue, kKeylessRestores});
  });
  return pipelines;
}

}  // namespace tarn::state
