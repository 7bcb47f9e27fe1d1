// Writes small numbers in as few bits as they need: levels, dictionary codes and booleans.
#pragma once

#include <algorithm>
#include <cstdint>
#include <span>

#include "formats/parquet/encoding/plain_values.h"

namespace tarn::encoding {

inline constexpr size_t kGroupNumbers = 8;

// Returns the end of what it wrote.
inline char* PutVarint(uint64_t number, char* out) {
  for (; number >= 0x80; number >>= 7) *out++ = static_cast<char>(number | 0x80);
  *out++ = static_cast<char>(number);
  return out;
}

// Packs up to eight numbers into `bits` bytes, padded with zeros. Overwrites up to eight more
// bytes. Returns the end of the group.
template <typename Number>
char* PutGroup(std::span<const Number> numbers, int bits, char* out) {
  uint64_t word = 0;
  if (bits <= 8 && numbers.size() == kGroupNumbers) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) word |= uint64_t{numbers[i]} << (i * bits);
    std::memcpy(out, &word, sizeof word);
    return out + bits;
  }
  int filled = 0;
  for (size_t i = 0; i < kGroupNumbers; ++i) {
    if (i < numbers.size()) word |= uint64_t{numbers[i]} << filled;
    std::memcpy(out, &word, sizeof word);
    filled += bits;
    out += filled >> 3;
    word >>= filled & ~7;
    filled &= 7;
  }
  return out;
}

// Appends a run of `count` times the same number, in the encoding of AppendHybrid.
inline void AppendRepeated(uint32_t number, size_t count, int bits, ByteBuffer& out) {
  char* end = PutVarint(count << 1, out.Reserve(0));
  std::memcpy(end, &number, sizeof number);
  out.ExtendTo(end + ((bits + 7) / 8));
}

// Appends `numbers` in Parquet's hybrid of run-length and bit-packed encoding.
template <typename Number>
void AppendHybrid(std::span<const Number> numbers, int bits, ByteBuffer& out) {
  // The header of a packed run then takes one byte. Other writers have the same limit.
  constexpr int kMostGroups = 63;
  auto starts_run = [&] {
    return numbers.size() >= kGroupNumbers &&
           std::memcmp(numbers.data(), numbers.data() + 1, (kGroupNumbers - 1) * sizeof(Number)) ==
               0;
  };
  while (!numbers.empty()) {
    if (starts_run()) {
      Number repeated = numbers.front();
      size_t count =
          std::ranges::find_if(numbers, [=](Number n) { return n != repeated; }) - numbers.begin();
      AppendRepeated(repeated, count, bits, out);
      numbers = numbers.subspan(count);
      continue;
    }
    char* header = out.Reserve(1 + (kMostGroups * bits));
    char* end = header + 1;
    int groups = 0;
    do {
      size_t count = std::min(numbers.size(), kGroupNumbers);
      end = PutGroup(numbers.first(count), bits, end);
      numbers = numbers.subspan(count);
    } while (++groups < kMostGroups && !numbers.empty() && !starts_run());
    *header = static_cast<char>((groups << 1) | 1);
    out.ExtendTo(end);
  }
}

}  // namespace tarn::encoding
