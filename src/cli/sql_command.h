#pragma once

#include "cli/commands.h"

namespace tarn::cli {

// Runs the statement, the file or standard input, or else gives a prompt.
bool Sql(const Arguments& arguments);

}  // namespace tarn::cli
