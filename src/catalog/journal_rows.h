// The journal's side of the state database. Triggers note each change in the table `journal`, in
// the transaction that makes it, until it has been written to the storage.
#pragma once

#include <string_view>

#include "clients/database.h"

namespace tarn::catalog {

// The setting whose presence says that there is a journal.
inline constexpr const char* kJournalKey = "journal_key";

// On PostgreSQL they are always there, and note nothing until there is a journal.
void AddSharedJournalTriggers(db::Database& database);

void AddJournalTriggers(db::Database& database);
// False if there were none.
bool DropJournalTriggers(db::Database& database);

// Makes the change that a trigger has noted.
void ApplyJournalRow(db::Database& database, std::string_view record);

}  // namespace tarn::catalog
