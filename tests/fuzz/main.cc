// fuzzer --TARGET [libFuzzer's options] CORPUS_OR_INPUT

#include <filesystem>
#include <format>
#include <fstream>
#include <map>

#include "core/error.h"
#include "fuzz/targets.h"

namespace tarn::fuzz {
namespace {

Target& Chosen() {
  static Target target;
  return target;
}

void Choose(const std::string& option, const std::filesystem::path& corpus) {
  const std::map<std::string, Target (*)()> targets = {
      {"--avro", Avro},         {"--puffin", Puffin}, {"--page", ParquetPage},
      {"--pgoutput", PgOutput}, {"--wire", Wire},     {"--statements", Statements}};
  Invariant(targets.contains(option), "the first option names a target");
  Chosen() = targets.at(option)();
  if (is_regular_file(corpus)) return;
  create_directories(corpus);
  for (int number = 0; const std::string& seed : Chosen().seeds) {
    std::ofstream(corpus / std::format("seed-{}", ++number), std::ios::binary) << seed;
  }
}

}  // namespace
}  // namespace tarn::fuzz

extern "C" int LLVMFuzzerInitialize(const int* argc, char*** argv) {
  tarn::Invariant(*argc > 2, "a target and a corpus are named");
  tarn::fuzz::Choose((*argv)[1], (*argv)[*argc - 1]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    tarn::fuzz::Chosen().read({reinterpret_cast<const char*>(data), size});
  } catch (const tarn::Error& error) {
    if (error.kind() == tarn::ErrorKind::kInternal) throw;
  }
  return 0;
}
