#pragma once

#include <string>
#include <vector>

#include "core/json.h"

namespace tarn::service {

// An answer in rows, for a command line or an API to show.
struct Listing {
  std::vector<std::string> columns;
  std::vector<std::vector<Json>> rows;
  bool failed = false;  // Something in it went wrong, or a difference was found.
};

}  // namespace tarn::service
