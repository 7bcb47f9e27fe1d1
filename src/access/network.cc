#include "access/network.h"

#include <arpa/inet.h>

#include <charconv>

namespace tarn::access {

std::optional<Network> Network::Parse(const std::string& text) {
  size_t slash = text.find('/');
  std::string address = text.substr(0, slash);
  bool is_v4 = !address.contains(':');
  Network network;
  if (inet_pton(AF_INET6, ((is_v4 ? "::ffff:" : "") + address).c_str(), network.bytes_.data()) !=
          1 ||
      (is_v4 && !address.contains('.'))) {
    return std::nullopt;
  }
  if (slash == std::string::npos) return network;
  uint8_t bits = 0;
  std::string_view digits = std::string_view(text).substr(slash + 1);
  auto [end, failure] = std::from_chars(digits.begin(), digits.end(), bits);
  network.bits_ = bits + (is_v4 ? 96 : 0);
  if (failure != std::errc() || end != digits.end() || network.bits_ > 128) return std::nullopt;
  return network;
}

bool Network::Has(const std::string& address) const {
  std::optional<Network> other = Parse(address);
  if (!other) return false;
  for (int bit = 0; bit < bits_; ++bit) {
    if (((bytes_.at(bit / 8) ^ other->bytes_.at(bit / 8)) & (0x80 >> (bit % 8))) != 0) return false;
  }
  return true;
}

}  // namespace tarn::access
