#include "pipelines/ingest/ingest_session.h"

#include <format>

#include "core/log.h"
#include "core/text.h"
#include "core/threads.h"
#include "pipelines/table/reconcile.h"

namespace tarn::pipelines {
namespace {

// Each open table may keep a row group in memory.
constexpr size_t kMaxOpenTables = 64;
constexpr size_t kFailuresShown = 10;

std::string JoinFirst(std::span<const std::string> all, std::string_view separator) {
  std::string text = Join(all.first(std::min(all.size(), kFailuresShown)), separator);
  if (all.size() > kFailuresShown)
    text += std::format("{}and {} more", separator, all.size() - kFailuresShown);
  return text;
}

std::string CopyId(const TableState& state) { return state.id + "-copy"; }

}  // namespace

state::TableName WantedName(const ConnectionOptions& options, const std::string& source) {
  constexpr size_t kNameBytes = 200;
  std::string main = MainSource(source);
  std::string name = ValidText(InferredName(main, options.naming).substr(0, kNameBytes));
  return {LakeName(options.name, options.naming),
          EscapeControls(main == source ? name : name + "_rejects")};
}

IngestSession::IngestSession(lake::Lake& lake, const state::Lease& lease,
                             const ConnectionOptions& options, SyncRecord& record,
                             std::stop_token stop, std::shared_ptr<MatchedNames> matches,
                             bool takes_resyncs)
    : lake_(lake),
      lease_(lease),
      options_(options),
      record_(record),
      stop_(std::move(stop)),
      control_(lake.catalog(), options.name),
      requests_(control_.ReadRequests()),
      checkpoint_(lake.catalog().ReadCheckpoint(options.name)),
      matches_(matches ? std::move(matches) : std::make_shared<MatchedNames>(options)) {
  SavedState saved = ParseCheckpoint(checkpoint_);
  connection_ = saved.connection;
  if (connection_.selection) throw NameOfAnotherType();
  std::vector<state::TableEntry> entries = lake.catalog().TablesAndViews();
  Reconcile(saved.tables, entries, requests_.erasure_epochs);
  std::string name_space = AsciiLower(LakeName(options.name, options.naming));
  for (const state::TableEntry& entry : entries) {
    if (AsciiLower(entry.name.name_space) == name_space) names_.Reserve(entry.name.name);
  }
  for (TableState& state : saved.tables) {
    names_.Reserve(state.target.name);
    if (state.dropped_mapping) restarts_[state.source] = Restart::kAfresh;
    states_[state.source] = std::move(state);
  }
  if (takes_resyncs) ApplyResyncs();
  LoadMatches();
  for (const auto& [source, state] : states_) {
    // A table keeps its key if rows have been erased by it.
    if (RestartOf(source) == Restart::kAfresh && lake.Erased(state.id)->empty())
      Note(DeclarationKey(source), "");
    if (state.mapping) ApplyRules(source);
    if (state.dropped_mapping) PurgeIfTightened(states_.at(source));
  }
  for (const std::string& source : std::views::keys(restarts_))
    states_.at(source).is_rereading = true;
}

void IngestSession::ApplyResyncs() {
  std::vector<state::Resync> resyncs = PendingResyncs(requests_, connection_);
  if (resyncs.empty()) return;
  connection_.last_resync = resyncs.back().id;
  discards_ = std::ranges::any_of(resyncs, &state::Resync::discard_history);
  for (const std::string& source : std::views::keys(states_)) {
    Restart restart = RequestedRestart(resyncs, MainSource(source));
    if (restart > RestartOf(source)) restarts_[source] = restart;
  }
}

// Applies changed options to a table, even if it gets no new rows.
void IngestSession::ApplyRules(const std::string& source) {
  const Mapping& mapping = Required(states_.at(source).mapping);
  bool discard = RestartOf(source) == Restart::kAfresh;
  std::optional<Error> failure = Try(MainSource(source), [&] {
    TableRules rules = RulesFor(source, DeclarationOf(source));
    if (discard || Widen(mapping, {}, rules).mapping != mapping) Open(source, discard);
  });
  if (!failure) return;
  Stop(MainSource(source));
  restarts_.erase(source);
}

void IngestSession::Note(const std::string& key, std::string value) {
  auto known = checkpoint_.find(key);
  if (known == checkpoint_.end() ? value.empty() : known->second == value) return;
  uncommitted_[key] = value;
  if (value.empty()) {
    checkpoint_.erase(known);
  } else {
    checkpoint_[key] = std::move(value);
  }
}

Restart IngestSession::RestartOf(const std::string& source) const {
  auto restart = restarts_.find(source);
  return restart == restarts_.end() ? Restart::kNone : restart->second;
}

bool IngestSession::Takes(const std::string& source) const {
  return !requests_.paused.contains(source) && !stopped_.contains(source);
}

InferredTable& IngestSession::Table(const std::string& source) {
  auto copy = copies_.find(source);
  return copy != copies_.end() && copy->second ? *copy->second : Open(source, false);
}

InferredTable& IngestSession::Rejects(const std::string& source) {
  return Open(source + kRejectsSuffix, false);
}

std::vector<std::string> IngestSession::Sources() const {
  return states_ | std::views::keys | std::views::filter([](const std::string& source) {
           return source == MainSource(source);
         }) |
         std::ranges::to<std::vector>();
}

std::string IngestSession::DeclarationKey(const std::string& source) {
  return "declared/" + source;
}

Declaration IngestSession::DeclarationOf(const std::string& source) const {
  auto stored = checkpoint_.find(DeclarationKey(source));
  return stored == checkpoint_.end() ? Declaration()
                                     : Json::parse(stored->second).get<Declaration>();
}

void IngestSession::Declare(const std::string& source, const Declaration& declaration) {
  TableRules rules = RulesFor(source, declaration);
  Open(source, false).SetRules(rules);
  if (IsCopying(source) && copies_.at(source)) {
    TableRules of_copy = Table(source).rules();
    of_copy.key = rules.key;
    Table(source).SetRules(of_copy);
  }
  Note(DeclarationKey(source), Json(declaration).dump());
}

void IngestSession::BeginCopy(const std::string& source) {
  if (IsCopying(source)) return;
  ReleaseRows();
  InferredTable& table = Open(source, false);
  std::shared_ptr<InferredTable>& copy = copies_[source];
  if (!Exists(source) && table.rows_added() == 0) return;
  const TableState& state = State(source);
  RemoveCopyFiles(state);
  TableRules rules = table.rules();
  rules.mode = lake::Mode::kLive;
  rules.files = {};
  copy = std::make_shared<InferredTable>(
      lake_, lake::NewTable(CopyId(state), state.target, state.HiddenFolder()), Mapping(), rules,
      [](const std::string&) {});
  // An earlier copy that is waiting to be merged uses the same folder, so this copy holds back its
  // rows until then.
  copy->HoldWhile(
      [this, source] { return !matches_->Missing(source).empty() || Open(source, false).holds(); },
      held_);
  // The copy starts with the table's types, because a value that passes through a narrower type may
  // be formatted differently.
  copy->Widen(table.Columns());
}

void IngestSession::EndCopy(const std::string& source, bool whole) {
  if (!IsCopying(source)) return;
  ReleaseRows();
  if (std::shared_ptr<InferredTable> copy = copies_.at(source)) {
    InferredTable& table = Open(source, false);
    auto merge = [this, source, whole, copy, &table] {
      auto tick = [&] { Tick({.activity = "merging " + source}); };
      copy->Release(tick);
      table.Merge(*copy, whole, tick);
      RemoveCopyFiles(State(source));
    };
    table.InOrder(merge, copy->holds());
  }
  copies_.erase(source);
}

void IngestSession::AbandonCopy(const std::string& source) {
  auto copy = copies_.extract(source);
  if (copy && copy.mapped()) RemoveCopyFiles(State(source));
  if (copy && !copy.mapped()) tables_.erase(source);
}

void IngestSession::RemoveCopyFiles(const TableState& state) {
  lake_.RemoveFolder(state.HiddenFolder());
  lake_.files().cache.RemoveFolder(CopyId(state));
}

std::optional<Error> IngestSession::Try(const std::string& source,
                                        const std::function<void()>& step) try {
  step();
  return std::nullopt;
} catch (...) {
  Error error = CurrentError();
  if (error.retryable() || HasBrokenTable()) {
    // The error may come from files that an erasure or a drop has removed.
    if (IsOutdated()) throw lake::CommitConflict({.name = State(source).target});
    throw;
  }
  Fail(source, error);
  return error;
}

void IngestSession::Fail(const std::string& source, const Error& error) {
  State(source);
  std::vector<std::string>& failures = failures_[source];
  std::string text = ValidText(error.Describe());
  if (failures.size() >= kFailuresShown) {
    failures.emplace_back();
  } else if (!std::ranges::contains(failures, text)) {
    failures.push_back(std::move(text));
  }
}

bool IngestSession::HasBrokenTable() const {
  return std::ranges::any_of(std::views::values(tables_), &InferredTable::broken);
}

void IngestSession::NoteWait(const std::string& source, const std::string& note) {
  State(source);
  notes_[source].push_back(note);
}

void IngestSession::Tick(const Progress& progress) {
  ThrowIfStopped(stop_);
  if (record_.on_progress) record_.on_progress(progress);
  if (SteadyClock::now() - control_polled_ < kLakePollInterval) return;
  if (control_.ReadRequests() != requests_) throw lake::CommitConflict({});
  control_polled_ = SteadyClock::now();
}

bool IngestSession::IsOutdated() {
  return control_.ReadRequests() != requests_ || lifecycle_.AnyDroppedOrErased(states());
}

bool IngestSession::IsFull() {
  ReleaseRows();
  int64_t pending = 0;
  for (const InferredTable& table : std::views::values(tables_)) pending += table.pending_bytes();
  for (const auto& copy : std::views::values(copies_)) pending += copy ? copy->pending_bytes() : 0;
  buffer_share_.Set(pending);
  if (pending > std::min(kPendingChangeBytes, buffer_share_.limit()) ||
      (discards_ && tables_.size() > kMaxOpenTables))
    Flush();
  return !DefersCommits() && tables_.size() >= kMaxOpenTables &&
         TouchedTables().size() >= kMaxOpenTables;
}

void IngestSession::Flush() {
  MemoryLimit memory(kConnectionWriteBytes, &ProcessBudget().writes);
  std::vector<std::string> sources;
  std::vector<lake::FileWork> work;
  auto add = [&](const std::string& source, InferredTable& table) {
    if (!table.touched()) return;
    sources.push_back(source);
    work.emplace_back([&memory, &table] {
      MemoryReservation reserved = memory.Reserve(table.flush_bytes());
      table.Flush();
    });
  };
  for (auto& [source, table] : tables_) add(source, table);
  size_t first_copy = work.size();
  for (const auto& [source, copy] : copies_) {
    if (copy) add(source, *copy);
  }
  std::vector<std::exception_ptr> failures = lake::RunFileWork(work);
  buffer_share_.Set(0);
  for (size_t i = 0; i < failures.size(); ++i) {
    if (!failures[i]) continue;
    if (i >= first_copy) std::rethrow_exception(failures[i]);
    Try(sources[i], [&] { std::rethrow_exception(failures[i]); });
  }
}

std::vector<std::string> IngestSession::TouchedTables() const {
  std::vector<std::string> ids;
  for (const auto& [source, table] : tables_) {
    if (table.touched()) ids.push_back(states_.at(source).id);
  }
  return ids;
}

void IngestSession::Commit(std::optional<int64_t> caught_up_micros,
                           const std::function<void()>& also) {
  Invariant(!HoldsRows(), "no rows are held back at a commit");
  // Tables without changes are closed, and opened again when needed.
  std::erase_if(tables_, [](const auto& entry) { return !entry.second.touched(); });
  lake::Transaction transaction(lake_);
  std::map<std::string, int64_t> added;
  for (auto& [source, table] : tables_) {
    TableState& state = states_.at(source);
    added[source] = table.rows_added();
    state.cleanup.purge_values |= table.Stage([&](lake::TableUpdate& update) {
      TableLifecycle::Inspection found = CheckExpectations(state, update);
      if (state.is_rereading && update.changed() && resynced_.insert(source).second)
        update.MarkDestructive(lake::kCauseResync);
      if (IsPolled(options_)) update.MarkIfTruncated();
      CountAsCopy(state, table.rows_read(), update.activity());
      transaction.Enqueue(update);
      lifecycle_.CountViolations(state, found);
    });
    if (table.exists()) state.SetMapping(table.mapping());
  }
  transaction.WriteFiles();
  if (caught_up_micros) connection_.caught_up_at = *caught_up_micros;
  if (caught_up_micros && SourceOf<files::Options>(options_)) ForgetUncreatedTables();
  state::Checkpoint entries;
  Store(connection_, entries);
  for (TableState& state : std::views::values(states_)) {
    // Besides these members, a state changes only as the session starts or while its table is open.
    auto summary = [&] {
      return std::tuple(state.status, state.note, state.copied_at, state.is_rereading);
    };
    auto before = summary();
    if (caught_up_micros && state.mapping && Takes(MainSource(state.source)) &&
        (state.copied_at == 0 || state.is_rereading)) {
      state.copied_at = *caught_up_micros;
      state.is_rereading = false;
    }
    if (UpdateStatus(state) &&
        (!has_committed_ || tables_.contains(state.source) || summary() != before))
      Store(state, entries);
    if (state.mapping && state.source == MainSource(state.source))
      entries[MatchesKey(state.source)] = matches_->Store(state.source);
  }
  for (const auto& [key, value] : entries) Note(key, value);
  lake_.catalog().database().Transact([&] {
    transaction.Commit(lease_, uncommitted_);
    also();
  });
  uncommitted_.clear();
  restarts_.clear();
  discards_ = false;
  has_committed_ = true;
  ++record_.commits;

  bool copies = IsPolled(options_) && !SourceOf<connectors::Options>(options_);
  for (auto& [source, state] : states_) {
    if (!UpdateStatus(state)) continue;
    lifecycle_.Report(state, copies ? added[source] : 0, copies ? 0 : added[source]);
    if (added[source] > 0 && source != MainSource(source))
      lifecycle_.LogOnce(LogWarning,
                         "some rows cannot be read, and are in " + state.target.ToString());
  }
  lifecycle_.FollowUp(transaction);
  Purge();
}

TableLifecycle::Inspection IngestSession::CheckExpectations(const TableState& state,
                                                            lake::TableUpdate& update) try {
  if (state.source != MainSource(state.source)) return {};
  return lifecycle_.CheckExpectations(OptionsOf(options_, state.source).expectations, update);
} catch (const Error& error) {
  throw error.Within(state.target.ToString());
}

// In the usage, the rows of a first load or a re-sync count as copied, not as changed. A webhook
// has no earlier rows to copy.
void IngestSession::CountAsCopy(const TableState& state, int64_t rows,
                                state::Activity& activity) const {
  if (SourceOf<webhook::Options>(options_)) return;
  if (state.is_rereading) {
    activity = {.resync = rows};
  } else if (state.copied_at == 0) {
    activity = {.first_copy = rows};
  }
}

// Sets the table's status from its failures and notes. Returns false for a new table that has no
// rows, failure or note yet, whose state is not stored.
bool IngestSession::UpdateStatus(TableState& state) const {
  bool was_stored = state.status != Status::kCopying;
  std::vector<std::string> failures;
  if (unmatched_.contains(state.source) && !matches_->Missing(state.source).empty())
    failures.push_back(matches_->Refusal(state.source).Describe());
  if (auto found = failures_.find(state.source); found != failures_.end())
    failures.insert(failures.end(), found->second.begin(), found->second.end());
  if (failures.empty()) {
    auto notes = notes_.find(state.source);
    if (!state.mapping && !was_stored && !state.dropped_mapping && notes == notes_.end())
      return false;
    state.Enter(IsPolled(options_) ? Status::kPolled : Status::kStreaming,
                notes == notes_.end() ? "" : JoinFirst(notes->second, "; "));
  } else {
    state.Enter(Status::kFailed, JoinFirst(failures, "\n"));
  }
  return true;
}

// Removes the states of tables that were never created. A file that waited or failed may never get
// its table: the file may be deleted, or turn out to be a workbook with several sheets.
void IngestSession::ForgetUncreatedTables() {
  for (auto& [source, state] : states_) {
    if (state.LastMapping() || state.status == Status::kCopying || failures_.contains(source) ||
        notes_.contains(source) || !Takes(source))
      continue;
    state::Checkpoint entries;
    Store(state, entries);
    for (const std::string& key : std::views::keys(entries)) Note(key, "");
    state.Enter(Status::kCopying);
    record_.tables.erase(state.id);
  }
}

TableState& IngestSession::State(const std::string& source) {
  if (auto known = states_.find(source); known != states_.end()) return known->second;
  state::TableName target = WantedName(options_, source);
  target.name = names_.Claim(target.name);
  return states_[source] = NewTableState(options_, lake_.files().root, source, target);
}

InferredTable& IngestSession::Open(const std::string& source, bool discard) {
  if (auto open = tables_.find(source); open != tables_.end()) return open->second;
  const TableState& state = State(source);
  lake::Table table = lifecycle_.Open(state);
  auto warn = [this, name = state.target.ToString()](const std::string& message) {
    lifecycle_.LogOnce(LogWarning, name + ": " + message);
  };
  InferredTable& opened =
      tables_
          .try_emplace(source, lake_, std::move(table), state.LastMapping().value_or(Mapping()),
                       RulesFor(source, DeclarationOf(source)), warn, discard)
          .first->second;
  if (source == MainSource(source) && !opened.rules().policy.empty())
    opened.HoldWhile([this, source] { return !matches_->Missing(source).empty(); }, held_);
  return opened;
}

std::vector<TableState*> IngestSession::states() {
  return states_ | std::views::transform([](auto& entry) { return &entry.second; }) |
         std::ranges::to<std::vector>();
}

}  // namespace tarn::pipelines
