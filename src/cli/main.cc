#include <sys/resource.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <iostream>

#include "cli/command_line.h"
#include "clients/certificates.h"
#include "core/sanitizers.h"
#include "sql/worker/zygote.h"
#include "storage/storage.h"

int main(int argc, char** argv) {
  if (argc == 2 && argv[1] == tarn::sql::kZygoteCommand) return tarn::sql::RunZygote();
  // Without this, Snowflake's driver asks every cloud's metadata service where it is running.
  setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true", /*replace=*/0);
  // The usual soft limit of 1,024 open files is too low for a project with 200 connections.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = std::max(files.rlim_cur, std::min<rlim_t>(files.rlim_max, 65536));
    setrlimit(RLIMIT_NOFILE, &files);
  }
  tarn::TrustSystemCertificates();
  int status = tarn::cli::Run(argc, argv, TARN_VERSION);
  // A sanitizer reports leaks and sets the exit status in a handler that only a normal exit runs.
  if (tarn::kSanitized) {
    tarn::ShutDownStorage();
    return status;
  }
  // The command has closed all that it opened. Returning would only run the libraries' destructors,
  // after waiting for any reads ahead that nobody needs.
  std::cout.flush();
  std::fflush(nullptr);
  std::_Exit(status);
}
