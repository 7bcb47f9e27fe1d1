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

// Accepts connections and serves each on a thread of its own, for as long as it lives. Cancels the
// statement of a client that has left.
class Connections {
 public:
  // Must not throw.
  using Handler = std::function<void(Connections&, Socket&)>;

  // A connection's place among the sessions, from which its backend can be cancelled.
  class Seat {
   public:
    // Throws Fatal if there are too many.
    Seat(Connections& connections, const Socket& socket, Backend& backend);
    Seat(const Seat&) = delete;
    ~Seat();

    // What BackendKeyData and CancelRequest hold.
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
  // Does nothing for a key that is no connection's.
  void Cancel(const std::string& key);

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
  std::mutex mutex_;  // Guards the seats.
  std::list<Seat*> seats_;
  std::list<Connection> connections_;  // Only for the acceptor.
  std::jthread acceptor_;
};

}  // namespace tarn::pgwire
