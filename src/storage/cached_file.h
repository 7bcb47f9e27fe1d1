// Reads remote files that never change, caching them locally in blocks.
#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>

#include "storage/backend.h"
#include "storage/cache.h"
#include "storage/file_blocks.h"

namespace tarn {

// Fetches only the blocks that are read and not cached.
std::shared_ptr<arrow::io::RandomAccessFile> OpenCached(LazyBackend backend, const Cache& cache,
                                                        const std::string& location,
                                                        std::optional<int64_t> size);

// Reads ranges of any file that Storage has opened. Those of a remote file are fetched side by
// side, with one request for those that are close together. Throws if a range is not within the
// file.
arrow::BufferVector ReadRanges(arrow::io::RandomAccessFile& file, std::span<const ByteRange> ranges,
                               Caching caching);

// Wraps `upload` so that the file is also written to the cache, since later commits, compaction and
// queries read it back. A large file is cached only if it is Parquet, and only as far as there is
// room.
std::shared_ptr<arrow::io::OutputStream> CacheWhileWriting(
    std::shared_ptr<arrow::io::OutputStream> upload, const Cache& cache,
    const std::string& location);

// Caches a small file that has just been written in one piece. Queries read a commit's metadata
// back.
void CacheWritten(const Cache& cache, const std::string& location, std::string_view bytes);

void ForgetCached(const Cache& cache, const std::string& location);

}  // namespace tarn
