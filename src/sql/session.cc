#include "sql/session.h"

#include <algorithm>
#include <format>
#include <mutex>

#include "core/text.h"
#include "sql/engine/statement_timeout.h"
#include "sql/engine/types.h"
#include "sql/execute/execution.h"
#include "sql/parser/trivial.h"
#include "sql/pg_compat/pg_catalog.h"
#include "sql/planner/table_scan.h"
#include "sql/session_engine.h"
#include "sql/settings.h"
#include "sql/statement_rows.h"

namespace tarn::sql {
namespace {

constexpr int kAttempts = 10;

std::string Exported(const std::string& planned, const std::vector<Column>& columns) {
  std::vector<std::string> items;
  bool differs = false;
  for (const Column& column : columns) {
    std::string value = std::format("#{}", items.size() + 1);
    if (std::string type = ExportedType(column.type); type != column.type) {
      value = std::format("CAST({} AS {})", value, type);
      differs = true;
    }
    items.push_back(value);
  }
  return differs ? std::format("SELECT {} FROM ({})", Join(items, ", "), planned) : planned;
}

SchemaPtr WithNames(const arrow::Schema& schema, const std::vector<Column>& columns) {
  return Unwrap(schema.WithNames(columns | std::views::transform(&Column::name) |
                                 std::ranges::to<std::vector>()));
}

}  // namespace

class Session::State {
 public:
  State(lake::Lake& lake, Options options, Client client)
      : lake_(lake),
        options_(std::move(options)),
        client_(std::move(client)),
        settings_(options_.limits, client_),
        engine_(
            lake_, options_, client_, settings_,
            [this] {
              stream_.reset();
              planner_.reset();
            },
            [this] { NoteMemoryWait(); }) {}
  ~State() {
    if (stream_) engine_.Interrupt();
    CloseRows();
  }

  Result Execute(const std::string& text, const Execution& how) {
    return Guard([&] {
      EndStatement();
      Statement statement = ParseStatement(text);
      trivial_ = IsTrivial(statement);
      if (auto* control = std::get_if<Control>(&statement)) return RunTransactionControl(*control);
      RequireNotFailed();
      bool alone = !transaction_ && !how.more_follow;
      for (int attempt = 1;; ++attempt) {
        try {
          return Try(statement, text, how, alone);
        } catch (const Error& error) {
          if (error.kind() != ErrorKind::kConflict || !alone || attempt == kAttempts) throw;
          Rollback();
        }
      }
    });
  }

  void EndGroup() {
    Guard([&] { Conclude(/*commit=*/status_ == TransactionStatus::kIdle); });
  }

  void Fail() {
    Rollback();
    if (status_ == TransactionStatus::kOpen) status_ = TransactionStatus::kFailed;
    Rest();
  }

  std::vector<Column> Describe(const std::string& text) {
    return Guard([&] {
      Statement statement = ParseStatement(text);
      trivial_ = IsTrivial(statement);
      const auto* query = std::get_if<Query>(&statement);
      const auto* change = std::get_if<Change>(&statement);
      if (!query && (!change || change->returning.empty())) return std::vector<Column>();
      RequireNotFailed();
      bool alone = !transaction_;
      std::string planned = Planning([&] {
        return query ? PlanQuery(*query, PlanFor::kColumns) : ReturningShape(*planner_, *change);
      });
      std::vector<Column> columns = ColumnsOf(statement, planned);
      Conclude(/*commit=*/alone);
      return columns;
    });
  }

  std::vector<RowSet> Locate(const lake::Table& table, std::span<const iceberg::DataFile> files,
                             const std::string& condition) {
    return Guard([&] {
      trivial_ = false;
      // Text that parses both with and without brackets cannot close them.
      Planning([&] { engine_->Parse("SELECT 1 WHERE " + condition); });
      std::string head = "SELECT _tarn_file, _tarn_row FROM (";
      std::string stub = "SELECT 1";
      std::string planned = Planning([&] {
        // DuckDB would take a number, such as an id typed by mistake, as true for every row.
        return planner_->Plan(
            std::format("{0}{1}) {2} WHERE ({3}\n) AND CASE WHEN typeof(({3}\n)) IN ('BOOLEAN', "
                        "typeof(NULL)) THEN true ELSE error('the condition must be true or false "
                        "for each row, as in id = 42') END",
                        head, stub, QuoteIdentifier(table.entry.name.name), condition));
      });
      planned.replace(head.size(), stub.size(),
                      LocatedRowsQuery(*engine_, lake_.files().storage, table.metadata, files));
      std::vector<RowSet> found(files.size());
      stream_ = engine_->Query(planned);
      while (BatchPtr rows = Unwrap(stream_->Next(), "run the query")) {
        const auto& indexes = As<arrow::Int64Array>(*rows->columns()[0]);
        const auto& positions = As<arrow::Int64Array>(*rows->columns()[1]);
        for (int64_t i = 0; i < rows->num_rows(); ++i)
          found.at(indexes.Value(i)).add(static_cast<uint32_t>(positions.Value(i)));
      }
      Conclude(/*commit=*/true);
      return found;
    });
  }

