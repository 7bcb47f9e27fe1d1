#pragma once

#include <exception>
#include <thread>

#include "pipelines/cdc/synced_tables.h"

namespace tarn::pipelines {

// Reads the stream on another thread during a commit, so that the source does not have to wait. The
// changes that it reads are held back from the tables, and belong to the next commit. Until Stop,
// nothing else may use the stream. Unless Finish is called, the tables must be planned again.
class BackgroundRead {
 public:
  BackgroundRead(database::ChangeStream& stream, database::Position target, SyncedTables& tables);

  // Ends the reading. Returns false if the stream has failed.
  bool Stop();
  // Ends the reading, and gives the changes to the tables. Throws the stream's failure.
  void Finish();

 private:
  SyncedTables& tables_;
  std::exception_ptr failure_;
  std::jthread thread_;
};

}  // namespace tarn::pipelines
