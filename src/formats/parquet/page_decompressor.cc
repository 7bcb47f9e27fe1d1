#include "formats/parquet/page_decompressor.h"

#include <parquet/types.h>
#include <zstd.h>

#include <algorithm>

#include "core/arrow.h"
#include "core/error.h"
#include "formats/parquet/parquet_page.h"

namespace tarn {
namespace {

// Making a context costs a tenth as much as decompressing a page, so each thread keeps one.
ZSTD_DCtx* ThreadPageContext() {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> kContext(
      ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (!kContext) throw std::bad_alloc();
  return kContext.get();
}

}  // namespace

PageDecompressor::PageDecompressor(arrow::Compression::type codec)
    : compression_(codec),
      codec_(codec == arrow::Compression::ZSTD ? nullptr : parquet::GetCodec(codec)) {}

void PageDecompressor::Start(std::string_view prefix, std::string_view stored, int64_t bytes,
                             bool is_compressed) {
  is_compressed = is_compressed && compression_ != arrow::Compression::UNCOMPRESSED && bytes > 0;
  is_streaming_ = false;
  stored_ = stored;
  size_ = std::ssize(prefix) + (is_compressed ? bytes : std::ssize(stored));
  if (!is_compressed && prefix.empty()) {
    content_ = stored;
    return;
  }
  if (!buffer_ || buffer_->size() < size_) {
    buffer_.reset();
    buffer_ = Unwrap(arrow::AllocateResizableBuffer(size_), "read a page");
  }
  char* begin = buffer_->mutable_data_as<char>();
  char* end = std::ranges::copy(prefix, begin).out;
  if (!is_compressed) end = std::ranges::copy(stored, end).out;
  content_ = {begin, end};
}

std::string_view PageDecompressor::First(int64_t bytes) {
  bytes = std::min(bytes, size_);
  if (bytes <= std::ssize(content_)) return content_;
  // zstd decodes whole blocks, so stopping early pays only if it leaves out one.
  if (!codec_ && (is_streaming_ || size_ - bytes >= ZSTD_BLOCKSIZE_MAX)) {
    ContinueZstd(bytes);
    return content_;
  }
  int64_t rest = size_ - std::ssize(content_);
  uint8_t* out = buffer_->mutable_data() + content_.size();
  auto written =
      codec_
          ? Unwrap(codec_->Decompress(std::ssize(stored_),
                                      reinterpret_cast<const uint8_t*>(stored_.data()), rest, out),
                   "read a page")
          : static_cast<int64_t>(ZSTD_decompressDCtx(ThreadPageContext(), out, rest, stored_.data(),
                                                     stored_.size()));
  if (written != rest) ThrowDamagedPage();
  return content_ = {content_.data(), static_cast<size_t>(size_)};
}

void PageDecompressor::ContinueZstd(int64_t bytes) {
  ZSTD_DCtx* context = ThreadPageContext();
  if (!std::exchange(is_streaming_, true)) ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
  ZSTD_inBuffer in{.src = stored_.data(), .size = stored_.size(), .pos = 0};
  ZSTD_outBuffer out{
      .dst = buffer_->mutable_data(), .size = static_cast<size_t>(bytes), .pos = content_.size()};
  while (out.pos < out.size) {
    size_t before = in.pos + out.pos;
    if (ZSTD_isError(ZSTD_decompressStream(context, &out, &in)) != 0 || in.pos + out.pos == before)
      ThrowDamagedPage();
  }
  stored_.remove_prefix(in.pos);
  content_ = {content_.data(), out.pos};
}

}  // namespace tarn
