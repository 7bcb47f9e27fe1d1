#pragma once

#include <filesystem>
#include <functional>
#include <string>

#include "catalog/catalog.h"
#include "storage/storage.h"

namespace tarn::catalog {

// In the storage's root. No namespace's folder can have this name.
inline constexpr const char* kJournalFolder = "tarn-journal";

// A copy of the state database in the storage: an image, and then each commit's changes. It is
// encrypted, since the state has secrets, with a key that only the state and its backups have. So
// it begins with the first backup. docs/formats.md has the files.
class Journal {
 public:
  Journal(Storage storage, const std::string& root)
      : storage_(std::move(storage)), folder_(root + "/" + kJournalFolder) {}

  // From now on, a commit through `catalog` returns only once its changes are in the journal, along
  // with all before them. If that fails, it throws kUnknownOutcome.
  void Follow(Catalog& catalog) const;

  // Throws unless the state is current and all its commits so far are in the journal. It comes
  // before any removal of a table's files: a restore must not need them, and a state that one has
  // replaced does not know which are in use.
  void CatchUp(Catalog& catalog) const {
    RequireCurrent(catalog.database());
    Flush(catalog.database());
  }
  // Throws if the state is a backup, or a restore has taken its place.
  void RequireCurrent(db::Database& database) const;

  // Begins the journal if need be, and replaces what it has with an image of the present. `also`
  // gets that image as a local file, which has no webhook events and can serve as a backup.
  void WriteImage(Catalog& catalog,
                  const std::function<void(const std::filesystem::path&)>& also = nullptr) const;
  // Whether the changes since the last image are many enough to be worth another.
  static bool WantsImage(Catalog& catalog);

  // Makes the state database at `address`, as of the last commit and in a new epoch, and returns
  // how many changes that took on top of the image. It changes nothing unless the journal is whole.
  int64_t Restore(const Secret& key, const StateAddress& address) const;

 private:
  void Flush(db::Database& database) const;
  void Begin(Catalog& catalog) const;
  int64_t ReadEpoch() const;
  void Upload(const Secret& key, const std::filesystem::path& image, const std::string& name) const;
  bool Download(const Secret& key, const std::string& name,
                const std::filesystem::path& image) const;
  int64_t Replay(const Secret& key, const std::filesystem::path& path) const;
  // The names of its files, oldest first.
  std::vector<std::string> Names() const;

  Storage storage_;
  std::string folder_;
};

// A private file for a database, which is empty at first and goes with this object.
class ScratchDatabase {
 public:
  explicit ScratchDatabase(std::filesystem::path path);
  ScratchDatabase(const ScratchDatabase&) = delete;
  ~ScratchDatabase() { Remove(); }

  const std::filesystem::path& path() const { return path_; }

 private:
  void Remove() const;

  std::filesystem::path path_;
};

}  // namespace tarn::catalog
