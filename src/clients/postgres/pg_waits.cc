// How a pg::Connection waits for its server, and tells a busy one from a frozen one.
#include <libpq-fe.h>
#include <openssl/ssl.h>
#include <poll.h>

#include <thread>

#include "clients/postgres/pg_connect.h"
#include "core/limits.h"
#include "core/threads.h"

namespace tarn::pg {
namespace {

// Probes at each third of the timeout. Two probes then fit, so one unlucky probe fails nothing.
constexpr int kProbeSteps = 3;
// A longer gap between two polls means that this process was not listening, and does not count as
// the server's silence.
constexpr Duration kLongestCountedGap{1000};
// A COPY that has sent this much is likely to go on for much longer than a pause.
constexpr int64_t kLongCopyBytes = 4 * kMegabyte;
// Short enough for the socket's buffers to hold what a server sends meanwhile.
constexpr std::chrono::microseconds kGatherPause{500};
// Earlier versions, and Redshift, do not show what a session waits for.
constexpr int kFirstWithWaitEvents = 100'000;

// A session is not busy if it is waiting for its client, which has heard nothing, or for a lock
// that nobody holds. Behind a pooler, clients get made-up process ids, so the session is found by
// its application name.
constexpr const char* kBusySessionSql = R"sql(
    SELECT count(*) AS busy FROM pg_catalog.pg_stat_activity
    WHERE CASE WHEN pg_catalog.pg_backend_pid() = $2::int8 THEN pid = $1::int8
               ELSE pid <> pg_catalog.pg_backend_pid()
                    AND application_name = pg_catalog.current_setting('application_name') END
      AND coalesce(state, '') NOT LIKE 'idle%' AND wait_event_type IS DISTINCT FROM 'Client'
      AND CASE WHEN wait_event_type = 'Lock' THEN pg_catalog.pg_blocking_pids(pid) <> '{}'
               ELSE true END)sql";

// OpenSSL can hold the rest of a record that libpq had no room for, which poll() does not see.
bool HasDecryptedInput(PGconn* handle) {
  const auto* tls = static_cast<const SSL*>(PQsslStruct(handle, "OpenSSL"));
  return tls != nullptr && SSL_pending(tls) > 0;
}

}  // namespace

void Connection::WaitForInput(Duration longest) { Poll(POLLIN, longest, stream_silence_); }

// A server sends 8 kB at a time. A reader that keeps up with it would sleep and be woken for each
// piece, which costs both sides about as much as reading the rows in it.
void Connection::LetInputGather() const {
  if (copied_bytes_ < kLongCopyBytes || HasDecryptedInput(handle_.get())) return;
  pollfd watched{.fd = socket_.get(), .events = POLLIN};
  if (poll(&watched, 1, 0) == 0) std::this_thread::sleep_for(kGatherPause);
}

void Connection::ReceiveMore(Silence& silence) {
  if (!HasDecryptedInput(handle_.get())) Poll(POLLIN, kWaitSlice, silence);
  if (PQconsumeInput(handle_.get()) == 0) FailConnection();
}

void Connection::Flush() {
  Silence silence;
  for (int left = PQflush(handle_.get()); left != 0; left = PQflush(handle_.get())) {
    if (left < 0) FailConnection();
    // The server may itself be blocked in sending, and read nothing until that is received.
    Poll(POLLIN | POLLOUT, kWaitSlice, silence);
    if (PQconsumeInput(handle_.get()) == 0) FailConnection();
  }
}

void Connection::Poll(int16_t events, Duration longest, Silence& silence) const {
  auto began = silence.looked_at.value_or(SteadyClock::now());
  pollfd watched{.fd = socket_.get(), .events = events};
  if (poll(&watched, 1, static_cast<int>(longest.count())) > 0) {
    silence = {};
    return;
  }
  auto now = SteadyClock::now();
  silence.length += std::min<SteadyClock::duration>(now - began, longest + kLongestCountedGap);
  silence.looked_at = now;
  // After a stop request, a quick answer is still awaited, so that a commit in progress can end
  // cleanly.
  if (limits_.stop.stop_requested() && silence.length >= kWaitSlice) {
    Interrupt();
    ThrowIfStopped(limits_.stop);
  }
  if (silence.length >= limits_.timeout && (!limits_.waits_while_busy || silence.probes > 0)) {
    Interrupt();
    throw SilenceError(limits_.timeout);
  }
  Duration step = limits_.timeout / kProbeSteps;
  if (!limits_.waits_while_busy || silence.length < step * (silence.probes + 1)) return;
  if (IsBusy(std::max(step, std::chrono::ceil<Duration>(limits_.timeout - silence.length)))) {
    silence = {};
    return;
  }
  // The next call polls the socket once more before it gives up.
  ++silence.probes;
  silence.looked_at = SteadyClock::now();
  silence.length += *silence.looked_at - now;
}

bool Connection::IsBusy(Duration limit) const try {
  Connection probe(probe_parameters_,
                   {.timeout = limit, .waits_while_busy = false, .stop = limits_.stop});
  if (probe.server_version() < kFirstWithWaitEvents) return !probe.Query("SELECT 1").empty();
  return probe
             .QueryRow(kBusySessionSql,
                       {std::to_string(process_id_), std::to_string(probe.process_id_)})
             .Integer("busy") > 0;
} catch (const LoginRefused&) {
  return true;  // The server is alive, and nothing more can be learned.
} catch (const ServerError&) {
  return true;  // The server is alive here too.
} catch (const Error&) {
  return false;
}

}  // namespace tarn::pg
