#include "state/journal/journal.h"

#include <atomic>
#include <mutex>

#include "core/crypto.h"
#include "core/limits.h"
#include "core/log.h"
#include "state/db/copy_detection.h"
#include "state/journal/journal_triggers.h"
#include "state/journal/journal_version_8.h"

namespace tarn::state {
namespace {

constexpr int64_t kEntriesPerImage = 1000;
constexpr int64_t kImageBytesPerEntry = 8 * kKilobyte;
constexpr std::chrono::seconds kHeartbeatInterval{10};
// The prefix of a slot in kWrappedKeys. A time in milliseconds follows it.
constexpr std::string_view kLakeKeySlot = "lake.key since ";
constexpr std::chrono::days kKeyOverlap{7};

Error Replaced() {
  return {ErrorKind::kInvalidInput,
          "a restore has taken the place of this state database, or it is an old copy: the lake "
          "has gone on without it",
          "Use the one that writes the lake now. To go on here instead, stop Tarn, move this file "
          "away or drop the schema tarn, and run `tarn restore`."};
}

Json JsonSetting(Catalog& catalog, const char* name, const char* otherwise) {
  std::string text = catalog.Setting(name);
  return Json::parse(text.empty() ? otherwise : text);
}

// Deletes from a copy of the state what an image must not keep, and returns the part that is stored
// unencrypted.
JournalImage PrepareImage(sqlite::Database& state) {
  DropJournalTriggers(state);
  // The inbox is emptied because a restore could not tell which events have since reached the lake,
  // and an erasure could not find them in an image.
  state.RunScript(
      "PRAGMA secure_delete = ON; DELETE FROM inbox; DELETE FROM journal; DELETE FROM outgoing; "
      "UPDATE runs SET log = ''; UPDATE journal_state SET epoch = 0, home = ''");
  JournalImage image{.state_version = LatestStateVersion(), .last_id = LastJournalId(state)};
  ForEachRowAsRecord(state, [&](const std::string& record) {
    if (auto readable = PublicForm(record)) image.records.push_back(std::move(*readable));
  });
  auto wrapped = state.Run("SELECT value FROM settings WHERE name = ?", {kWrappedKeys});
  image.wrapped_keys = wrapped.empty() ? Json::object() : Json::parse(wrapped.front().Text(0));
  return image;
}

}  // namespace

// Where the state stands in the journal.
struct Journal::Position {
  bool has_begun = false;
  int64_t epoch = 0;  // 0 in a backup.
  int64_t head = 0;   // The number of the last entry that the state knows to be written.
  std::string image;  // The name of the last image, or empty until there is one.
  // Changes not yet in the journal. This and `key` are read only `with_records`.
  Records unwritten;
  Secret key;

  bool IsAt(const Position& other) const { return head == other.head && image == other.image; }

