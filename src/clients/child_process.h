#pragma once

#include <map>
#include <stop_token>
#include <string>
#include <vector>

namespace tarn {

struct ProgramCall {
  std::vector<std::string> arguments;            // The first is the program, looked for on PATH.
  std::map<std::string, std::string> variables;  // Beside this process's, or in their place.
  std::string output_file;  // For its standard output. With none, our standard error.
};

// Runs it to its end, with no shell and no input. A stop is passed on as SIGINT. Returns its exit
// status, or 128 plus the signal that ended it.
int RunProgram(const ProgramCall& call, const std::stop_token& stop);

}  // namespace tarn
