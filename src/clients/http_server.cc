// The one file that includes httplib, which takes long to compile.
#include "clients/http_server.h"

#include <httplib.h>

#include <format>

#include "core/error.h"
#include "core/limits.h"
#include "core/log.h"

namespace tarn {
namespace {

// A connection that is kept alive holds a thread.
constexpr size_t kThreads = 8;
constexpr size_t kMostThreads = 256;
constexpr int64_t kPieceBytes = 8 * kMegabyte;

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
  if (reply.status != httplib::OK_200) response.status = reply.status;
  if (!reply.read) return response.set_content(std::move(reply.body), reply.content_type);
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

}  // namespace

HttpServer::HttpServer(const std::string& host, int port, Handler handler)
    : server_(std::make_unique<httplib::Server>()), port_(port) {
  server_->new_task_queue = [] { return new httplib::ThreadPool(kThreads, kMostThreads); };
  server_->set_tcp_nodelay(true).set_payload_max_length(kMegabyte);
  // The default would let a second process share the port.
  server_->set_socket_options(
      [](socket_t socket) { httplib::set_socket_opt(socket, SOL_SOCKET, SO_REUSEADDR, 1); });
  server_->Get(".*", [handler = std::move(handler)](const httplib::Request& request,
                                                    httplib::Response& response) {
    if (!Attempt([&] { Send(handler(request.path), response); }))
      response.status = httplib::InternalServerError_500;
  });
  if (port == 0) port_ = server_->bind_to_any_port(host);
  if (port == 0 ? port_ < 0 : !server_->bind_to_port(host, port))
    throw SystemError(errno, std::format("listen on {}:{}", host, port));
  listener_ = std::jthread([this] { server_->listen_after_bind(); });
  server_->wait_until_ready();
}

HttpServer::~HttpServer() { server_->stop(); }

}  // namespace tarn
