#include "cli/command_line.h"
#include "storage/storage.h"

int main(int argc, char** argv) {
  int status = tarn::cli::Run(argc, argv, TARN_VERSION);
  tarn::ShutDownStorage();
  return status;
}