  void Cancel() {
    std::scoped_lock lock(timeout_mutex_);
    if (timeout_) timeout_->Cancel();
  }

  TransactionStatus status() const { return status_; }
  const Settings& settings() const { return settings_; }

 private:
  void StartClock() {
    auto [length, setting] = settings_.timeout();
    std::scoped_lock lock(timeout_mutex_);
    timeout_.emplace(length, setting, [this] { engine_.Interrupt(); });
  }

  void NoteMemoryWait() {
    if (timeout_) timeout_->NoteMemoryWait(kMemoryWaitStep);
    if (transaction_) transaction_->StopHoldingUpSyncs();
  }

  void Rest() {
    if (!stream_) engine_.Rest();
  }

  // Runs `work`, and fails the transaction if it throws.
  template <typename Work>
  std::invoke_result_t<Work> Guard(const Work& work) {
    auto rest = [](State* state) { state->Rest(); };
    std::unique_ptr<State, decltype(rest)> at_end(this);
    try {
      return work();
    } catch (...) {
      SqlError failure = CurrentFailure();
      if (std::string_view(failure.what()).contains(kLostErrorText) && planner_ && !Stopped()) {
        stream_.reset();
        failure = planner_->FindLostError();
      }
      if (Stopped() && failure.kind() != ErrorKind::kUnknownOutcome) failure = timeout_->Reason();
      Fail();
      throw engine_.ReportLoss(failure);
    }
  }

  bool Stopped() const { return timeout_ && timeout_->token().stop_requested(); }

  void RequireNotFailed() const {
    if (status_ == TransactionStatus::kFailed)
      throw SqlError(ErrorKind::kInvalidInput, "25P02", "the transaction has failed",
                     "End it with ROLLBACK.");
  }

  Result Try(const Statement& statement, const std::string& text, const Execution& how,
             bool alone) {
    Outcome outcome = Planning(
        [&] {
          if (std::holds_alternative<Change>(statement)) engine_->CheckSyntax(text);
          return std::visit([&](const auto& kind) { return Run(kind); }, statement);
        },
        alone);
    Result result{.command = outcome.command, .count = outcome.count, .notices = planner_->notices};
    bool commit = status_ == TransactionStatus::kIdle && !how.more_follow;
    if (outcome.query.empty()) {
      Conclude(commit);
      return result;
    }
    result.columns = ColumnsOf(statement, outcome.query);
    const auto* query = std::get_if<Query>(&statement);
    bool explains = query && !query->explain.empty();
    if (explains) std::ranges::copy(planner_->explanations, std::back_inserter(result.notices));
    stream_ = explains ? engine_->Fetch(query->explain + " " + outcome.query)
                       : engine_->Query(Exported(outcome.query, result.columns));
    auto next = [this, commit] {
      return Guard([&] {
        BatchPtr batch = Unwrap(stream_->Next(), "run the query");
        if (!batch) Conclude(commit);
        return batch;
      });
    };
    auto rows = std::make_shared<Rows>(WithNames(*stream_->schema(), result.columns), next, [this] {
      CloseRows();
      Rest();
    });
    rows_ = rows;
    result.rows = rows;
    return result;
  }

  // Begins a statement and runs `work`, again with a fresh view of the catalog if it throws Stale.
  template <typename Work>
  std::invoke_result_t<Work> Planning(const Work& work, bool alone = false) {
    EndStatement();
    StartClock();
    engine_.Start(timeout_->token(), trivial_);
    Begin();
    if (alone) transaction_->mode().one_statement = true;
    engine_->ResetOptimizers();
    for (;;) {
      transaction_->Look(timeout_->token());
      planner_.emplace(*engine_,
                       Scope{.transaction = *transaction_,
                             .temporaries = engine_.temporaries(),
                             .options = options_,
                             .search_path = settings_.search_path(),
                             .variables = &engine_.variables()},
                       engine_.mirror(), client_);
      try {
        return work();
      } catch (const Stale&) {
        planner_->Clear();
      }
    }
  }

  std::string PlanQuery(const Query& query, PlanFor purpose) {
    if (auto shown = settings_.Show(query.shown)) return *shown;
    return planner_->Plan(settings_.Substitute(FromPostgres(query.text)), purpose);
  }

  Outcome Run(const Query& query) {
    const char* command = !query.explain.empty() ? "EXPLAIN"
                          : !query.shown.empty() ? "SHOW"
                                                 : "SELECT";
    return {.command = command, .query = PlanQuery(query, PlanFor::kRowsAsIs)};
  }
  Outcome Run(const Set& set) {
    settings_.Apply(set, *planner_, engine_.mirror());
    return {.command = set.values.empty() ? "RESET" : "SET"};
  }
  Outcome Run(const Control&) {
    throw Error(ErrorKind::kInternal, "a transaction control statement reached the planner");
  }
  Outcome Run(const auto& statement) { return sql::Execute(*planner_, statement); }

