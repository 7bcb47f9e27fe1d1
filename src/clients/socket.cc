#include "clients/socket.h"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <format>
#include <thread>

#include "core/error.h"

namespace tarn {
namespace {

constexpr int kBacklog = 1024;
constexpr size_t kLargestCall = 1 << 20;
// A peer that vanishes without closing the connection is noticed after about two minutes.
constexpr int kKeepAliveIdleSeconds = 60;
constexpr int kKeepAliveIntervalSeconds = 10;
constexpr int kKeepAliveProbes = 6;

void SetOption(const FileDescriptor& fd, int level, int name, int value) {
  setsockopt(fd.get(), level, name, &value, sizeof value);
}

// The host and the port, as digits.
std::pair<std::string, std::string> Describe(const sockaddr_storage& address, socklen_t length) {
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(reinterpret_cast<const sockaddr*>(&address), length, host.data(), host.size(),
              port.data(), port.size(), NI_NUMERICHOST | NI_NUMERICSERV);
  return {host.data(), port.data()};
}

int ChooseProtocol(SSL*, const unsigned char** chosen, unsigned char* length,
                   const unsigned char* offers, unsigned int size, void* wanted) {
  for (unsigned int at = 0; at < size && at + offers[at] < size; at += offers[at] + 1) {
    std::string_view offer(reinterpret_cast<const char*>(offers + at + 1), offers[at]);
    if (offer != *static_cast<const std::string*>(wanted)) continue;
    *chosen = offers + at + 1;
    *length = offers[at];
    return SSL_TLSEXT_ERR_OK;
  }
  return SSL_TLSEXT_ERR_ALERT_FATAL;
}

}  // namespace

TlsIdentity::TlsIdentity(const std::string& certificate, const std::string& key,
                         std::string protocol)
    : protocol_(std::move(protocol)), context_(SSL_CTX_new(TLS_server_method()), SSL_CTX_free) {
  // OpenSSL's writes to a closed socket would raise SIGPIPE.
  std::signal(SIGPIPE, SIG_IGN);
  SSL_CTX* context = context_.get();
  Invariant(context != nullptr, "OpenSSL makes a context");
  SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_num_tickets(context, 0);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE);
  SSL_CTX_set_alpn_select_cb(context, ChooseProtocol, &protocol_);
  SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return 0; });
  if (SSL_CTX_use_certificate_chain_file(context, certificate.c_str()) != 1 ||
      SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    throw Error(
        ErrorKind::kUsage,
        std::format("cannot use the certificate {} with the key {}", certificate, key),
        "Both must be readable PEM files that belong together, and the key must have no password.");
  }
}

std::string TlsIdentity::EndPointHash() const {
  X509* certificate = SSL_CTX_get0_certificate(context_.get());
  int function = NID_undef;
  X509_get_signature_info(certificate, &function, nullptr, nullptr, nullptr);
  const EVP_MD* digest =
      function == NID_md5 || function == NID_sha1 ? EVP_sha256() : EVP_get_digestbynid(function);
  std::array<unsigned char, EVP_MAX_MD_SIZE> hash{};
  unsigned int size = 0;
  if (!digest || X509_digest(certificate, digest, hash.data(), &size) != 1) return "";
  return {hash.begin(), hash.begin() + size};
}

Socket::Socket(FileDescriptor fd, std::string address)
    : fd_(std::move(fd)), address_(std::move(address)), tls_(nullptr, SSL_free) {
  SetOption(fd_, IPPROTO_TCP, TCP_NODELAY, 1);
  SetOption(fd_, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(fd_, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveIdleSeconds);
  SetOption(fd_, IPPROTO_TCP, TCP_KEEPINTVL, kKeepAliveIntervalSeconds);
  SetOption(fd_, IPPROTO_TCP, TCP_KEEPCNT, kKeepAliveProbes);
}

Socket::Outcome Socket::Read(std::string& buffer, size_t most, Deadline deadline) {
  size_t had = buffer.size();
  most = std::min(most, kLargestCall);
  for (;;) {
    int got = 0;
    buffer.resize_and_overwrite(had + most, [&](char* bytes, size_t) {
      ERR_clear_error();
      got = tls_ ? SSL_read(tls_.get(), bytes + had, static_cast<int>(most))
                 : static_cast<int>(recv(fd_.get(), bytes + had, most, 0));
      return had + std::max(got, 0);
    });
    if (got > 0) return Outcome::kDone;
    if (Outcome outcome = AwaitRetry(got, POLLIN, deadline); outcome != Outcome::kDone)
      return outcome;
  }
}

Socket::Outcome Socket::Write(std::string_view bytes, Duration longest_wait) {
  while (!bytes.empty()) {
    size_t size = std::min(bytes.size(), kLargestCall);
    ERR_clear_error();
    int sent = tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(size))
                    : static_cast<int>(send(fd_.get(), bytes.data(), size, MSG_NOSIGNAL));
    if (sent > 0) {
      bytes.remove_prefix(sent);
    } else if (Outcome outcome = AwaitRetry(sent, POLLOUT, SteadyClock::now() + longest_wait);
               outcome != Outcome::kDone) {
      return outcome;
    }
  }
  return Outcome::kDone;
}

