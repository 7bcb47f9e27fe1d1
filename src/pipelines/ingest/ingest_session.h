#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/memory_budget.h"
#include "pipelines/ingest/table/inferred_table.h"
#include "pipelines/table/lifecycle.h"

namespace tarn::pipelines {

// The tables and the checkpoint of one ingest connection, with their uncommitted changes. Tables
// are identified by their source name. Discard the session once it is outdated or has thrown.
class IngestSession {
 public:
  // `matches`, if given, comes from an earlier session whose rows were refused. Without
  // `takes_resyncs`, re-sync requests are left for a later session.
  IngestSession(lake::Lake& lake, const state::Lease& lease, const ConnectionOptions& options,
                SyncRecord& record, std::stop_token stop,
                std::shared_ptr<MatchedNames> matches = nullptr, bool takes_resyncs = true);

  lake::Lake& lake() { return lake_; }
  const ConnectionOptions& options() const { return options_; }
  const state::ControlRequests& requests() const { return requests_; }
  // Whether commits must wait, because the session has started work that must appear in one commit.
  bool DefersCommits() const { return discards_ || !copies_.empty() || HoldsRows(); }
  bool has_restarts() const { return !restarts_.empty(); }
  bool has_stopped_table() const { return !stopped_.empty(); }

  // The checkpoint, with the reader's own entries as the next commit will store them.
  const state::Checkpoint& checkpoint() const { return checkpoint_; }
  // Sets an entry for the next commit. An empty value removes the entry.
  void Note(const std::string& key, std::string value);
  // The reader must reset its entries for a restarted table before the first commit, which clears
  // the restarts.
  Restart RestartOf(const std::string& source) const;

  // Whether the table accepts rows, which it does unless it is paused or stopped.
  bool Takes(const std::string& source) const;
  bool Exists(const std::string& source) { return State(source).mapping.has_value(); }
  InferredTable& Table(const std::string& source);
  InferredTable& Rejects(const std::string& source);
  // The source names of all known tables, except the tables of rejected rows.
  std::vector<std::string> Sources() const;

  Declaration DeclarationOf(const std::string& source) const;
  void Declare(const std::string& source, const Declaration& declaration);

  // During a copy, Table() returns an empty temporary table. EndCopy makes the real table equal to
  // it or, if `whole` is false, only adds and updates its rows.
  void BeginCopy(const std::string& source);
  bool IsCopying(const std::string& source) const { return copies_.contains(source); }
  void EndCopy(const std::string& source, bool whole);
  void AbandonCopy(const std::string& source);

  // Runs `step`. If that fails because of its input, records the error as Fail does, and returns
  // it. Other errors are thrown.
  std::optional<Error> Try(const std::string& source, const std::function<void()>& step);
  // Puts the table in Status::kFailed at the next commit.
  void Fail(const std::string& source, const Error& error);
  // Makes the table accept no more rows in this session.
  void Stop(const std::string& source) { stopped_.insert(source); }
  void ForgetFailures() { failures_.clear(); }
  // Whether a failure has left a table unusable, so that the session must be discarded.
  bool HasBrokenTable() const;

  // Records in the table's note what it is waiting for. This is not a failure.
  void NoteWait(const std::string& source, const std::string& note);
  void ForgetNotes() { notes_.clear(); }

  // A table holds back its new rows while an entry of `hash` or `block` has matched nothing.
  // Nothing can be committed meanwhile.
  bool HoldsRows() const;
  // Writes the rows that no longer need to be held back. Do not call it while a file is being
  // loaded.
  void ReleaseRows();
  // Call this after the whole source is read. Returns an error for each table that still holds back
  // rows.
  std::map<std::string, Error> Refusals();
  const std::shared_ptr<MatchedNames>& matches() const { return matches_; }
  // Call this after the whole source is read. Fails each table with an entry that matches neither
  // its stored nor its new rows, and rewrites each table with an entry that matched only in new
  // rows.
  void FinishMatching();

  // Reports progress. Throws after a stop request, and throws CommitConflict after a pause, resume,
  // re-sync or erasure. Cheap enough to call often.
  void Tick(const Progress& progress);
  bool IsOutdated();

  // Whether so many tables have changes that a commit is needed. Also flushes rows to files if they
  // take too much memory.
  bool IsFull();
  std::vector<std::string> TouchedTables() const;
  void Flush();
  // `caught_up_micros` is set if all that the source had at that time has been read. `also` runs
  // inside the state database's transaction.
  void Commit(std::optional<int64_t> caught_up_micros, const std::function<void()>& also);
  // Commits and purges the tables in which columns have become private, without reading the source.
  // Returns the errors in the tables' options.
  std::vector<Error> CommitPurges();

 private:
  static std::string DeclarationKey(const std::string& source);
  void ApplyResyncs();
  void ApplyRules(const std::string& source);
  TableState& State(const std::string& source);
  InferredTable& Open(const std::string& source, bool discard);
  void RemoveCopyFiles(const TableState& state);
  TableLifecycle::Inspection CheckExpectations(const TableState& state, lake::TableUpdate& update);
  void CountAsCopy(const TableState& state, int64_t rows, state::Activity& activity) const;
  bool UpdateStatus(TableState& state) const;
  void ForgetUncreatedTables();
  std::vector<TableState*> states();

  // In ingest_session_privacy.cc.
  static std::string MatchesKey(const std::string& source);
  void LoadMatches();
  TableRules RulesFor(const std::string& source, const Declaration& declared) const;
  void PurgeIfTightened(TableState& state);
  void Purge();

  lake::Lake& lake_;
  const state::Lease& lease_;
  const ConnectionOptions& options_;
  SyncRecord& record_;
  std::stop_token stop_;
  TableLifecycle lifecycle_{lake_, options_, record_};
  state::Control control_;
  state::ControlRequests requests_;
  SteadyClock::time_point control_polled_;

  state::Checkpoint checkpoint_;
  state::Checkpoint uncommitted_;
  ConnectionState connection_;
  std::map<std::string, TableState> states_;
  NameSet names_;
  std::map<std::string, Restart> restarts_;
  bool discards_ = false;           // A re-sync that discards history is not committed yet.
  std::set<std::string> resynced_;  // The sources whose re-sync has made its first commit.

  std::shared_ptr<MatchedNames> matches_;
  HeldRecords held_{lake_.catalog().address().path};
  // The tables that have stored rows and an entry that matched nothing, as of the last
  // FinishMatching.
  std::set<std::string> unmatched_;

  std::map<std::string, InferredTable> tables_;
  // The temporary table of each copy in progress. Null if the real table has no rows yet, and so
  // takes the copy's rows directly.
  std::map<std::string, std::shared_ptr<InferredTable>> copies_;
  std::map<std::string, std::vector<std::string>> failures_;
  std::map<std::string, std::vector<std::string>> notes_;
  std::set<std::string> stopped_;
  bool has_committed_ = false;
  BufferPool::Share buffer_share_{ProcessBudget().buffers};
};

// The name in the lake for the table of `source`, unless that name is taken.
state::TableName WantedName(const ConnectionOptions& options, const std::string& source);

}  // namespace tarn::pipelines
