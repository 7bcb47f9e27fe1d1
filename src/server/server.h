#pragma once

#include <atomic>
#include <memory>

#include "clients/http_server.h"
#include "project/project.h"
#include "server/gate.h"

namespace tarn::server {

// The HTTP port of `tarn serve`, for as long as this lives.
class Server {
 public:
  explicit Server(const project::Project& project);

  // Takes up a change of the `lake` section.
  void Reconfigure(const project::Project& project);

 private:
  HttpReply Answer(const HttpRequest& request);

  Gate gate_;
  std::atomic<std::shared_ptr<rest::Context>> context_;
  HttpServer http_;
};

}  // namespace tarn::server
