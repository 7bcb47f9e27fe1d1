// Makes DuckDB decompress Parquet pages with the zstd library that the rest of Tarn uses.
//
// DuckDB's own copy makes a new context for each page, which asks the processor for its features.
// In a virtual machine that traps to the host, and Tarn's pages are small. The dynamic loader binds
// DuckDB's call to the program's definition of this name. If a version of DuckDB no longer has the
// name, its own code is used.
#include <zstd.h>

#include <memory>

namespace duckdb_zstd {

// NOLINTNEXTLINE(misc-use-internal-linkage, readability-identifier-naming): DuckDB fixes both.
size_t ZSTD_decompress(void* output, size_t capacity, const void* input, size_t bytes) {
  thread_local std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(nullptr, ZSTD_freeDCtx);
  if (!context) context.reset(ZSTD_createDCtx());
  return context ? ZSTD_decompressDCtx(context.get(), output, capacity, input, bytes)
                 : ::ZSTD_decompress(output, capacity, input, bytes);
}

}  // namespace duckdb_zstd
