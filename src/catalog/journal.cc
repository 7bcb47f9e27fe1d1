#include "catalog/journal.h"

#include <arrow/io/interfaces.h>

#include <charconv>

#include "catalog/file_lock.h"
#include "catalog/journal_rows.h"
#include "catalog/shared_state.h"
#include "core/arrow.h"
#include "core/crypto.h"
#include "core/limits.h"
#include "core/text.h"
#include "core/time.h"

namespace tarn::catalog {
namespace {

namespace fs = std::filesystem;

constexpr int64_t kImagePieceBytes = kMegabyte;
constexpr int64_t kSegmentsPerImage = 1000;
constexpr int64_t kImageBytesPerSegment = 8 * kKilobyte;
constexpr size_t kEpochDigits = 6;
constexpr size_t kPlaceBytes = kEpochDigits + 1 + 18;

std::string Place(int64_t epoch, int64_t id) { return std::format("{:06}-{:018}", epoch, id); }

int64_t LeadingNumber(std::string_view text) {
  int64_t number = 0;
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

int64_t Number(db::Database& database, const std::string& query) {
  auto rows = database.Run(query);
  return rows.empty() ? 0 : rows.front().Integer(0);
}

int64_t EpochOf(db::Database& database) {
  return Number(database, "SELECT epoch FROM journal_state");
}

Secret KeyOf(db::Database& database) {
  auto rows = database.Run("SELECT value FROM settings WHERE name = ?", {kJournalKey});
  return Secret(rows.empty() ? "" : rows.front().Text(0));
}

// So that no piece can stand in for another, and an image that is cut short shows.
std::string PieceLabel(const std::string& name, int64_t offset, bool is_last) {
  return std::format("{} {} {}", name, offset, is_last);
}

Error Damaged(const std::string& folder, const std::string& fault) {
  return {ErrorKind::kInvalidInput, std::format("the journal at {} {}", folder, fault),
          "Bring that folder back from a backup of the storage. Nothing has been changed."};
}

}  // namespace

void Journal::Follow(Catalog& catalog) const {
  catalog.database().AfterJournaling([journal = *this](db::Database& database) {
    try {
      journal.Flush(database);
    } catch (...) {
      Error error = CurrentError().Within("the change is made, but is not yet in the journal");
      throw Error(ErrorKind::kUnknownOutcome, error.what(), error.mend());
    }
  });
}

// Any number of processes may do this at once, since segments may overlap.
void Journal::Flush(db::Database& database) const {
  std::vector<db::Row> rows = database.Run("SELECT id, record FROM journal ORDER BY id");
  if (rows.empty()) return;
  std::string lines;
  for (const db::Row& row : rows) lines += std::format("{} {}\n", row.Text(0), row.Text(1));
  int64_t last = rows.back().Integer(0);
  std::string name = Place(EpochOf(database), last) + ".log";
  // A disk that is not mounted must get no file.
  if (!IsRemote(folder_)) RequireCurrent(database);
  storage_.WriteAtomically(folder_ + "/" + name, Seal(KeyOf(database), name, lines));
  // Only afterwards does this show that any restore will find the file.
  RequireCurrent(database);
  database.Transact([&] {
    database.Run("DELETE FROM journal WHERE id <= ?", {last});
    database.Run("UPDATE journal_state SET segments = segments + 1");
  });
}

void Journal::RequireCurrent(db::Database& database) const {
  if (KeyOf(database).empty()) return;
  int64_t own = EpochOf(database);
  if (own == 0)
    throw Error(ErrorKind::kInvalidInput, "the state database is a backup, and behind the lake",
                "Move it away, and run `tarn restore` on it.");
  if (own != ReadEpoch())
    throw Error(
        ErrorKind::kInvalidInput, "a restore has taken the place of this state database",
        "Use the restored one. To go on here, move this file away or drop the schema tarn, and "
        "restore again.");
}

int64_t Journal::ReadEpoch() const try {
  return LeadingNumber(storage_.Read(folder_ + "/epoch"));
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kNotFound) throw;
  throw Error(ErrorKind::kNotFound, std::format("the journal at {} is gone", folder_),
              "Mount the storage or bring that folder back. Or else `tarn backup` begins it anew.");
}

void Journal::Begin(Catalog& catalog) const {
  db::Database& database = catalog.database();
  if (KeyOf(database).empty() && !Names().empty())
    throw Error(ErrorKind::kInvalidInput,
                "the lake has a journal, so this state database is an old copy",
                "Move it away, and run `tarn restore` on a backup.");
  if (!storage_.Exists(folder_ + "/epoch"))
    storage_.WriteAtomically(folder_ + "/epoch",
                             std::to_string(std::max<int64_t>(EpochOf(database), 1)));
  database.Transact([&] {
    if (!KeyOf(database).empty()) return;
    catalog.SetSetting(kJournalKey, RandomHex(64));
    database.Run("INSERT INTO journal_state VALUES (1, 0)");
    if (!catalog.address().is_shared()) AddJournalTriggers(database);
  });
}

void Journal::WriteImage(Catalog& catalog, const std::function<void(const fs::path&)>& also) const {
  db::Database& database = catalog.database();
  Hold turn = catalog.locks().Lock("image");
  Begin(catalog);
  RequireCurrent(database);
  ScratchDatabase scratch(catalog.path().string() + ".image");
  database.SaveAs(scratch.path());
  std::string place;
  {
    sqlite::Database image(scratch.path());
    place = Place(EpochOf(image),
                  Number(image, "SELECT seq FROM sqlite_sequence WHERE name = 'journal'"));
    DropJournalTriggers(image);
    // Which events have since reached the lake could not be told, nor could an erasure find them.
    image.RunScript(
        "PRAGMA secure_delete = ON; DELETE FROM inbox; DELETE FROM journal; DELETE FROM outgoing; "
        "UPDATE runs SET log = ''; UPDATE journal_state SET epoch = 0, segments = 0");
  }
  std::string name = std::format("{}-{}.image", place, NowMicros());
  Upload(KeyOf(database), scratch.path(), name);
  RequireCurrent(database);
  std::vector<std::string> replaced;
  for (const std::string& other : Names()) {
    if (other != name && other.substr(0, kPlaceBytes) <= place)
      replaced.push_back(folder_ + "/" + other);
  }
  storage_.RemoveAll(replaced);
  database.Run("UPDATE journal_state SET segments = 0");
  if (also) also(scratch.path());
}

bool Journal::WantsImage(Catalog& catalog) {
  int64_t segments = Number(catalog.database(), "SELECT segments FROM journal_state");
  // The larger an image is, the rarer.
  return segments >= kSegmentsPerImage &&
         segments >= catalog.database().Bytes() / kImageBytesPerSegment;
}

void Journal::Upload(const Secret& key, const fs::path& image, const std::string& name) const {
  auto input = storage_.Open(image);
  auto output = storage_.Create(folder_ + "/" + name);
  int64_t size = Unwrap(input->GetSize());
  for (int64_t at = 0; at < size; at += kImagePieceBytes) {
    std::string label = PieceLabel(name, at, at + kImagePieceBytes >= size);
    auto piece = Unwrap(input->ReadAt(at, std::min(kImagePieceBytes, size - at)));
    Check(output->Write(Seal(key, label, std::string_view(*piece))), "write the journal");
  }
  Check(output->Close(), "write the journal");
}

bool Journal::Download(const Secret& key, const std::string& name, const fs::path& image) const {
  constexpr int64_t kSealedPiece = kImagePieceBytes + kSealBytes;
  auto input = storage_.Open(folder_ + "/" + name);
  auto output = storage_.Create(image);
  int64_t size = Unwrap(input->GetSize());
  for (int64_t at = 0; at < size; at += kSealedPiece) {
    std::string label =
        PieceLabel(name, at / kSealedPiece * kImagePieceBytes, at + kSealedPiece >= size);
    auto sealed = Unwrap(input->ReadAt(at, std::min(kSealedPiece, size - at)), "read the journal");
    std::optional<std::string> piece = Unseal(key, label, std::string_view(*sealed));
    if (!piece) return false;
    Check(output->Write(*piece));
  }
  Check(output->Close());
  return size > 0;
}

int64_t Journal::Replay(const Secret& key, const fs::path& path) const {
  std::vector<std::string> names = Names();
  // One that was cut short has not replaced those before it.
  auto backwards = std::views::reverse(names);
  auto image = std::ranges::find_if(backwards, [&](const std::string& name) {
    return name.ends_with(".image") && Download(key, name, path);
  });
  if (image == backwards.end()) throw Damaged(folder_, "has no image that this backup opens");

  int64_t first = LeadingNumber(image->substr(kEpochDigits + 1));
  int64_t reached = first;
  std::unique_ptr<sqlite::Database> database = OpenStateDatabase(path, Access::kWrite);
  database->Transact([&] {
    for (const std::string& name : std::ranges::subrange(image.base(), names.end())) {
      if (!name.ends_with(".log") || LeadingNumber(name) != LeadingNumber(*image)) continue;
      std::optional<std::string> lines = Unseal(key, name, storage_.Read(folder_ + "/" + name));
      if (!lines) throw Damaged(folder_, "has a damaged file " + name);
      for (const std::string& line : Split(*lines, '\n')) {
        if (LeadingNumber(line) <= reached) continue;
        if (LeadingNumber(line) != ++reached) throw Damaged(folder_, "lacks a file before " + name);
        ApplyJournalRow(*database, line.substr(line.find(' ') + 1));
      }
    }
  });
  return reached - first;
}

int64_t Journal::Restore(const Secret& key, const StateAddress& address) const {
  ScratchDatabase scratch(address.path.string() + ".restoring");
  Replay(key, scratch.path());
  // A process that still runs on the old state can acknowledge nothing after this, so what the
  // journal has then is all.
  int64_t epoch = ReadEpoch() + 1;
  storage_.WriteAtomically(folder_ + "/epoch", std::to_string(epoch));
  int64_t changes = Replay(key, scratch.path());
  {
    Catalog catalog(scratch.path(), Access::kWrite);
    catalog.database().Run("UPDATE journal_state SET epoch = ?", {epoch});
    // The ids of events that are lost must not keep them from being sent again.
    catalog.database().RunScript(R"sql(
      DELETE FROM inbox_ids WHERE seen_at > coalesce(
        (SELECT CAST(value AS INTEGER) FROM settings WHERE name = 'drained/' || pipeline), 0);
      DELETE FROM tokens WHERE principal NOT IN (SELECT id FROM principals WHERE is_token);
      DELETE FROM watches WHERE topic = 'shapes';
      DELETE FROM holds;
      DELETE FROM sync_requests;
      UPDATE leases SET fence = fence + (1 << 32);
    )sql");
    AddJournalTriggers(catalog.database());
    WriteImage(catalog);
  }
  if (address.is_shared()) {
    FillSharedState(address, *OpenStateDatabase(scratch.path(), Access::kWrite));
  } else {
    // Unlike a rename, it never takes the place of a state that has appeared meanwhile.
    fs::create_hard_link(scratch.path(), address.path);
  }
  return changes;
}

std::vector<std::string> Journal::Names() const {
  std::vector<std::string> names;
  for (const StoredFile& file : storage_.List(folder_)) {
    std::string name = file.location.substr(file.location.rfind('/') + 1);
    if (name.ends_with(".log") || name.ends_with(".image")) names.push_back(std::move(name));
  }
  std::ranges::sort(names);
  return names;
}

ScratchDatabase::ScratchDatabase(fs::path path) : path_(std::move(path)) {
  Remove();
  CreatePrivateFile(path_);
}

void ScratchDatabase::Remove() const {
  std::error_code ignored;
  for (const char* suffix : {"", "-wal", "-shm", ".locks"})
    fs::remove_all(path_.string() + suffix, ignored);
}

}  // namespace tarn::catalog
