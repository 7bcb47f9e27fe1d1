#include "lake/key_index.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "iceberg/bounds.h"

namespace tarn::lake {
namespace {

constexpr uint64_t kMagic = 0x3158'4449'4e52'4154;  // "TARNIDX1"

struct Header {
  uint64_t magic = kMagic;
  uint64_t entries = 0;
  uint64_t lows = 0;  // `entries`, or 0 when every key's low half is 0.
};

std::string Build(const Storage& storage, const iceberg::DataFile& file, const KeySpec& spec) {
  std::vector<KeyedRow> entries;
  entries.reserve(file.record_count);
  auto collect = [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
    std::vector<Key> keys = EncodeKeys(spec, *rows);
    ArrayPtr flags = spec.current_flag ? rows->GetColumnByName(spec.current_flag->name) : nullptr;
    for (int64_t i = 0; i < rows->num_rows(); ++i) {
      if (spec.current_flag && !IsCurrent(*spec.current_flag, *flags, i)) continue;
      entries.push_back({.key = keys[i], .row = static_cast<int32_t>(positions[i])});
    }
  };
  ReadParquetRows(storage, file.file_path, spec.Inputs(), AllRows(file.record_count), collect);
  if (!std::ranges::is_sorted(entries)) std::ranges::sort(entries);

  bool lows =
      std::ranges::any_of(entries, [](const KeyedRow& entry) { return entry.key.low != 0; });
  std::string bytes;
  bytes.reserve(sizeof(Header) + (entries.size() * (lows ? 20 : 12)));
  auto append = [&](const auto& value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  };
  append(Header{.entries = entries.size(), .lows = lows ? entries.size() : 0});
  for (const KeyedRow& entry : entries) append(entry.key.high);
  for (const KeyedRow& entry : std::span(entries).first(lows ? entries.size() : 0))
    append(entry.key.low);
  for (const KeyedRow& entry : entries) append(entry.row);
  return bytes;
}

std::string IndexName(const std::string& table_id, const iceberg::DataFile& file,
                      const KeySpec& spec) {
  return Files::CacheName(table_id, file.file_path, spec.Name() + ".index");
}

std::span<const Key> WithinBounds(std::span<const Key> keys, const iceberg::DataFile& file,
                                  const KeySpec& spec) {
  if (!spec.ordered) return keys;
  int id = spec.ordered->id;
  auto nulls = file.null_value_counts.find(id);
  if (!file.lower_bounds.contains(id) || !file.upper_bounds.contains(id) ||
      nulls == file.null_value_counts.end() || nulls->second > 0) {
    return keys;
  }
  uint64_t lower = OrderedBits(iceberg::DecodeInteger(file.lower_bounds.at(id)));
  uint64_t upper = OrderedBits(iceberg::DecodeInteger(file.upper_bounds.at(id)));
  return {std::ranges::lower_bound(keys, lower, {}, &Key::high),
          std::ranges::upper_bound(keys, upper, {}, &Key::high)};
}

}  // namespace

KeyIndex KeyIndex::Open(const Files& files, const std::string& table_id,
                        const iceberg::DataFile& file, const KeySpec& spec) {
  std::string name = IndexName(table_id, file, spec);
  KeyIndex index;
  if (auto cached = files.cache.FindHot(name)) {
    if (index.Attach(std::move(cached))) return index;
    files.cache.Remove(name);
  }
  std::string bytes = Build(files.storage, file, spec);
  files.cache.Put(name, bytes);
  Invariant(index.Attach(arrow::Buffer::FromString(std::move(bytes))), "a new index is whole");
  return index;
}

bool KeyIndex::IsCached(const Files& files, const std::string& table_id,
                        const iceberg::DataFile& file, const KeySpec& spec) {
  return files.cache.Find(IndexName(table_id, file, spec)) != nullptr;
}

void KeyIndex::Find(std::span<const Key> sorted_keys,
                    const std::function<void(size_t, uint32_t)>& found) const {
  size_t entry = 0;
  for (auto key = sorted_keys.begin(); key != sorted_keys.end();) {
    entry = Seek(entry, *key);
    if (entry == rows_.size()) return;
    if (At(entry) == *key) {
      found(key - sorted_keys.begin(), rows_[entry++]);
    } else if (++key != sorted_keys.end() && *key < At(entry)) {
      key = std::lower_bound(key, sorted_keys.end(), At(entry));
    }
  }
}

uint64_t KeyIndex::NextLow(uint64_t high) const {
  size_t after = std::ranges::upper_bound(highs_, high) - highs_.begin();
  return after > 0 && highs_[after - 1] == high ? At(after - 1).low + 1 : 0;
}

bool KeyIndex::Attach(std::shared_ptr<arrow::Buffer> bytes) {
  Header header;
  auto size = static_cast<uint64_t>(bytes->size());
  if (size < sizeof header) return false;
  std::memcpy(&header, bytes->data(), sizeof header);
  if (header.magic != kMagic || size != sizeof header + (header.entries * 12) + (header.lows * 8))
    return false;
  const auto* words = reinterpret_cast<const uint64_t*>(bytes->data() + sizeof header);
  highs_ = {words, header.entries};
  lows_ = {words + header.entries, header.lows};
  rows_ = {reinterpret_cast<const uint32_t*>(words + header.entries + header.lows), header.entries};
  bytes_ = std::move(bytes);
  return true;
}

// The first entry at or after `from` that is not less than `key`. Doubling steps make many keys
// cost a merge, and few keys a search each.
size_t KeyIndex::Seek(size_t from, const Key& key) const {
  size_t step = 1;
  for (; from + step <= rows_.size() && At(from + step - 1) < key; step *= 2) from += step;
  for (step /= 2; step > 0; step /= 2) {
    if (from + step <= rows_.size() && At(from + step - 1) < key) from += step;
  }
  return from;
}

void FindRows(const Files& io, const std::string& table_id, std::span<const TableFile> files,
              const KeySpec& spec, std::span<const Key> sorted_keys,
              const std::function<void(size_t, RowLocation)>& found) {
  for (uint32_t index = 0; index < files.size(); ++index) {
    const TableFile& file = files[index];
    std::span<const Key> keys = WithinBounds(sorted_keys, file.data, spec);
    if (keys.empty() || file.remaining_rows() == 0) continue;
    size_t first = keys.data() - sorted_keys.data();
    KeyIndex::Open(io, table_id, file.data, spec).Find(keys, [&](size_t key, uint32_t row) {
      if (!file.deleted.contains(row)) found(first + key, {.file = index, .row = row});
    });
  }
}

RowSet CurrentRows(const Storage& storage, const TableFile& file, const Layout& layout) {
  RowSet remaining = file.Remaining();
  std::optional<iceberg::Field> flag = CurrentFlag(layout);
  if (!flag) return remaining;
  RowSet past;
  auto collect = [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
    ArrayPtr flags = rows->column(0);
    for (int64_t i = 0; i < rows->num_rows(); ++i) {
      if (!IsCurrent(*flag, *flags, i)) past.add(positions[i]);
    }
  };
  ReadParquetRows(storage, file.data.file_path, arrow::schema({iceberg::ToArrow(*flag)}), remaining,
                  collect);
  return remaining - past;
}

}  // namespace tarn::lake
