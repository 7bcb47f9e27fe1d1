#pragma once

#include "clients/file_descriptor.h"

namespace tarn::sql {

// The whole life of a worker process: opens a DuckDB, and answers the requests on `socket` until
// the other end closes it.
[[noreturn]] void RunWorker(FileDescriptor socket);

}  // namespace tarn::sql
