#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>

namespace httplib {
class Server;
}

namespace tarn {

struct HttpReply {
  int status = 200;
  std::string content_type = "text/plain";
  std::string body;
  // Instead of `body`: content of `size` bytes, of which only the ranges asked for are read.
  std::function<std::string(int64_t offset, int64_t length)> read;
  int64_t size = 0;
};

// Answers GET and HEAD on threads of its own for as long as it lives. What a handler throws is
// logged, and fails its request.
class HttpServer {
 public:
  using Handler = std::function<HttpReply(const std::string& path)>;

  // Port 0 takes a free one.
  HttpServer(const std::string& host, int port, Handler handler);
  ~HttpServer();

  int port() const { return port_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  int port_;
  std::jthread listener_;
};

}  // namespace tarn
