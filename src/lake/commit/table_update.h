// A pending update of one table: the changes that its next commit will make.
#pragma once

#include <map>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "core/error.h"
#include "lake/maintenance/restore_points.h"
#include "lake/table/layout.h"
#include "lake/table/table.h"
#include "lake/write/rewrite.h"
#include "state/runs/usage.h"

namespace tarn::lake {

// Thrown when another writer's commit, a drop or an erasure has invalidated a pending update. The
// caller must make its changes again.
class CommitConflict : public Error {
 public:
  explicit CommitConflict(const state::TableEntry& table)
      : Error(ErrorKind::kTransient, table.name.ToString() + " was changed by another writer"),
        table_id_(table.id) {}

  const std::string& table_id() const { return table_id_; }

 private:
  std::string table_id_;
};

// The next version of a table: a committed one, plus changes that only this object sees. Files keep
// their index in files() until Rebase() or Write(). For one thread at a time.
class TableUpdate {
 public:
  TableUpdate(const Files& files, Table table);

  const Files& io() const { return *io_; }
  const Table& table() const { return table_; }
  const std::vector<TableFile>& files() const { return table_.files; }
  // The usage that these changes count as, if a connection commits them.
  state::Activity& activity() { return activity_; }

  void SetPin(state::LockGuard pin) { table_.pin = std::move(pin); }

  void Add(const std::vector<iceberg::DataFile>& files);
  void Delete(size_t file, uint32_t row);
  void Delete(size_t file, const RowSet& rows);
  void DeleteAll();
  void Rename(const state::TableName& name);

  // Gives the table the layout's schema and properties. The schema includes `_tarn_rescued` if any
  // file has ever had that column.
  void SetLayout(const Layout& layout);
  bool HasField(int field_id) const;
  // Use it only to change the members in iceberg::Definition.
  iceberg::TableMetadata& definition() { return table_.metadata; }

  // Leaves earlier snapshots, schemas and specs out of the next version, and any trace of their
  // files. Every committed row must be deleted before Write().
  void ForgetHistory();

  // Makes expiry keep the snapshot before this update's, as a restore point. `cause` is one of the
  // causes in lake/maintenance/restore_points.h.
  void MarkDestructive(const char* cause) { cause_ = cause; }
  // Marks the update as a TRUNCATE if it removes every committed row and has no cause yet. This is
  // for polled sources, which do not report truncates.
  void MarkIfTruncated();

  // The methods from here to SaveRemappings() are for maintenance.

  // Writes a snapshot whose manifests mention no file that has left the table.
  void DropTraces();
  // Removes the snapshots below a sequence number, with their references and metadata files.
  void ForgetBefore(int64_t sequence_number) { forget_before_ = sequence_number; }
  // Marks the update as removing rows only because of their age.
  void MarkRetention() { by_retention_ = true; }
  void MarkEdited();
  // Corrects timestamps that were written by a clock that was ahead. Write() does so too.
  void CorrectTimes();

  // Replaces the input files of `rewrites` by their outputs. Rows that have been deleted from an
  // input since it was read, or whose input has left the table, are deleted from the outputs.
  // `same_rows` is false if the outputs also omit rows that the table still has.
  void Replace(std::span<const Rewritten> rewrites, bool same_rows);
  // Adds position delete files that are already written, and removes those named in `replaced`.
  void AddDeleteFiles(std::span<const DeleteFile> written, const std::set<std::string>& replaced);
  // Removes the snapshots. Also drops from the metadata log the files that were superseded before
  // `log_millis`.
  void Expire(const std::set<int64_t>& snapshot_ids, int64_t log_millis);

  // Makes Write() save the RowRemapping of each file that it rewrites, so that other pending
  // updates can be rebased onto the result.
  void SaveRemappings() { saves_remappings_ = true; }

  bool changed() const;
  size_t committed_files() const { return committed_files_; }

  // Moves the changes onto a later version of the table. That works if the commits in between have
  // only moved rows, or deleted rows that this update does not delete. Otherwise it throws
  // CommitConflict.
  void Rebase(Table latest);
  // The same, for the version that `latest` points at.
  void Rebase(const state::TableEntry& latest);

  struct Written {
    state::TableSwap swap;
    // Added files that the new version does not use. Remove them after the commit.
    std::vector<std::string> unused;
  };
  // Durably writes the deletes, manifests and metadata, and then becomes an empty update on top of
  // the result. Nobody sees the result until the swap is committed. If the swap fails, discard this
  // object.
  Written Write();

 private:
  std::map<std::string, size_t> IndexByPath() const;
  bool ChangesRows() const;
  void CarryOver(std::span<const Rewritten> rewrites);
  void RewriteFilesWithDeletes();
  std::vector<DeleteFile> WritePositionFiles() const;
  // Adds to `replaced` the names of the delete files that the vectors replace.
  std::vector<DeleteFile> WriteVectorFile(std::set<std::string>& replaced) const;
  void WriteFileChanges(std::vector<std::string>& unused);

  const Files* io_;
  Table table_;
  iceberg::TableMetadata base_;  // Holds only the committed version's iceberg::Definition.
  size_t committed_files_;
  std::map<size_t, RowSet> newly_deleted_;  // By file. No set is empty.
  std::vector<DeleteFile> added_delete_files_;
  std::set<std::string> replaced_delete_files_;
  state::Activity activity_;
  std::string cause_;
  bool times_corrected_ = false;
  bool renamed_ = false;
  bool expired_ = false;
  bool forget_history_ = false;
  int64_t forget_before_ = 0;
  bool drops_traces_ = false;
  bool by_retention_ = false;
  bool only_moves_ = false;
  bool deletes_ahead_ = false;  // The added delete files remove rows that the table still had.
  bool saves_remappings_ = false;
};

}  // namespace tarn::lake
