// A PostgreSQL client: a thin wrapper around libpq.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "clients/database.h"
#include "clients/file_descriptor.h"
#include "clients/text_row.h"
#include "clients/wait_limits.h"
#include "core/error.h"
#include "core/secret.h"
#include "core/time.h"

struct pg_conn;
struct pg_result;

namespace tarn::pg {

// libpq's connection keywords. May hold a password.
using Parameters = std::map<std::string, std::string>;

// Parses a URL or a keyword string. Errors never quote any part of it.
Parameters ParseUrl(const Secret& url);

// A failure that the server reported.
class ServerError : public Error {
 public:
  ServerError(std::string_view sql_state, const std::string& message, std::string hint);

  const std::string& sql_state() const { return sql_state_; }

 private:
  std::string sql_state_;
};

// One row of a result, by column name. NULL reads as empty text, 0 or false.
class Row {
 public:
  explicit Row(std::map<std::string, std::string> cells) : cells_(std::move(cells)) {}

  const std::string& Text(const std::string& column) const { return cells_.at(column); }
  int64_t Integer(const std::string& column) const;
  bool Flag(const std::string& column) const { return Text(column) == "t"; }

 private:
  std::map<std::string, std::string> cells_;
};

// A connection whose every wait is bounded by its WaitLimits. A wait that reaches them throws a
// transient error, and the connection is then lost. For one thread at a time, apart from
// Interrupt() and WaitForInput().
class Connection {
 public:
  explicit Connection(const Parameters& parameters, WaitLimits limits = {});

  // Throws if a pooler would share the session with other clients between transactions. Call it
  // before creating anything that outlives a transaction: SET, a session lock, a prepared statement
  // or a temporary table. Behind a pooler or a proxy, the check opens a second connection.
  // `application_name` is set only after the check, because PgBouncer passes a name given at log-in
  // on to clients that give none.
  void ClaimSession(const std::string& application_name);

  // Returns the rows of the last statement. With `parameters`, `sql` must be a single statement.
  std::vector<Row> Query(const std::string& sql, const std::vector<std::string>& parameters = {});
  Row QueryRow(const std::string& sql, const std::vector<std::string>& parameters = {});

  // Like Query, for one statement that runs often. It is prepared on first use.
  std::vector<Row> QueryPrepared(const std::string& sql,
                                 const std::vector<std::string>& parameters = {});

  // Runs one statement, which is prepared on first use. Its parameters are bigint or text.
  std::vector<db::Row> Execute(const std::string& sql, const std::vector<db::Value>& parameters);

  // Runs a query, holding only one row in memory at a time. If `consume` throws, the connection
  // cannot be used again.
  void Stream(const std::string& sql, const TextRowConsumer& consume);

  // Makes later reads from the socket larger and fewer, for a large result. Costs one round trip.
  void EnlargeInputBuffer();

  // Sends a statement that starts a stream of messages: COPY or START_REPLICATION.
  void StartCopy(const std::string& sql);

  // The next message, valid until the next call. Returns nullopt once the stream has ended or, with
  // `wait` off, when no message has arrived. copying() tells the two apart.
  std::optional<std::string_view> ReadCopy(bool wait);
  bool copying() const { return copying_; }
  // Waits for data, for a thread that calls ReadCopy without waiting. Another thread may call
  // WriteCopy meanwhile. Silence adds up over calls, so the server must be asked to send something
  // regularly.
  void WaitForInput(Duration longest);
  void WriteCopy(std::string_view message);
  void EndCopy();
  // Fails a COPY FROM, and with it the transaction. Throws nothing.
  void AbandonCopy();

  // 180002 for 18.2.
  int server_version() const;
  std::string ServerSetting(const char* name) const;
  bool encrypted() const;

  // From now on, the connection counts as lost if a result takes longer than this to begin,
  // even if the server is busy with it.
  void SetTimeout(Duration longest_wait) {
    limits_.timeout = longest_wait;
    limits_.waits_while_busy = false;
  }
  // Whether the connection is open and not in a transaction.
  bool is_idle() const;

  // Makes the call in progress, and every later one, fail. Safe from any thread.
  void Interrupt() const;

 private:
  // How long one wait has gone without a sign of life from the server.
  struct Silence {
    SteadyClock::duration length{0};
    std::optional<SteadyClock::time_point> looked_at;
    int probes = 0;  // The number of probes that did not find the session busy.
  };

  // Waits for the socket up to `longest`, and throws once `silence` has reached the limits.
  void Poll(int16_t events, Duration longest, Silence& silence) const;
  // Asks on a second connection whether the server is working for this session.
  bool IsBusy(Duration limit) const;
  void RequireOwnSession();
  void ReceiveMore(Silence& silence);
  void LetInputGather() const;
  void Flush();
  // `types` may be null, for the server to infer them.
  void SendPrepared(const std::string& sql, const std::vector<const char*>& values,
                    const unsigned* types);

  std::vector<Row> CollectResults(const TextRowConsumer& consume = nullptr);
  void ForEachResult(const std::function<void(const pg_result*)>& take);
  void AwaitResult();
  [[noreturn]] void FailConnection() const;

  std::unique_ptr<pg_conn, void (*)(pg_conn*)> handle_;
  std::unique_ptr<char, void (*)(void*)> message_;
  FileDescriptor socket_;  // A duplicate, which stays valid when libpq closes its own.
  WaitLimits limits_;
  Parameters probe_parameters_;  // They name the exact server that this is connected to.
  int process_id_ = 0;
  Silence stream_silence_;                       // The silence that WaitForInput has added up.
  std::map<std::string, std::string> prepared_;  // The prepared name of each SQL statement.
  bool copying_ = false;
  int64_t copied_bytes_ = 0;  // What ReadCopy has returned since StartCopy.
  bool only_sending_ = false;
};

}  // namespace tarn::pg
