#pragma once

#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>

#include "lake/commit/file_work.h"
#include "lake/commit/transaction.h"
#include "lake/write/table_writer.h"
#include "pipelines/ingest/held_records.h"
#include "pipelines/ingest/table/retyping.h"
#include "pipelines/ingest/table/row_appender.h"

namespace tarn::pipelines {

// Writes records to one lake table, and widens its schema to hold them. A table that does not exist
// yet is created by the first commit after an Add.
class InferredTable {
 public:
  using Warn = std::function<void(const std::string&)>;

  // With `discard`, the table's existing rows are deleted first.
  InferredTable(lake::Lake& lake, lake::Table table, Mapping mapping, TableRules rules, Warn warn,
                bool discard = false);

  const TableRules& rules() const { return rules_; }
  const Mapping& mapping() const { return now_.mapping; }
  bool exists() const { return writer_.has_value(); }
  bool touched() const { return touched_; }
  int64_t rows_added() const { return now_.rows_added; }
  // The rows added, plus those that Merge found to be in the table already.
  int64_t rows_read() const { return now_.rows_read; }
  int64_t pending_bytes() const { return writer_ ? writer_->pending_bytes() : 0; }
  // Roughly the memory that Flush takes.
  int64_t flush_bytes() {
    return writer_ ? lake::MemoryToApply(writer_->update().table(), pending_bytes()) : 0;
  }
  // Whether an exception interrupted a change, so that this object must not be used again. After
  // any other exception it is as it was before the call.
  bool broken() const { return broken_; }

  // The source's names for the columns, leaving out those that Tarn adds, like `_file`.
  std::vector<std::string> DataColumns() const;

  void Widen(std::span<const RawColumn> columns, const IncomingFile& file = {});
  // The table's columns, with their evidence and no values.
  std::vector<RawColumn> Columns() const;
  void SetRules(TableRules rules);
  // `records` must already have their evidence and the columns that Tarn adds.
  void Add(Records records, Edits edits = {});
  // Deletes every row, as the table's mode deletes: outright, softly or by ending its version.
  void Truncate();
  // Adds the rows of `copy` that this table lacks. If `copy` is the `whole` source, also deletes
  // the rows that `copy` lacks, as the table's mode deletes.
  void Merge(InferredTable& copy, bool whole, const std::function<void()>& tick);
  // Deletes the rows that came from a file, or from the members of an archive.
  void RemoveFile(const std::string& name);
  // Gives the values of `fields` in all the rows that it has written, committed or not.
  void Scan(const std::vector<iceberg::Field>& fields,
            const std::function<void(const arrow::RecordBatch&)>& consume);
  void SetProperty(const std::string& name, const std::string& value);
  // Writes all buffered rows and removals to files. It neither commits nor uses the catalog.
  void Flush();

  // While `must_hold` is true, added rows go to `store` and not to the table's files. Once a row is
  // held, every later change to the rows also waits for Release, to keep their order.
  void HoldWhile(std::function<bool()> must_hold, HeldRecords& store);
  bool holds() const { return !held_.empty(); }
  // Runs `change` now, or queues it for Release if rows are held or `waits` is true.
  void InOrder(std::function<void()> change, bool waits = false);
  // Applies the queued changes, unless `must_hold` is still true. Must not be called between Mark
  // and Rollback.
  void Release(const std::function<void()>& tick);

  // Rollback undoes every change since Mark.
  void Mark();
  void Rollback();

  // Flushes, and passes the pending update to `commit`. Returns true if the table's old files have
  // private values, which must be purged after the commit.
  bool Stage(const std::function<void(lake::TableUpdate&)>& commit);

 private:
  struct Version {
    Mapping mapping;
    int64_t rows_added = 0;
    int64_t rows_read = 0;
    bool purge = false;
  };

  void Change(const std::function<void()>& step);
  void NoteOutsideValues();
  void Adopt(Widening widening, const IncomingFile& file = {});
  void Reshape(lake::Reshaping reshaping);
  void Write(const Records& records, const Edits& edits);
  BatchPtr ToRows(std::span<const RawColumn> columns, int64_t begin, int64_t count) const;
  std::vector<UnchangedCell> LeftOut(const Edits& edits, int64_t begin, int64_t count) const;
  void Apply(ChangeBatch changes, bool hard);
  void Date(ChangeBatch& changes);
  void Append(const Records& records);
  void AwaitAppend();
  void ApplyRemovals(lake::TableUpdate& update);

  lake::Lake& lake_;
  std::string id_;
  state::TableName name_;
  lake::Table blank_;  // The empty table to start from, if the table does not exist yet.
  TableRules rules_;
  Warn warn_;
  Version now_;
  std::optional<lake::TableWriter> writer_;
  lake::KeyFilter erased_;
  // The source files whose rows are to be deleted. Each maps to the number of data files that the
  // table had at the time, since only those may have its rows.
  std::map<std::string, size_t, std::less<>> removals_;
  uint64_t dated_ = 0;  // How many changes Date has given a position.
  bool touched_ = false;
  bool broken_ = false;

  std::function<bool()> must_hold_;
  HeldRecords* store_ = nullptr;
  std::vector<std::function<void()>> held_;

  Version marked_;
  size_t marked_held_ = 0;
  std::optional<lake::TableUpdate> marked_update_;

  // A mapping that Widen has left as it was, under the present rules and without a warning.
  std::optional<Mapping> settled_;

  std::optional<RowAppender> appender_;  // Rows that replace no others bypass the TableWriter.
};

// Adds the rejects of `records` to the table `rejects`. `own` returns the values of the columns
// that Tarn adds to those rows.
void AddRejects(const Records& records, InferredTable& rejects,
                const std::function<arrow::ArrayVector(const Records& rows)>& own);

}  // namespace tarn::pipelines
