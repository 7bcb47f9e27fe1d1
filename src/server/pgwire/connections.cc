#include "server/pgwire/connections.h"

#include <format>

#include "core/crypto.h"
#include "core/log.h"
#include "server/pgwire/backend.h"
#include "server/pgwire/limits.h"

namespace tarn::pgwire {
namespace {

constexpr Duration kSweepEvery{100};
constexpr Duration kSweepWhileStopping{5};
// How long a connection gets to tell its client that the server is stopping.
constexpr Duration kTimeToClose{1000};

Fatal TooMany(size_t most) {
  return {"53300", std::format("the SQL port already has {} connections", most),
          "Close some, or use a pool."};
}

}  // namespace

Connections::Registration::Registration(Connections& connections, const Socket& socket,
                                        Backend& backend)
    : connections_(connections), socket_(socket), backend_(backend) {
  // The key's process id half is random too, since its secret half has only 32 bits.
  Put(key_, RandomPositiveInt64());
  std::scoped_lock lock(connections_.mutex_);
  if (connections_.registrations_.size() >= kMostSessions) throw TooMany(kMostSessions);
  connections_.registrations_.push_back(this);
}

Connections::Registration::~Registration() {
  std::scoped_lock lock(connections_.mutex_);
  connections_.registrations_.remove(this);
}

Connections::Connections(Listener listener, Handler handler)
    : listener_(std::move(listener)),
      handler_(std::move(handler)),
      acceptor_([this](const std::stop_token& stop) { AcceptUntil(stop); }) {}

Connections::~Connections() {
  acceptor_.request_stop();
  listener_.Shutdown();
  acceptor_.join();
}

void Connections::Cancel(const std::string& key) {
  std::scoped_lock lock(mutex_);
  for (Registration* registration : registrations_) {
    if (registration->key_ == key) registration->backend_.Cancel();
  }
}

void Connections::AcceptUntil(const std::stop_token& stop) {
  while (!stop.stop_requested()) {
    try {
      std::optional<Socket> socket = listener_.Accept(kSweepEvery);
      Sweep();
      if (socket) Start(std::move(*socket));
    } catch (...) {
      LogError(CurrentError().Within("cannot accept a SQL connection").Describe());
    }
  }
  stopping_ = true;
  for (const Connection& connection : connections_) connection.socket.StopReading();
  SteadyClock::time_point deadline = SteadyClock::now() + kTimeToClose;
  // Cancel repeatedly, since a cancel has no effect on a statement that has yet to start.
  for (Sweep(); !connections_.empty(); Sweep()) {
    std::this_thread::sleep_for(kSweepWhileStopping);
    if (SteadyClock::now() < deadline) continue;
    for (const Connection& connection : connections_) connection.socket.Shutdown();
  }
}

void Connections::ThrowIfStopping() const {
  if (stopping_) throw Fatal("57P01", "the server is stopping", "Connect again once it is back.");
}

void Connections::Start(Socket socket) {
  if (connections_.size() >= kMostConnections)
    return Channel(socket).Close(TooMany(kMostConnections));
  std::list<Connection> fresh;
  Connection& connection = fresh.emplace_back(std::move(socket));
  connection.thread = std::jthread([this, &connection] {
    handler_(*this, connection.socket);
    connection.socket.Shutdown();
    connection.ended = true;
  });
  connections_.splice(connections_.end(), fresh);
}

void Connections::Sweep() {
  connections_.remove_if([](const Connection& connection) { return connection.ended.load(); });
  std::scoped_lock lock(mutex_);
  for (Registration* registration : registrations_) {
    if (registration->socket_.PeerHasLeft()) registration->backend_.Cancel();
  }
}

}  // namespace tarn::pgwire
