#pragma once

#include <string>

#include "clients/http_server.h"

namespace tarn::server {

// Answers a request to the HTTP port of `tarn serve`.
HttpReply Route(const std::string& path);

}  // namespace tarn::server
