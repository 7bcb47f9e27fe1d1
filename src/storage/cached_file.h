// Remote files that never change, read through blocks in the local cache.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "storage/backend.h"
#include "storage/cache.h"

namespace tarn {

// The cache's folder for the blocks of all files.
inline constexpr const char* kBlocksFolder = "blocks";

// Fetches only the blocks that are read and not cached, each run of them in one request.
std::shared_ptr<arrow::io::RandomAccessFile> OpenCached(std::shared_ptr<const Backend> backend,
                                                        const Cache& cache,
                                                        const std::string& location,
                                                        std::optional<int64_t> size);

// `upload`, with a copy to the cache if the file turns out small: a commit's files are read back by
// the next commit and by compaction.
std::shared_ptr<arrow::io::OutputStream> CacheWhileWriting(
    std::shared_ptr<arrow::io::OutputStream> upload, const Cache& cache,
    const std::string& location);

void ForgetCached(const Cache& cache, const std::string& location);

}  // namespace tarn
