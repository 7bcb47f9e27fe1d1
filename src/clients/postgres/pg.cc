#include "clients/postgres/pg.h"

#include <fcntl.h>
#include <libpq-fe.h>
#include <sys/socket.h>

#include <format>

#include "clients/postgres/pg_connect.h"
#include "core/text.h"

namespace tarn::pg {
namespace {

using Result = std::unique_ptr<PGresult, void (*)(PGresult*)>;

ErrorKind KindOf(std::string_view state) {
  if (state == "42501" || state.starts_with("28")) return ErrorKind::kDenied;
  if (state == "42P01" || state == "42704") return ErrorKind::kNotFound;
  for (std::string_view passing : {"08", "40", "53", "57", "55006", "55P03"}) {
    if (state.starts_with(passing)) return ErrorKind::kTransient;
  }
  return ErrorKind::kInvalidInput;
}

std::string FirstLine(std::string_view text) {
  return std::string(Trim(text.substr(0, text.find('\n'))));
}

std::string ErrorField(const PGresult* result, int field) {
  const char* text = PQresultErrorField(result, field);
  return text ? text : "";
}

std::vector<const char*> CStringsOf(const std::vector<std::string>& texts) {
  std::vector<const char*> pointers;
  pointers.reserve(texts.size());
  for (const std::string& text : texts) pointers.push_back(text.c_str());
  return pointers;
}

std::vector<Row> RowsOf(const PGresult* result) {
  std::vector<Row> rows;
  for (int row = 0; row < PQntuples(result); ++row) {
    std::map<std::string, std::string> cells;
    for (int column = 0; column < PQnfields(result); ++column) {
      cells.emplace(PQfname(result, column), PQgetvalue(result, row, column));
    }
    rows.emplace_back(std::move(cells));
  }
  return rows;
}

std::vector<std::optional<std::string>> CellsOf(const PGresult* result) {
  std::vector<std::optional<std::string>> cells(PQnfields(result));
  for (int column = 0; column < PQnfields(result); ++column) {
    if (PQgetisnull(result, 0, column) == 0) cells[column] = PQgetvalue(result, 0, column);
  }
  return cells;
}

}  // namespace

Parameters ParseUrl(const Secret& url) {
  const std::string& text = url.Reveal();
  std::unique_ptr<PQconninfoOption, void (*)(PQconninfoOption*)> options(
      PQconninfoParse(text.c_str(), nullptr), PQconninfoFree);
  Parameters parameters;
  for (const PQconninfoOption* option = options.get(); option && option->keyword; ++option) {
    if (option->val) parameters[option->keyword] = option->val;
  }
  // A stray @ or / makes libpq take part of the password for the host, the port or the database,
  // all of which its errors would then print.
  auto has_at = [&](const char* keyword) {
    return parameters.contains(keyword) && parameters[keyword].contains('@');
  };
  bool split_wrongly =
      has_at("host") || has_at("port") ||
      (has_at("dbname") && (!parameters.contains("user") || parameters["dbname"].contains('/')));
  if (!options || parameters.empty() || split_wrongly) {
    throw Error(ErrorKind::kUsage, "`url` is not a valid PostgreSQL URL", kUrlForm);
  }
  return parameters;
}

ServerError::ServerError(std::string_view sql_state, const std::string& message, std::string hint)
    : Error(KindOf(sql_state), message, std::move(hint)), sql_state_(sql_state) {}

int64_t Row::Integer(const std::string& column) const {
  return Text(column).empty() ? 0 : std::stoll(Text(column));
}

Connection::Connection(const Parameters& parameters, WaitLimits limits)
    : handle_(OpenHandle(parameters, limits)),
      message_(nullptr, PQfreemem),
      socket_(fcntl(PQsocket(handle_.get()), F_DUPFD_CLOEXEC, 0)),
      limits_(std::move(limits)),
      probe_parameters_(parameters),
      process_id_(PQbackendPID(handle_.get())) {
  if (PQsetnonblocking(handle_.get(), 1) != 0) FailConnection();
  probe_parameters_.erase("replication");
  probe_parameters_["host"] = PQhost(handle_.get());
  probe_parameters_["hostaddr"] = PQhostaddr(handle_.get());
  probe_parameters_["port"] = PQport(handle_.get());
}

std::vector<Row> Connection::Query(const std::string& sql,
                                   const std::vector<std::string>& parameters) {
  std::vector<const char*> values = CStringsOf(parameters);
  int sent = values.empty()
                 ? PQsendQuery(handle_.get(), sql.c_str())
                 : PQsendQueryParams(handle_.get(), sql.c_str(), static_cast<int>(values.size()),
                                     nullptr, values.data(), nullptr, nullptr, 0);
  if (sent == 0) FailConnection();
  return CollectResults();
}

Row Connection::QueryRow(const std::string& sql, const std::vector<std::string>& parameters) {
  std::vector<Row> rows = Query(sql, parameters);
  Invariant(rows.size() == 1, "the query gives one row");
  return std::move(rows.front());
}

std::vector<Row> Connection::QueryPrepared(const std::string& sql,
                                           const std::vector<std::string>& parameters) {
  SendPrepared(sql, CStringsOf(parameters), nullptr);
  return CollectResults();
}

void Connection::SendPrepared(const std::string& sql, const std::vector<const char*>& values,
                              const Oid* types) {
  int count = static_cast<int>(values.size());
  if (!prepared_.contains(sql)) {
    std::string name = std::format("s{}", prepared_.size());
    if (PQsendPrepare(handle_.get(), name.c_str(), sql.c_str(), count, types) == 0)
      FailConnection();
    CollectResults();
    prepared_[sql] = name;
  }
  if (PQsendQueryPrepared(handle_.get(), prepared_[sql].c_str(), count, values.data(), nullptr,
                          nullptr, 0) == 0)
    FailConnection();
}

std::vector<db::Row> Connection::Execute(const std::string& sql,
                                         const std::vector<db::Value>& parameters) {
  constexpr Oid kBigint = 20;
  constexpr Oid kText = 25;
  int count = static_cast<int>(parameters.size());
  std::vector<std::string> numbers(count);
  std::vector<const char*> values(count);
  std::vector<Oid> types(count, kText);
  for (int i = 0; i < count; ++i) {
    if (const auto* number = std::get_if<int64_t>(&parameters[i])) {
      values[i] = (numbers[i] = std::to_string(*number)).c_str();
      types[i] = kBigint;
    } else {
      values[i] = std::get<std::string>(parameters[i]).c_str();
    }
  }
  SendPrepared(sql, values, types.data());
  std::vector<db::Row> rows;
  ForEachResult([&](const PGresult* result) {
    for (int row = 0; row < PQntuples(result); ++row) {
      std::vector<std::string> cells(PQnfields(result));
      for (int i = 0; i < std::ssize(cells); ++i) cells[i] = PQgetvalue(result, row, i);
      rows.emplace_back(std::move(cells));
    }
  });
  return rows;
}

void Connection::Stream(const std::string& sql, const TextRowConsumer& consume) {
  if (PQsendQuery(handle_.get(), sql.c_str()) == 0) FailConnection();
  if (consume) PQsetSingleRowMode(handle_.get());
  CollectResults(consume);
}

// libpq reads no more than fits its buffer. That starts with 16 kB, grows only to hold a larger
// message, and never shrinks.
void Connection::EnlargeInputBuffer() { Query("SELECT pg_catalog.repeat(' ', 200000)"); }

void Connection::StartCopy(const std::string& sql) {
  copied_bytes_ = 0;
  Query(sql);
  Invariant(copying_, "the statement starts a copy");
}

std::optional<std::string_view> Connection::ReadCopy(bool wait) {
  char* data = nullptr;
  int size = PQgetCopyData(handle_.get(), &data, /*async=*/1);
  if (size == 0) {
    if (PQconsumeInput(handle_.get()) == 0) FailConnection();
    size = PQgetCopyData(handle_.get(), &data, /*async=*/1);
  }
  if (wait && size == 0) LetInputGather();
  for (Silence silence; wait && size == 0; size = PQgetCopyData(handle_.get(), &data, /*async=*/1))
    ReceiveMore(silence);
  if (size != 0) stream_silence_ = {};
  message_.reset(data);
  if (size > 0) {
    copied_bytes_ += size;
    return std::string_view(data, size);
  }
  if (size == -2) FailConnection();
  if (size == -1) {
    CollectResults();
    copying_ = false;
  }
  return std::nullopt;
}

void Connection::WriteCopy(std::string_view message) {
  if (PQputCopyData(handle_.get(), message.data(), static_cast<int>(message.size())) != 1)
    FailConnection();
  Flush();
}

void Connection::EndCopy() {
  if (PQputCopyEnd(handle_.get(), nullptr) != 1) FailConnection();
  Flush();
  if (std::exchange(only_sending_, false)) {
    copying_ = false;
    CollectResults();
  }
  while (copying_ && ReadCopy(/*wait=*/true)) {
  }
}

void Connection::AbandonCopy() try {
  copying_ = only_sending_ = false;
  if (PQputCopyEnd(handle_.get(), "abandoned") == 1) CollectResults();
} catch (const Error&) {
  return;  // The server reports the failed COPY, or the connection is lost.
}

int Connection::server_version() const { return PQserverVersion(handle_.get()); }

std::string Connection::ServerSetting(const char* name) const {
  const char* value = PQparameterStatus(handle_.get(), name);
  return value ? value : "";
}

bool Connection::encrypted() const { return PQsslInUse(handle_.get()) != 0; }

bool Connection::is_idle() const { return PQtransactionStatus(handle_.get()) == PQTRANS_IDLE; }

void Connection::Interrupt() const { shutdown(socket_.get(), SHUT_RDWR); }

std::vector<Row> Connection::CollectResults(const TextRowConsumer& consume) {
  std::vector<Row> rows;
  ForEachResult([&](const PGresult* result) {
    if (PQresultStatus(result) == PGRES_SINGLE_TUPLE) consume(CellsOf(result));
    if (PQresultStatus(result) == PGRES_TUPLES_OK) rows = RowsOf(result);
  });
  return rows;
}

void Connection::AwaitResult() {
  for (Silence silence; PQisBusy(handle_.get()) != 0;) ReceiveMore(silence);
}

void Connection::ForEachResult(const std::function<void(const PGresult*)>& take) {
  Flush();
  Result failure(nullptr, PQclear);
  for (AwaitResult(); Result result{PQgetResult(handle_.get()), PQclear}; AwaitResult()) {
    ExecStatusType status = PQresultStatus(result.get());
    if (status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH || status == PGRES_COPY_IN) {
      copying_ = true;
      only_sending_ = status == PGRES_COPY_IN;
      return;
    }
    take(result.get());
    if (status == PGRES_FATAL_ERROR && !failure) failure = std::move(result);
    if (PQstatus(handle_.get()) != CONNECTION_OK) FailConnection();
  }
  if (!failure) return;
  copying_ = false;
  std::string state = ErrorField(failure.get(), PG_DIAG_SQLSTATE);
  if (state.empty()) FailConnection();
  std::string message = ErrorField(failure.get(), PG_DIAG_MESSAGE_PRIMARY);
  if (message == "1023") state = "40001";  // Redshift's failure to serialize.
  // The detail and context fields can quote rows, so they are normally left out. For these errors,
  // the detail only says what depends on a table, or why Redshift refuses a file.
  if (state == "0A000" || state == "2BP01" || message.starts_with("Spectrum Scan Error")) {
    std::string detail = ErrorField(failure.get(), PG_DIAG_MESSAGE_DETAIL);
    if (!detail.empty()) message += std::format(" ({})", Trim(detail));
  }
  throw ServerError(state, message, ErrorField(failure.get(), PG_DIAG_MESSAGE_HINT));
}

void Connection::FailConnection() const {
  throw Error(ErrorKind::kTransient,
              "lost the connection to PostgreSQL: " + FirstLine(PQerrorMessage(handle_.get())));
}

}  // namespace tarn::pg
