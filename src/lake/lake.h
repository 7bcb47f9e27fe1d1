#pragma once

#include <filesystem>
#include <string>

#include "catalog/catalog.h"
#include "storage/storage.h"

namespace tarn::lake {

struct LakeOptions {
  std::filesystem::path storage;  // Absolute, like the others.
  std::filesystem::path state;
  std::filesystem::path cache;
};

// Where the files of tables are. Unlike a Lake, safe to share between threads.
struct Files {
  Storage storage;
  Storage cache;  // Local, and holds only what can be derived again.
};

// A state database and the storage that it points into.
class Lake {
 public:
  Lake(const LakeOptions& options, catalog::Access access);

  catalog::Catalog& catalog() { return catalog_; }
  const Files& files() const { return files_; }

  // Random, and in the state, the storage and the names of what Tarn makes in a source.
  const std::string& id() const { return id_; }

  // Throws unless the storage belongs to this state, or to none yet.
  void CheckStorage();
  // The same, and then marks the storage as this lake's. Comes before any other write to it.
  void ClaimStorage();

 private:
  std::string MarkerLocation() const;

  catalog::Catalog catalog_;
  Files files_;
  std::string id_;
};

}  // namespace tarn::lake