  std::vector<Column> ColumnsOf(const Statement& statement, const std::string& planned) {
    const auto* query = std::get_if<Query>(&statement);
    if (query && !query->explain.empty())
      return {{"explain_key", "VARCHAR"}, {"explain_value", "VARCHAR"}};
    return query && !planner_->columns.empty() ? planner_->columns : engine_->Describe(planned);
  }

  Result RunTransactionControl(const Control& control) {
    Result result{.command = control.command};
    if (control.command == "COMMIT" || control.command == "ROLLBACK") {
      if (std::exchange(status_, TransactionStatus::kIdle) == TransactionStatus::kFailed)
        result.command = "ROLLBACK";
      if (result.command == "ROLLBACK") Rollback();
      // Start a statement, so that the wait for the commit lock can be cancelled.
      if (transaction_) Planning([] {});
      Conclude(/*commit=*/true);
      return result;
    }
    RequireNotFailed();
    if (control.for_session) {
      settings_.repeatable = control.repeatable.value_or(settings_.repeatable);
      settings_.read_only = control.read_only.value_or(settings_.read_only);
      return result;
    }
    if (control.command == "BEGIN") status_ = TransactionStatus::kOpen;
    if (status_ != TransactionStatus::kOpen) return result;
    // BEGIN uses no engine, so it cannot fail with one. A driver would not roll back after that.
    Begin();
    Transaction::Mode& mode = transaction_->mode();
    if (control.repeatable) transaction_->Look({});
    mode = {.repeatable = control.repeatable.value_or(mode.repeatable),
            .read_only = control.read_only.value_or(mode.read_only)};
    return result;
  }

  void Begin() {
    if (transaction_) return;
    transaction_.emplace(lake_, options_, client_);
    transaction_->mode() = {.repeatable = settings_.repeatable, .read_only = settings_.read_only};
  }

  void Conclude(bool commit) {
    commit &= transaction_.has_value();
    stream_.reset();
    if (commit) transaction_->Commit();
    EndStatement();
    if (!commit) return;
    engine_.Commit();
    transaction_.reset();
  }

  void Rollback() {
    // Rows that the worker is still computing are of no use now.
    if (stream_) engine_.Interrupt();
    CloseRows(/*rolls_back=*/true);
    planner_.reset();
    EndStatement();
    transaction_.reset();
    engine_.Rollback();
  }

  void CloseRows(bool rolls_back = false) {
    if (std::shared_ptr<Rows> rows = std::exchange(rows_, {}).lock()) rows->next = nullptr;
    stream_.reset();
    engine_.CloseResult(rolls_back);
    std::scoped_lock lock(timeout_mutex_);
    timeout_.reset();
  }

  void EndStatement() {
    CloseRows();
    if (planner_) engine_.CleanUp([&] { planner_->Clear(); });
    planner_.reset();
    engine_.CleanUp([&] { engine_->ForgetScans(); });
    if (transaction_) transaction_->EndStatement();
  }

  lake::Lake& lake_;
  Options options_;
  Client client_;
  Settings settings_;
  SessionEngine engine_;

  // These last for a transaction. One that was not begun with BEGIN has the status kIdle.
  TransactionStatus status_ = TransactionStatus::kIdle;
  std::optional<Transaction> transaction_;

  // These last for a statement.
  bool trivial_ = false;
  std::optional<Planner> planner_;
  std::shared_ptr<arrow::RecordBatchReader> stream_;
  std::weak_ptr<Rows> rows_;
  std::mutex timeout_mutex_;
  std::optional<StatementTimeout> timeout_;
};

Session::Session(lake::Lake& lake, Options options, Client client)
    : state_(std::make_unique<State>(lake, std::move(options), std::move(client))) {}
Session::~Session() = default;

Result Session::Execute(const std::string& statement, const Execution& how) {
  return state_->Execute(statement, how);
}
void Session::EndGroup() { state_->EndGroup(); }
void Session::Fail() { state_->Fail(); }
std::vector<Column> Session::Describe(const std::string& statement) {
  return state_->Describe(statement);
}
void Session::Cancel() { state_->Cancel(); }
TransactionStatus Session::status() const { return state_->status(); }
std::map<std::string, std::string> Session::settings() const { return state_->settings().values(); }

std::vector<RowSet> Session::Locate(const lake::Table& table,
                                    std::span<const iceberg::DataFile> files,
                                    const std::string& condition) {
  return state_->Locate(table, files, condition);
}

bool MayWrite(std::string_view script) {
  return std::ranges::any_of(Tokenize(script),
                             [](const Token& token) { return token.Is("create"); });
}

}  // namespace tarn::sql
