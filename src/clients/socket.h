// The server's side of TCP, with TLS that can start in mid-connection.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "clients/file_descriptor.h"
#include "core/time.h"

struct ssl_ctx_st;  // NOLINT(readability-identifier-naming)
struct ssl_st;      // NOLINT(readability-identifier-naming)

namespace tarn {

// A certificate and its key, for TLS 1.2 or later. Safe to share between threads.
class TlsIdentity {
 public:
  // Takes the paths of PEM files. A client that names an application protocol must name `protocol`.
  TlsIdentity(const std::string& certificate, const std::string& key, std::string protocol);
  TlsIdentity(const TlsIdentity&) = delete;

  // The certificate's hash for `tls-server-end-point` channel binding (RFC 5929). Empty if its
  // signature algorithm has no single hash function.
  std::string EndPointHash() const;

 private:
  friend class Socket;

  std::string protocol_;
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

// An accepted connection. For one thread, except where a method says otherwise.
class Socket {
 public:
  using Deadline = SteadyClock::time_point;
  enum class Outcome { kDone, kClosed, kTimedOut };

  Socket(FileDescriptor fd, std::string address);

  const std::string& address() const { return address_; }
  bool secure() const { return tls_ != nullptr; }

  // Waits for at least one byte, and appends at most `most` bytes to `buffer`.
  Outcome Read(std::string& buffer, size_t most, Deadline deadline);
  // Times out if the peer takes nothing for as long as `longest_wait`.
  Outcome Write(std::string_view bytes, Duration longest_wait);
  Outcome StartTls(const TlsIdentity& identity, Deadline deadline);

  // Any thread may call these three. After Shutdown, reads and writes find the connection closed.
  // After StopReading, only reads and PeerHasLeft do.
  bool PeerHasLeft() const;
  void StopReading() const;
  void Shutdown() const;

 private:
  Outcome Await(short events, Deadline deadline) const;
  // Waits until a socket or TLS call that returned `result` can be retried.
  Outcome AwaitRetry(int result, short plain_events, Deadline deadline) const;

  FileDescriptor fd_;
  std::string address_;
  std::unique_ptr<ssl_st, void (*)(ssl_st*)> tls_;
};

class Listener {
 public:
  // Port 0 picks a free port. Throws kConflict if the address is in use.
  Listener(const std::string& host, int port);

  int port() const { return port_; }

  // Returns nullopt if no client connects within `longest_wait`.
  std::optional<Socket> Accept(Duration longest_wait);
  // For any thread. Refuses further connections, and ends the wait of Accept.
  void Shutdown() const;

 private:
  FileDescriptor fd_;
  int port_;
};

}  // namespace tarn
