#pragma once

#include "cli/commands.h"

namespace tarn::cli {

bool DbtBuild(const Arguments& arguments);

}  // namespace tarn::cli
