#include "server/routes.h"

namespace tarn::server {

HttpReply Route(const std::string& path) {
  if (path == "/healthz") return {.body = "ok\n"};
  return {.status = 404, .body = "not found\n"};
}

}  // namespace tarn::server
