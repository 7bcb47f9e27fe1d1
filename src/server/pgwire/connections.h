#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>
#include <string>
#include <thread>

#include "clients/socket.h"

namespace tarn::pgwire {

class Backend;

// Accepts connections until it is destroyed, and serves each on its own thread. Cancels the
// statement of a client that has disconnected.
class Connections {
 public:
  // Must not throw.
  using Handler = std::function<void(Connections&, Socket&)>;

  // Registers a logged-in connection, which counts towards the session limit and can be cancelled.
  class Registration {
   public:
    // Throws Fatal if there are too many sessions.
    Registration(Connections& connections, const Socket& socket, Backend& backend);
    Registration(const Registration&) = delete;
    ~Registration();

    // The cancellation key, as sent in BackendKeyData and CancelRequest.
    const std::string& key() const { return key_; }

   private:
    friend class Connections;

    Connections& connections_;
    const Socket& socket_;
    Backend& backend_;
    std::string key_;
  };

  Connections(Listener listener, Handler handler);
  ~Connections();

  int port() const { return listener_.port(); }
  // Does nothing if no connection has this key.
  void Cancel(const std::string& key);
  // Throws Fatal, with the reason to give a client, once the connections are being closed.
  void ThrowIfStopping() const;

 private:
  struct Connection {
    Socket socket;
    std::atomic<bool> ended = false;
    std::jthread thread;
  };

  void AcceptUntil(const std::stop_token& stop);
  void Start(Socket socket);
  void Sweep();

  Listener listener_;
  Handler handler_;
  std::atomic<bool> stopping_ = false;
  std::mutex mutex_;  // Guards `registrations_`.
  std::list<Registration*> registrations_;
  std::list<Connection> connections_;  // Used only by the acceptor thread.
  std::jthread acceptor_;
};

}  // namespace tarn::pgwire
