// What libFuzzer tries: each parser of bytes from outside that is written here.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tarn::fuzz {

struct Target {
  // Inputs to start from.
  std::vector<std::string> seeds;
  // May refuse its input with an Error. Any other exception, or an internal error, is a finding.
  void (*read)(std::string_view input);
};

Target Avro();
Target Puffin();
Target ParquetPage();
Target PgOutput();
Target Wire();
Target Statements();

}  // namespace tarn::fuzz
