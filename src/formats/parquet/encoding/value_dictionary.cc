#include "formats/parquet/encoding/value_dictionary.h"

#include <xxhash.h>

namespace tarn::encoding {
namespace {

constexpr int kFirstSlotBits = 6;
constexpr size_t kSlotsPerEntry = 4;
constexpr uint64_t kGoldenRatio = 0x9e37'79b9'7f4a'7c15;
// The key of a value of under eight bytes has the value's size in its highest byte. A hash has
// these bits there.
constexpr uint64_t kHashMark = uint64_t{0xff} << 56;

}  // namespace

void ValueDictionary::Encode(const ByteBuffer& plain, std::vector<uint32_t>& codes) {
  if (slots_.empty()) Grow();
  bool words = type_.width == sizeof(uint64_t);
  ForEachValue(type_, plain.view(), [&](std::string_view value) {
    auto key = Load<uint64_t>(value.data());
    bool hashed = false;
    if (value.size() < sizeof key) {
      key = (key & ~(~uint64_t{0} << (8 * value.size()))) | (value.size() << 56);
    } else if (!words) {
      key = XXH3_64bits(value.data(), value.size()) | kHashMark;
      hashed = true;
    }
    for (size_t at = FirstSlot(key);; at = (at + 1) & (slots_.size() - 1)) {
      Slot& slot = slots_[at];
      if (slot.code < 0) [[unlikely]]
        return codes.push_back(Add(value, key, slot));
      if (slot.key == key && (!hashed || ValueOf(slot.code) == value)) [[likely]] {
        slot.is_recent = true;
        return codes.push_back(slot.code);
      }
    }
  });
}

void ValueDictionary::TakeRecent(ByteBuffer& plain) {
  for (Slot& slot : slots_) {
    if (std::exchange(slot.is_recent, false)) AppendPlain(type_, ValueOf(slot.code), plain);
  }
}

size_t ValueDictionary::FirstSlot(uint64_t key) const {
  return ((key ^ (key >> 32)) * kGoldenRatio) >> (64 - slot_bits_);
}

int32_t ValueDictionary::Add(std::string_view value, uint64_t key, Slot& slot) {
  auto code = static_cast<int32_t>(entries_.size());
  slot = {.key = key, .code = code, .is_recent = true};
  AppendPlain(type_, value, plain_);
  entries_.push_back({.offset = plain_.size() - std::ssize(value), .size = value.size()});
  if (entries_.size() * kSlotsPerEntry > slots_.size()) Grow();
  return code;
}

void ValueDictionary::Grow() {
  slot_bits_ = std::max(slot_bits_ + 1, kFirstSlotBits);
  std::vector<Slot> former = std::exchange(slots_, std::vector<Slot>(size_t{1} << slot_bits_));
  for (const Slot& slot : former) {
    if (slot.code < 0) continue;
    size_t at = FirstSlot(slot.key);
    while (slots_[at].code >= 0) at = (at + 1) & (slots_.size() - 1);
    slots_[at] = slot;
  }
}

}  // namespace tarn::encoding
