#pragma once

#include <filesystem>

#include "clients/sqlite.h"

namespace tarn::catalog {

enum class Access : uint8_t {
  kRead,  // Makes no file. A state that does not exist yet reads as empty.
  kWrite,
};

// Opens the state database, first bringing its schema up to date. One that a later release has
// migrated is refused.
sqlite::Database OpenStateDatabase(const std::filesystem::path& path, Access access);

}  // namespace tarn::catalog
