#include "service/backup.h"

#include <arrow/io/interfaces.h>

#include "access/audit.h"
#include "catalog/file_lock.h"
#include "catalog/journal_rows.h"
#include "catalog/shared_state.h"
#include "core/limits.h"
#include "storage/address.h"
#include "storage/outside_files.h"

namespace tarn::service {
namespace {

namespace fs = std::filesystem;

fs::path BackupFolder(const project::Project& project) {
  return project.lake.state.path.parent_path() / "backups";
}

std::string BackupLocation(const std::string& file) {
  return IsRemote(file) ? file : fs::weakly_canonical(fs::absolute(LocalPath(file))).string();
}

// Past the cache, which would keep the secrets. Returns its size.
int64_t CopyBackup(const project::Project& project, const std::string& from,
                   const std::string& to) {
  OutsideFiles files(from, project.lake.clouds);
  std::optional<StoredFile> file = files.Find(from);
  if (!file) throw Error(ErrorKind::kNotFound, "there is no file " + from);
  auto input = files.Open(*file);
  if (!IsRemote(to)) catalog::CreatePrivateFile(to);
  auto output = lake::OpenFiles(project.lake).storage.Create(to);
  for (int64_t at = 0; at < file->bytes; at += kBatchBytes) {
    auto piece = Unwrap(input->ReadAt(at, std::min(kBatchBytes, file->bytes - at)), "read " + from);
    Check(output->Write(piece), "write " + to);
  }
  Check(output->Close(), "write " + to);
  return file->bytes;
}

std::string NewestBackup(const project::Project& project) {
  std::vector<StoredFile> files = Storage().List(BackupFolder(project));
  if (files.empty())
    throw Error(ErrorKind::kUsage, "there is no backup in " + BackupFolder(project).string(),
                "Name the file.");
  return std::ranges::max(files, {}, &StoredFile::location).location;
}

// Checks that the backup is of the project's storage.
Secret ReadJournalKey(const project::Project& project, const std::string& location) {
  catalog::ScratchDatabase copy(project.lake.state.path.string() + ".backup");
  CopyBackup(project, location, copy.path());
  lake::LakeOptions options = project.lake;
  options.state = {.path = copy.path()};
  std::optional<lake::Lake> lake;
  Secret key;
  try {
    key = Secret(
        lake.emplace(options, catalog::Access::kWrite).catalog().Setting(catalog::kJournalKey));
  } catch (const Error& error) {
    throw Error(error.kind(), error.Within("cannot read " + location).what());
  }
  if (key.empty())
    throw Error(ErrorKind::kInvalidInput, location + " was not made by `tarn backup`");
  lake->CheckIdentity();
  return key;
}

}  // namespace

Listing Backup(const project::Project& project, const std::string& file) {
  if (!StateExists(project.lake.state))
    throw Error(ErrorKind::kNotFound, "there is no state database to back up",
                "Run `tarn sync` first.");
  std::string time = FormatExactly(NowMicros());
  std::erase(time, ':');
  std::string location = BackupLocation(
      file.empty() ? (BackupFolder(project) / ("state-" + time + ".db")).string() : file);
  if (IsInside(Canonical(location), Canonical(project.lake.storage)))
    throw Error(ErrorKind::kUsage, "a backup has secrets, and cannot lie in the lake's storage");
  if (fs::is_directory(location) || location.starts_with(project.lake.state.path.string()))
    throw Error(ErrorKind::kUsage, location + " is a folder, or the state database's own",
                "Name a file elsewhere.");

  lake::Lake lake(project.lake, catalog::Access::kWrite);
  // A journal that is gone is begun anew.
  lake.catalog().Setting(catalog::kJournalKey).empty() ? lake.ClaimStorage() : lake.CheckIdentity();
  int64_t bytes = 0;
  lake.journal().WriteImage(lake.catalog(), [&](const fs::path& image) {
    // An earlier backup of that name stays until this one is whole.
    std::string draft = IsRemote(location) ? location : location + ".partial";
    bytes = CopyBackup(project, image, draft);
    if (draft != location) fs::rename(draft, location);
  });
  access::Record(lake.catalog(), {.action = "back up", .target = location});
  return {.columns = {"file", "bytes"}, .rows = {{location, bytes}}, .single = true};
}

Listing Restore(const project::Project& project, const std::string& file) {
  std::string location = file.empty() ? NewestBackup(project) : BackupLocation(file);
  const fs::path& state = project.lake.state.path;
  catalog::FileLock turn = catalog::FileLock::Acquire(state.string() + ".locks/restore");
  if (project.lake.state.is_shared())
    RequireVacant(project.lake.state);
  else if (fs::exists(state) || fs::exists(state.string() + "-wal"))
    throw Error(ErrorKind::kInvalidInput, "there is a state database at " + state.string(),
                "Stop Tarn, and move it away with its -wal and -shm files.");
  Secret key = ReadJournalKey(project, location);
  lake::Files files = lake::OpenFiles(project.lake);
  int64_t changes = catalog::Journal(files.storage, files.root).Restore(key, project.lake.state);

  lake::Lake lake(project.lake, catalog::Access::kWrite);
  access::Record(lake.catalog(), {.action = "restore", .target = location});
  return {.columns = {"file", "tables", "changes_replayed"},
          .rows = {{location, lake.catalog().Tables().size(), changes}},
          .single = true};
}

Listing MoveState(const project::Project& project, const std::string& file) {
  const catalog::StateAddress& state = project.lake.state;
  if (!state.is_shared())
    throw Error(ErrorKind::kUsage, "`lake.state` is not a PostgreSQL URL",
                "Stop Tarn, and set it to the database that the state is to move to.");
  fs::path from = file.empty() ? state.path : fs::weakly_canonical(fs::absolute(file));
  catalog::MoveState(from, state, [&] {
    lake::LakeOptions options = project.lake;
    options.state = {.path = from};
    lake::Lake(options, catalog::Access::kWrite).CheckStorage();
  });

  lake::Lake lake(project.lake, catalog::Access::kWrite);
  access::Record(lake.catalog(), {.action = "move the state", .target = state.Title()});
  return {.columns = {"from", "to", "tables"},
          .rows = {{from.string(), state.Title(), lake.catalog().Tables().size()}},
          .single = true};
}

}  // namespace tarn::service
