// Decompresses Parquet pages, only as far as their reader needs.
#pragma once

#include <arrow/buffer.h>
#include <arrow/util/compression.h>

#include <cstdint>
#include <memory>
#include <string_view>

namespace tarn {

// For one thread, which must be done with a page before it starts one in another PageDecompressor.
class PageDecompressor {
 public:
  explicit PageDecompressor(arrow::Compression::type codec);

  // Begins a page. Its content is `prefix`, followed by the `bytes` that `stored` decompresses to.
  void Start(std::string_view prefix, std::string_view stored, int64_t bytes, bool is_compressed);

  int64_t size() const { return size_; }
  // At least the first `bytes` of the page. The result is valid until the next Start, and may point
  // into `stored`. Throws kInvalidInput if the page is damaged.
  std::string_view First(int64_t bytes);

 private:
  void ContinueZstd(int64_t bytes);

  arrow::Compression::type compression_;
  std::unique_ptr<arrow::util::Codec> codec_;  // For the codecs other than zstd.
  std::shared_ptr<arrow::ResizableBuffer> buffer_;
  std::string_view content_;  // The part of the page that is ready.
  std::string_view stored_;   // The input that has not been used yet.
  int64_t size_ = 0;
  bool is_streaming_ = false;
};

}  // namespace tarn