Socket::Outcome Socket::StartTls(const TlsIdentity& identity, Deadline deadline) {
  tls_.reset(SSL_new(identity.context_.get()));
  Invariant(tls_ && SSL_set_fd(tls_.get(), fd_.get()) == 1, "OpenSSL takes a socket");
  for (;;) {
    ERR_clear_error();
    int result = SSL_accept(tls_.get());
    if (result == 1) return Outcome::kDone;
    if (Outcome outcome = AwaitRetry(result, POLLIN, deadline); outcome != Outcome::kDone)
      return outcome;
  }
}

bool Socket::PeerHasLeft() const {
  pollfd watched{.fd = fd_.get(), .events = POLLRDHUP, .revents = 0};
  return poll(&watched, 1, 0) > 0;
}

void Socket::StopReading() const { shutdown(fd_.get(), SHUT_RD); }

void Socket::Shutdown() const { shutdown(fd_.get(), SHUT_RDWR); }

Socket::Outcome Socket::Await(short events, Deadline deadline) const {
  for (auto now = SteadyClock::now(); now < deadline; now = SteadyClock::now()) {
    auto wait = std::chrono::ceil<Duration>(
        std::min<SteadyClock::duration>(deadline - now, std::chrono::hours(1)));
    pollfd watched{.fd = fd_.get(), .events = events, .revents = 0};
    int ready = poll(&watched, 1, static_cast<int>(wait.count()));
    if (ready > 0) return Outcome::kDone;
    if (ready < 0 && errno != EINTR) return Outcome::kClosed;
  }
  return Outcome::kTimedOut;
}

Socket::Outcome Socket::AwaitRetry(int result, short plain_events, Deadline deadline) const {
  if (!tls_) {
    bool passing = result < 0 && (errno == EAGAIN || errno == EINTR);
    return passing ? Await(plain_events, deadline) : Outcome::kClosed;
  }
  int failure = SSL_get_error(tls_.get(), result);
  if (failure == SSL_ERROR_WANT_READ) return Await(POLLIN, deadline);
  return failure == SSL_ERROR_WANT_WRITE ? Await(POLLOUT, deadline) : Outcome::kClosed;
}

Listener::Listener(const std::string& host, int port) {
  std::string action = std::format("listen on {}:{}", host, port);
  addrinfo hints{};
  hints.ai_socktype = SOCK_STREAM;
  addrinfo* found = nullptr;
  if (int failure = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &found))
    throw Error(ErrorKind::kInvalidInput,
                std::format("cannot {}: {}", action, gai_strerror(failure)));
  std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

  int failure = 0;
  for (; found && !fd_ && failure != EADDRINUSE; found = found->ai_next) {
    FileDescriptor fd(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
    SetOption(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    if (found->ai_family == AF_INET6) SetOption(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(fd.get(), found->ai_addr, found->ai_addrlen) == 0 && listen(fd.get(), kBacklog) == 0) {
      fd_ = std::move(fd);
    } else {
      failure = errno;
    }
  }
  if (failure == EADDRINUSE) throw Error(ErrorKind::kConflict, SystemError(failure, action).what());
  if (!fd_) throw SystemError(failure, action);

  sockaddr_storage own{};
  socklen_t length = sizeof own;
  getsockname(fd_.get(), reinterpret_cast<sockaddr*>(&own), &length);
  port_ = std::stoi(Describe(own, length).second);
}

std::optional<Socket> Listener::Accept(Duration longest_wait) {
  pollfd watched{.fd = fd_.get(), .events = POLLIN, .revents = 0};
  if (poll(&watched, 1, static_cast<int>(longest_wait.count())) <= 0) return std::nullopt;
  sockaddr_storage peer{};
  socklen_t length = sizeof peer;
  FileDescriptor fd(accept4(fd_.get(), reinterpret_cast<sockaddr*>(&peer), &length,
                            SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (fd) return Socket(std::move(fd), Describe(peer, length).first);
  // With no descriptors left, the connection stays in the queue, so retrying at once would spin.
  if (errno == EMFILE || errno == ENFILE) std::this_thread::sleep_for(longest_wait);
  return std::nullopt;
}

void Listener::Shutdown() const { shutdown(fd_.get(), SHUT_RDWR); }

}  // namespace tarn
