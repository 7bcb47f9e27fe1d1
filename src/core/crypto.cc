#include "core/crypto.h"

#include <openssl/rand.h>
#include <openssl/sha.h>

#include <cstring>

#include "core/error.h"
#include "core/text.h"

namespace tarn {
namespace {

std::string RandomBytes(int count) {
  std::string bytes(count, '\0');
  Invariant(RAND_bytes(reinterpret_cast<unsigned char*>(bytes.data()), count) == 1,
            "the system has a source of randomness");
  return bytes;
}

}  // namespace

std::string Sha256(std::string_view bytes) {
  std::string digest(SHA256_DIGEST_LENGTH, '\0');
  SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(),
         reinterpret_cast<unsigned char*>(digest.data()));
  return digest;
}

std::string RandomHex(int digits) { return ToHex(RandomBytes(digits)).substr(0, digits); }

std::string RandomUuid() {
  std::string bytes = RandomBytes(16);
  bytes[6] = static_cast<char>((bytes[6] & 0x0f) | 0x40);  // Version 4.
  bytes[8] = static_cast<char>((bytes[8] & 0x3f) | 0x80);  // The RFC's variant.
  return FormatUuid(bytes);
}

int64_t RandomPositiveInt64() {
  uint64_t bits = 0;
  std::memcpy(&bits, RandomBytes(sizeof bits).data(), sizeof bits);
  return static_cast<int64_t>(bits >> 1) | 1;
}

std::string FormatUuid(std::string_view bytes) {
  std::string text = ToHex(bytes);
  for (size_t at : {20, 16, 12, 8}) text.insert(at, 1, '-');
  return text;
}

}  // namespace tarn