  // If `entry` holds exactly the oldest unwritten records, returns the id of its last record.
  std::optional<int64_t> FindIn(const JournalEntry& entry) const {
    if (entry.records.empty()) return std::nullopt;
    int64_t last = entry.records.rbegin()->first;
    Records oldest(unwritten.begin(), unwritten.upper_bound(last));
    return DigestOf(key, oldest) == entry.digest ? std::optional(last) : std::nullopt;
  }
};

// What the threads of a process share, for one state and one lake.
struct Journal::InProcess {
  std::mutex flushing;  // Commits that wait here go into one entry.
  std::atomic<int64_t> flushes_begun = 0;
  int64_t last_good_flush = 0;  // Its number among those begun. Guarded by `flushing`.
  std::mutex claiming;
  std::atomic<bool> is_home_checked = false;
  std::atomic<bool> has_claimed = false;
  std::atomic<bool> is_replaced = false;
  std::atomic<SteadyClock::time_point> last_heartbeat;
  std::atomic<int64_t> head_at_heartbeat = 0;
};

Journal::Journal(Storage storage, const std::string& root, LakeKey key)
    : files_(std::move(storage), root), key_(std::move(key)) {}

void Journal::Follow(Catalog& catalog) const {
  catalog.database().AfterJournaling([journal = *this, &catalog](db::Database&) {
    try {
      journal.Flush(catalog);
    } catch (...) {
      Error error = CurrentError();
      if (error.kind() != ErrorKind::kInvalidInput)  // Such a change will never reach the journal.
        error = error.Within("the change is made, but is not yet in the journal");
      throw Error(ErrorKind::kUnknownOutcome, error.what(), error.hint());
    }
  });
}

void Journal::RequireCurrent(Catalog& catalog) const {
  InProcess& process = InProcessOf(catalog);
  if (!process.is_home_checked) RequireAtHome(catalog);
  ReachHead(catalog, /*writes=*/false);
  if (process.has_claimed) return;
  // The state's last entry must exist. It is missing if, say, the storage was restored to an
  // earlier time.
  Position position = ReadPosition(catalog.database(), /*with_records=*/false);
  if (position.head > 0 && !files_.HasEntry(position.head) &&
      ReadPosition(catalog.database(), /*with_records=*/false).IsAt(position))
    Refuse(catalog, ReadPosition(catalog.database(), /*with_records=*/true));
}

void Journal::Claim(Catalog& catalog) const {
  RequireCurrent(catalog);
  InProcess& process = InProcessOf(catalog);
  if (process.has_claimed) return;
  std::scoped_lock lock(process.claiming);
  if (process.has_claimed) return;
  Begin(catalog);
  WriteOwnEntry(catalog);
  // A new key is saved only after the claim has succeeded: a refused state must leave no trace.
  if (WrapKey(catalog) || ReadPosition(catalog.database(), /*with_records=*/false).image.empty())
    WriteImage(catalog);
  process.has_claimed = true;
}

void Journal::CatchUp(Catalog& catalog) const {
  if (!InProcessOf(catalog).has_claimed && !catalog.Setting(kStorageSetting).empty())
    Claim(catalog);
  Flush(catalog);
}

void Journal::Heartbeat(Catalog& catalog) const {
  InProcess& process = InProcessOf(catalog);
  if (!process.has_claimed || process.is_replaced ||
      SteadyClock::now() - process.last_heartbeat.load() < kHeartbeatInterval)
    return;
  process.last_heartbeat = SteadyClock::now();
  auto head = [&] { return ReadPosition(catalog.database(), /*with_records=*/false).head; };
  if (head() == process.head_at_heartbeat) WriteOwnEntry(catalog);
  process.head_at_heartbeat = head();
}

std::string Journal::KnownRefusal(const Catalog& catalog) const {
  return InProcessOf(catalog).is_replaced ? Replaced().Describe() : "";
}

void Journal::TakeOver(Catalog& catalog) const {
  ReachHead(catalog, /*writes=*/false);
  RecordHome(catalog);
  InProcessOf(catalog).has_claimed = false;
  Claim(catalog);
}

void Journal::BeginAfterRestore(Catalog& catalog) const {
  int64_t head = ReadPosition(catalog.database(), /*with_records=*/false).head;
  // If no key was given, it may have been lost with the machine, so a new one is generated. It is
  // saved only after the image is written: a saved key that opened no image would make the next
  // attempt at this restore fail.
  bool needs_key = key_.value.empty() && key_.save;
  Journal keyed = *this;
  if (needs_key) keyed.key_.value = Secret(RandomHex(64));
  keyed.WrapKey(catalog);
  WriteImageAs(head, catalog, nullptr);
  if (needs_key) key_.save(keyed.key_.value);
  AddJournalTriggers(catalog.database());
}

void Journal::WriteImage(Catalog& catalog, const ImageVisitor& also) const {
  LockGuard alone = catalog.locks().Lock("image");
  WriteOwnEntry(catalog);  // So that no two images have the same number.
  WriteImageAs(ReadPosition(catalog.database(), /*with_records=*/false).head, catalog, also);
}

void Journal::WriteImageAs(int64_t number, Catalog& catalog, const ImageVisitor& also) const {
  db::Database& database = catalog.database();
  ScratchDatabase scratch(catalog.path().string() + ".image");
  database.SaveAs(scratch.path());
  Flush(catalog);  // An image must have no change that the journal might yet refuse.
  JournalImage image = PrepareImage(*std::make_unique<sqlite::Database>(scratch.path()));
  std::string name = files_.WriteImage(number, JournalKeyOf(database), image, scratch.path());
  // Checks that the state is current while it still names the previous image, because a concurrent
  // restore may not have seen the new one.
  ReachHead(catalog, /*writes=*/false);
  database.Run("UPDATE journal_state SET image = ?", {name});
  Json keyless = JsonSetting(catalog, kKeylessRestores, "[-1]");
  files_.RemoveBefore(number, /*kept_until=*/keyless.back());
  if (also) also(scratch.path());
}

bool Journal::WantsImage(Catalog& catalog) {
  Position position = ReadPosition(catalog.database(), /*with_records=*/false);
  int64_t entries = position.head - JournalFiles::NumberOf(position.image);
  // The larger the state, the less often an image is written.
  return entries >= kEntriesPerImage && entries >= catalog.database().Bytes() / kImageBytesPerEntry;
}

void Journal::Repair(Catalog& catalog) const {
  RequireAtHome(catalog);
  db::Database& database = catalog.database();
  Position position = ReadPosition(database, /*with_records=*/true);
  if (position.epoch == 0 || (IsAnchored(database, position) && files_.HasEntry(position.head)) ||
      Refusal(position).kind() != ErrorKind::kNotFound)
    return;
  int64_t head = std::max<int64_t>(position.head, 1);
  files_.CreateEntry(head, {}, {});
  database.Run("UPDATE journal_state SET head = ?, image = ''", {head});
  InProcessOf(catalog).has_claimed = false;
}

Journal::Position Journal::ReadPosition(db::Database& database, bool with_records) {
  // In one statement, so that the records are those that follow the head.
  std::vector<db::Row> rows = database.Run(
      std::format("SELECT 0, epoch, head, image FROM journal_state {}",
                  with_records ? "UNION ALL SELECT id, 0, 0, record FROM journal" : ""));
  Position position;
  for (db::Row& row : rows) {
    if (row.Integer(0) != 0) {
      position.unwritten[row.Integer(0)] = std::move(row.cells().at(3));
      continue;
    }
    position.has_begun = true;
    position.epoch = row.Integer(1);
    position.head = row.Integer(2);
    position.image = row.Text(3);
  }
  if (with_records) position.key = JournalKeyOf(database);
  return position;
}

Journal::InProcess& Journal::InProcessOf(const Catalog& catalog) const {
  static std::mutex mutex;
  static std::map<std::array<std::string, 3>, InProcess> all;
  std::scoped_lock lock(mutex);
  return all[{files_.folder(), catalog.path(), catalog.address().url.Reveal()}];
}

void Journal::Begin(Catalog& catalog) const {
  db::Database& database = catalog.database();
  if (ReadPosition(database, /*with_records=*/false).head == 0) RequireConditionalWrites();
  if (!JournalKeyOf(database).empty()) return;
  database.Transact([&] {
    if (!JournalKeyOf(database).empty()) return;
    catalog.SetSetting(kJournalKey, RandomHex(64));
    database.Run("INSERT INTO journal_state (epoch) VALUES (1)");
    RecordHome(catalog);
    if (!catalog.address().is_shared()) AddJournalTriggers(database);
  });
}

// Encrypts the journal key under `lake.key`. Returns true if the set of keys that open the journal
// has changed. If no key is given, the existing ones stay. An earlier key is dropped only after the
// given one has been in use for kKeyOverlap, in case the new key is a mistake.
bool Journal::WrapKey(Catalog& catalog) const {
  Secret journal_key = JournalKeyOf(catalog.database());
  Json wrapped;
  std::vector<std::string> others;
  std::optional<int64_t> given_since;
  auto is_due = [&] {
    wrapped = JsonSetting(catalog, kWrappedKeys, "{}");
    others.clear();
    given_since.reset();
    for (const auto& [slot, unused] : wrapped.items()) {
      if (!slot.starts_with(kLakeKeySlot)) continue;
      if (IsWrappedBy(wrapped, slot, key_.value, journal_key)) {
        given_since = JournalFiles::NumberOf(slot.substr(kLakeKeySlot.size()));
      } else {
        others.push_back(slot);
      }
    }
    if (key_.value.empty()) return key_.save && others.empty();
    return !given_since || (!others.empty() && Duration(NowMillis() - *given_since) > kKeyOverlap);
  };
  if (!is_due()) return false;
  catalog.database().Transact([&] {
    if (!is_due()) return;
    if (given_since) {
      for (const std::string& slot : others) wrapped.erase(slot);
    } else {
      Secret key = key_.value;
      if (key.empty()) key_.save(key = Secret(RandomHex(64)));
      WrapJournalKey(wrapped, std::format("{}{}", kLakeKeySlot, NowMillis()), key, journal_key);
      if (!others.empty())
        LogWarning(
            "the lake has a new key\n  Once it has been in use for 7 days, earlier ones no longer "
            "open the journal.");
    }
    catalog.SetSetting(kWrappedKeys, wrapped.dump());
    // A restore finds the wrapped keys only in an image. Clearing the name makes a new image due,
    // even if this process ends here.
    catalog.database().Run("UPDATE journal_state SET image = ''");
  });
  return true;
}

// Some stores that speak S3's protocol accept the condition and ignore it.
void Journal::RequireConditionalWrites() const {
  if (!IsRemote(files_.folder())) return;
  const Storage& storage = files_.storage();
  std::string probe = std::format("{}/.probe-{}", files_.folder(), RandomHex(16));
  storage.WriteIfAbsent(probe, "1");
  bool ignores_it = storage.WriteIfAbsent(probe, "2");
  storage.Remove(probe);
  if (ignores_it)
    throw Error(ErrorKind::kInvalidInput,
                std::format("the store of {} ignores conditional writes", files_.folder()),
                "Tarn needs them to keep two writers from destroying a lake. Upgrade the store.");
}

// Journals a random value, which no clone of this state can also write.
void Journal::WriteOwnEntry(Catalog& catalog) const {
  db::Database& database = catalog.database();
  // Flushes separately, so that a refusal keeps its own error kind and does not become
  // kUnknownOutcome.
  database.WithoutFollowUp([&] { catalog.SetSetting("writer", RandomHex(32)); });
  Flush(catalog);
}

void Journal::Flush(Catalog& catalog) const {
  if (!ReadPosition(catalog.database(), /*with_records=*/false).has_begun) return;
  InProcess& process = InProcessOf(catalog);
  if (!process.is_home_checked) RequireAtHome(catalog);
  process.is_home_checked = true;
  int64_t head = ReadPosition(catalog.database(), /*with_records=*/false).head;
  int64_t begun = process.flushes_begun;
  std::scoped_lock lock(process.flushing);
  // A flush that began while this thread waited has done its work, even if it wrote no entry.
  if (process.last_good_flush > begun) return;
  // If two entries were written while this thread waited, its records are in them. One is not
  // enough, because it may have been started before they were committed.
  if (ReadPosition(catalog.database(), /*with_records=*/false).head >= head + 2) return;
  int64_t number = ++process.flushes_begun;
  ReachHead(catalog, /*writes=*/true);
  process.last_good_flush = number;
}

// Checks that no other state has written an entry. With `writes`, also adds an entry with the
// unwritten records. Other processes of this state do the same concurrently, with no lock, since a
// frozen process could keep one forever. So an entry that is found may be this state's own, and
// just not yet recorded in it.
void Journal::ReachHead(Catalog& catalog, bool writes) const {
  db::Database& database = catalog.database();
  Position position = ReadPosition(database, writes);
  if (!position.has_begun) {
    if (!files_.List().empty() && !ReadPosition(database, /*with_records=*/false).has_begun)
      Refuse(catalog, ReadPosition(catalog.database(), /*with_records=*/true));
    return;
  }
  if (position.epoch == 0)
    throw Error(ErrorKind::kInvalidInput, "the state database is a backup, and behind the lake",
                "Move it away, and run `tarn restore` on it.");
  for (int64_t enough = position.head + 2; position.head < enough;
       position = ReadPosition(database, writes)) {
    int64_t next = position.head + 1;
    bool is_writing = !position.unwritten.empty();
    // Checks the journal before writing, so that no file is written to a disk that is not mounted,
    // and no first entry into another state's journal.
    bool looks_first = is_writing && (position.head == 0 || !IsRemote(files_.folder()));
    bool is_current = !looks_first || IsAnchored(database, position);
    bool has_written =
        is_current && is_writing && files_.CreateEntry(next, position.key, position.unwritten);
    std::optional<int64_t> last;
    if (has_written) {
      last = position.unwritten.rbegin()->first;
    } else if (auto found = is_current ? files_.ReadEntry(next, {}) : std::nullopt) {
      last = ReadPosition(database, /*with_records=*/true).FindIn(*found);
      is_current = last.has_value();
    } else if (is_current && is_writing && IsAnchored(database, position)) {
      throw Error(ErrorKind::kTransient, "the storage is busy with another write of the journal");
    }
    // The check must come after the write or read. Only then does it show that the entry's number
    // had not been used before and freed by a newer image.
    if (!is_current || ((position.head > 0 || !last) && !IsAnchored(database, position))) {
      if (ReadPosition(database, /*with_records=*/false).IsAt(position))
        Refuse(catalog, ReadPosition(catalog.database(), /*with_records=*/true));
      continue;
    }
    if (!last) return;
    database.Transact([&] {
      database.Run("UPDATE journal_state SET head = ?1 WHERE head < ?1", {next});
      database.Run("DELETE FROM journal WHERE id <= ?", {*last});
    });
    if (has_written) return;
  }
}

// Whether the journal still has every entry that has followed the state's head.
bool Journal::IsAnchored(db::Database& database, const Position& position) const {
  if (!position.image.empty()) return files_.HasImage(position.image);
  if (position.head > 0) return files_.HasEntry(position.head);
  JournalFiles::Listing listing = files_.List();
  return listing.images.empty() &&
         (listing.version_8.empty() ||
          IsCurrentInVersion8(files_, position.epoch, LastJournalId(database)));
}

Error Journal::Refusal(const Position& position) const {
  JournalFiles::Listing listing = files_.List();
  // The next entry may be this state's own, written after the journal's files were lost.
  auto next = files_.ReadEntry(position.head + 1, {});
  int64_t last_own = position.head + (next && position.FindIn(*next) ? 1 : 0);
  bool has_gone_on = listing.last_entry > last_own || !listing.version_8.empty() ||
                     (!listing.images.empty() && listing.images.back() > position.image);
  if (position.has_begun && !has_gone_on)
    return {ErrorKind::kNotFound,
            std::format("the journal at {} is gone, or lacks its newest files", files_.folder()),
            "Mount the storage or bring that folder back. Or else `tarn backup` begins it anew."};
  return Replaced();
}

void Journal::Refuse(const Catalog& catalog, const Position& position) const {
  Error error = Refusal(position);
  if (error.kind() != ErrorKind::kNotFound) InProcessOf(catalog).is_replaced = true;
  throw Error(error);
}

}  // namespace tarn::state
