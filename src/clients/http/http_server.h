// An HTTP server, built on httplib.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <thread>

namespace httplib {
class Server;
}

namespace tarn {

struct HttpRequest {
  std::string method;
  std::string path;   // Not yet percent-decoded, so that it can be split first.
  std::string query;  // Not yet percent-decoded either.
  std::string address;
  // Returns a header's value, or empty if it is absent.
  std::function<std::string(const std::string& name)> header;
  // Reads the body, or returns nullopt if it is longer than `limit`. A body that is never read
  // takes no memory.
  std::function<std::optional<std::string>(int64_t limit)> read_body;
};

struct HttpReply {
  int status = 200;
  std::string content_type = "text/plain";
  std::map<std::string, std::string> headers;
  std::string body;
  // Set this instead of `body` for a text that many replies share. It is sent without a copy.
  std::shared_ptr<const std::string> shared_body;
  // Set these instead of `body` to serve content of `size` bytes. Only the requested ranges are
  // read.
  std::function<std::string(int64_t offset, int64_t length)> read;
  int64_t size = 0;
};

// Decodes a query string or a form. If a name is repeated, its first value is used.
std::map<std::string, std::string> ParseForm(std::string_view text);

// Serves requests on its own threads until it is destroyed. If the handler throws, the error is
// logged and the request fails.
class HttpServer {
 public:
  using Handler = std::function<HttpReply(const HttpRequest&)>;

  struct Options {
    std::string host;
    int port = 0;  // 0 picks a free port.
    // PEM files. If they are set, the server accepts only TLS.
    std::string certificate;
    std::string key;
    // For clients that may be stopped for long in the middle of a request. They must be gone before
    // the server is destroyed.
    bool waits_for_clients = false;
  };

  HttpServer(const Options& options, Handler handler);
  ~HttpServer();

  int port() const { return port_; }

 private:
  std::unique_ptr<httplib::Server> server_;
  int port_;
  std::jthread listener_;
};

}  // namespace tarn
