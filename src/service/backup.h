// See catalog/journal.h for how an old backup comes up to date.
#pragma once

#include <string>

#include "project/project.h"
#include "service/listing.h"

namespace tarn::service {

// `file` is a path or a URL. With none, it is a new one beside the state database.
Listing Backup(const project::Project& project, const std::string& file);

// Makes the state database, which must not exist. With no `file`, from the newest of those.
Listing Restore(const project::Project& project, const std::string& file);

// Takes the state from a SQLite `file`, by default the usual one, to the project's PostgreSQL.
Listing MoveState(const project::Project& project, const std::string& file);

}  // namespace tarn::service
