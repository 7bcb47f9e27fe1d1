// The one file that includes httplib, which takes long to compile.
#include "clients/http/http_server.h"

#define CPPHTTPLIB_OPENSSL_SUPPORT
#define CPPHTTPLIB_LISTEN_BACKLOG 1024
#include <httplib.h>

#include <format>
#include <future>
#include <semaphore>

#include "core/error.h"
#include "core/limits.h"
#include "core/log.h"
#include "core/text.h"

namespace tarn {
namespace {

constexpr size_t kMostConnections = 256;
constexpr size_t kRequestsPerConnection = 10'000;
constexpr int64_t kPieceBytes = 8 * kMegabyte;
// Up to this size, copying a body behind the headers costs less than a write of its own.
constexpr size_t kCopiedBodyBytes = 16 * kKilobyte;
// A refused body is still read up to this size, since many clients look at no reply until they have
// sent it all.
constexpr int64_t kLongestBody = 64 * kMegabyte;

// httplib's own pool can leave a burst of connections waiting behind ones that are kept alive.
class ThreadPerConnection final : public httplib::TaskQueue {
 public:
  bool enqueue(std::function<void()> serve) override {
    places_.acquire();
    std::erase_if(threads_, [](const std::future<void>& thread) {
      return thread.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
    try {
      threads_.push_back(std::async(std::launch::async, [this, serve = std::move(serve)] {
        serve();
        places_.release();
      }));
      return true;
    } catch (const std::system_error&) {
      places_.release();
      return false;
    }
  }
  void shutdown() override { threads_.clear(); }

 private:
  std::counting_semaphore<> places_{kMostConnections};
  std::vector<std::future<void>> threads_;
};

bool Attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (...) {
    LogError(CurrentError().Describe());
    return false;
  }
}

void Send(HttpReply reply, httplib::Response& response) {
  // With the status unset, httplib answers 206 to a range request and 200 to others.
  response.status = reply.status == httplib::OK_200 ? -1 : reply.status;
  for (const auto& [name, value] : reply.headers) response.set_header(name, value);
  if (reply.shared_body && reply.shared_body->size() > kCopiedBodyBytes) {
    response.set_content_provider(
        reply.shared_body->size(), reply.content_type,
        [body = reply.shared_body](size_t offset, size_t length, httplib::DataSink& sink) {
          return sink.write(body->data() + offset, length);
        });
    return;
  }
  if (reply.shared_body) reply.body = *reply.shared_body;
  if (!reply.read) {
    if (!reply.body.empty()) response.set_content(std::move(reply.body), reply.content_type);
    return;
  }
  response.set_content_provider(
      reply.size, reply.content_type,
      [read = std::move(reply.read)](size_t offset, size_t length, httplib::DataSink& sink) {
        std::string piece;
        return Attempt([&] {
                 piece = read(static_cast<int64_t>(offset),
                              std::min(static_cast<int64_t>(length), kPieceBytes));
               }) &&
               !piece.empty() && sink.write(piece.data(), piece.size());
      });
}

std::optional<std::string> ReadBody(const httplib::Request& request,
                                    const httplib::ContentReader& reader, int64_t limit) {
  std::string body;
  bool fits = true;
  auto take = [&](const char* bytes, size_t size) {
    fits &= std::cmp_less_equal(body.size() + size, limit);
    if (fits) body.append(bytes, size);
    return true;
  };
  bool read = request.is_multipart_form_data()
                  ? reader([](const httplib::FormData&) { return true; }, take)
                  : reader(take);
  return read && fits ? std::optional(std::move(body)) : std::nullopt;
}

void Answer(const HttpServer::Handler& handler, const httplib::Request& request,
            httplib::Response& response, const httplib::ContentReader* reader) {
  size_t mark = std::min(request.target.find('?'), request.target.size());
  HttpRequest own{.method = request.method,
                  .path = request.target.substr(0, mark),
                  .query = request.target.substr(std::min(mark + 1, request.target.size())),
                  .address = request.remote_addr,
                  .header = [&](const std::string& name) { return request.get_header_value(name); },
                  .read_body = [&](int64_t limit) -> std::optional<std::string> {
                    return reader ? ReadBody(request, *std::exchange(reader, nullptr), limit) : "";
                  }};
  HttpReply reply{.status = httplib::InternalServerError_500};
  Attempt([&] { reply = handler(own); });
  own.read_body(0);
  Send(std::move(reply), response);
}

std::unique_ptr<httplib::Server> MakeServer(const HttpServer::Options& options) {
  if (options.certificate.empty()) return std::make_unique<httplib::Server>();
  auto server =
      std::make_unique<httplib::SSLServer>(options.certificate.c_str(), options.key.c_str());
  if (!server->is_valid()) {
    throw Error(
        ErrorKind::kUsage,
        std::format("cannot use the certificate {} with the key {}", options.certificate,
                    options.key),
        "Both must be readable PEM files that belong together, and the key must have no password.");
  }
  return server;
}

}  // namespace

std::map<std::string, std::string> ParseForm(std::string_view text) {
  std::map<std::string, std::string> form;
  for (const std::string& pair : Split(text, '&')) {
    size_t equals = pair.find('=');
    form.emplace(UrlUnescape(pair.substr(0, equals)),
                 equals == std::string::npos ? "" : UrlUnescape(pair.substr(equals + 1)));
  }
  return form;
}

HttpServer::HttpServer(const Options& options, Handler handler)
    : server_(MakeServer(options)), port_(options.port) {
  server_->new_task_queue = [] { return new ThreadPerConnection; };
  server_->set_tcp_nodelay(true)
      .set_payload_max_length(kLongestBody)
      .set_keep_alive_max_count(kRequestsPerConnection);
  // The default would let a second process share the port.
  server_->set_socket_options(
      [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  if (options.waits_for_clients) {
    server_->set_read_timeout(std::chrono::hours(24));
    server_->set_write_timeout(std::chrono::hours(24));
  }
  httplib::Server::Handler plain = [handler](const auto& request, auto& response) {
    Answer(handler, request, response, nullptr);
  };
  httplib::Server::HandlerWithContentReader with_body =
      [handler = std::move(handler)](const auto& request, auto& response, const auto& reader) {
        Answer(handler, request, response, &reader);
      };
  // httplib's route patterns recurse once for each character of a path, so they are never given the
  // real path.
  server_->set_pre_routing_handler(
      [plain](const httplib::Request& request, httplib::Response& response) {
        auto& changed = const_cast<httplib::Request&>(request);
        changed.path = "/";
        // Without a length, httplib would read the connection's next request as the body.
        if (!request.has_header("Content-Length") && !request.has_header("Transfer-Encoding"))
          changed.set_header("Content-Length", "0");
        if (request.method == "POST" || request.method == "PATCH")
          return httplib::Server::HandlerResponse::Unhandled;
        plain(request, response);
        return httplib::Server::HandlerResponse::Handled;
      });
  server_->Post("/", with_body).Patch("/", with_body);
  if (port_ == 0) port_ = server_->bind_to_any_port(options.host);
  if (options.port == 0 ? port_ < 0 : !server_->bind_to_port(options.host, port_))
    throw SystemError(errno, std::format("listen on {}:{}", options.host, options.port));
  listener_ = std::jthread([this] { server_->listen_after_bind(); });
  server_->wait_until_ready();
}

HttpServer::~HttpServer() { server_->stop(); }

}  // namespace tarn
