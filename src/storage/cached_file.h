// Reads remote files that never change, caching them locally in blocks.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "storage/backend.h"
#include "storage/cache.h"
#include "storage/file_blocks.h"

namespace tarn {

// Fetches only the blocks that are read and not cached.
std::shared_ptr<arrow::io::RandomAccessFile> OpenCached(LazyBackend backend, const Cache& cache,
                                                        const std::string& location,
                                                        std::optional<int64_t> size);

// Wraps `upload` so that a small file is also written to the cache. The next commit and compaction
// read a commit's files back.
std::shared_ptr<arrow::io::OutputStream> CacheWhileWriting(
    std::shared_ptr<arrow::io::OutputStream> upload, const Cache& cache,
    const std::string& location);

// The same for a file that has just been written in one piece. Queries read a commit's metadata
// back.
void CacheWritten(const Cache& cache, const std::string& location, std::string_view bytes);

void ForgetCached(const Cache& cache, const std::string& location);

}  // namespace tarn
