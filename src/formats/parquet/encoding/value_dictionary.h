#pragma once

#include <cstdint>
#include <vector>

#include "formats/parquet/encoding/plain_values.h"

namespace tarn::encoding {

// Numbers the distinct values of one column chunk, in the order of their first appearance. Values
// are the same if their bytes are.
class ValueDictionary {
 public:
  explicit ValueDictionary(const PlainType& type) : type_(type) {}

  // Appends the code of each plain value to `codes`.
  void Encode(const ByteBuffer& plain, std::vector<uint32_t>& codes);

  // Appends the values that Encode has seen since the last call, once each.
  void TakeRecent(ByteBuffer& plain);

  size_t size() const { return entries_.size(); }
  // The distinct values, which are the content of the dictionary page.
  const ByteBuffer& plain() const { return plain_; }

 private:
  struct Slot {
    uint64_t key = 0;   // A short value itself, or the hash of a longer one.
    int32_t code = -1;  // -1 in a free slot.
    bool is_recent = false;
  };
  struct Entry {
    int64_t offset = 0;  // In `plain_`.
    size_t size = 0;
  };

  size_t FirstSlot(uint64_t key) const;
  std::string_view ValueOf(int32_t code) const {
    return {plain_.view().data() + entries_[code].offset, entries_[code].size};
  }
  int32_t Add(std::string_view value, uint64_t key, Slot& slot);
  void Grow();

  PlainType type_;
  ByteBuffer plain_;
  std::vector<Entry> entries_;  // By code.
  int slot_bits_ = 0;
  std::vector<Slot> slots_;  // A hash table with linear probing, at most a quarter full.
};

}  // namespace tarn::encoding
