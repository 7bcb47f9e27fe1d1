#pragma once

#include <string>

namespace tarn::cli {

// Runs the command, and returns the exit status: 0 done, 1 failed, 2 wrong usage or project file.
int Run(int argc, char** argv, const std::string& version);

}  // namespace tarn::cli
