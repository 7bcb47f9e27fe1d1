#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tarn {

enum class Compression : uint8_t { kDeflate, kGzip, kZstd, kSnappy };

// Throws if `bytes` are damaged, or stand for more than kDecompressedBytes.
std::string Decompress(Compression compression, std::string_view bytes);

}  // namespace tarn
