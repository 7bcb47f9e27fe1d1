#include "lake/index/key_index.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"
#include "lake/index/key_sort.h"
#include "storage/mapped_file.h"

namespace tarn::lake {
namespace {

constexpr uint64_t kMagic = 0x3358'4449'4e52'4154;  // "TARNIDX3"
constexpr size_t kKeysPerFilterWord = 4;

struct Header {
  uint64_t magic = kMagic;
  uint64_t entries = 0;
  uint64_t lows = 0;          // `entries`, or 0 when every key's low half is 0.
  uint64_t lengths = 0;       // `entries`, or 0 when every entry is a single row.
  uint64_t filter_words = 0;  // 0 unless `high` is a hash.

  uint64_t FileBytes() const {
    return sizeof(Header) + (filter_words * 8) + (entries * 12) + (lows * 8) + (lengths * 4);
  }
};

// The filter is a Bloom filter in which a key's bits are all in one word. The words are in the
// order of the keys, so sorted keys read it from start to end. It lets one absent key in 200 pass.
size_t FilterWordOf(uint64_t high, size_t words) { return ((high >> 32) * words) >> 32; }

uint64_t FilterBitsOf(uint64_t high) {
  uint64_t bits = 0;
  for (int shift = 0; shift < 30; shift += 6) bits |= uint64_t{1} << ((high >> shift) % 64);
  return bits;
}

// Adjacent rows whose keys count up by one, as a sequence makes them. `key` and `row` are those of
// the last row.
struct KeyRun {
  Key key;
  uint32_t row = 0;
  uint32_t length = 1;

  auto operator<=>(const KeyRun&) const = default;
};

std::vector<KeyRun> ReadKeyRuns(const Storage& storage, const iceberg::DataFile& file,
                                const KeySpec& spec, const RowSet& wanted) {
  std::vector<KeyRun> runs;
  runs.reserve(wanted.cardinality());
  bool counts = spec.ordered && spec.hashed.empty();
  auto collect = [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
    std::vector<Key> keys = EncodeKeys(spec, *rows);
    ArrayPtr flags = spec.current_flag ? rows->GetColumnByName(spec.current_flag->name) : nullptr;
    for (size_t i = 0; i < keys.size(); ++i) {
      if (spec.current_flag && !IsCurrent(*spec.current_flag, *flags, static_cast<int64_t>(i)))
        continue;
      const Key& key = keys[i];
      if (counts && !runs.empty() && runs.back().row + 1 == positions[i] && key.high > 0 &&
          key.low == 0 && runs.back().key == Key{.high = key.high - 1}) {
        runs.back() = {.key = key, .row = positions[i], .length = runs.back().length + 1};
      } else {
        runs.push_back({.key = key, .row = positions[i]});
      }
    }
  };
  ReadParquetRows(storage, file.file_path, spec.Inputs(), wanted, collect, file.file_size_in_bytes);
  return runs;
}

// Sorts the runs. They are expanded into single rows unless they save space and no key is in two of
// them.
void SortKeyRuns(std::vector<KeyRun>& runs) {
  size_t rows = 0;
  for (const KeyRun& run : runs) rows += run.length;
  if (runs.size() * 4 < rows * 3) {
    SortByKey(std::span(runs));
    auto overlap = [](const KeyRun& a, const KeyRun& b) {
      return b.key.high - a.key.high < b.length;
    };
    if (std::ranges::adjacent_find(runs, overlap) == runs.end()) return;
  }
  for (size_t i = 0, count = runs.size(); i < count; ++i) {
    for (uint32_t back = std::exchange(runs[i].length, 1) - 1; back > 0; --back)
      runs.push_back({.key = {.high = runs[i].key.high - back}, .row = runs[i].row - back});
  }
  SortByKey(std::span(runs));
}

std::string Build(const Storage& storage, const iceberg::DataFile& file, const KeySpec& spec,
                  const RowSet& rows) {
  std::vector<KeyRun> runs = ReadKeyRuns(storage, file, spec, rows);
  SortKeyRuns(runs);
  auto all_if_any = [&](auto test) { return std::ranges::any_of(runs, test) ? runs.size() : 0; };
  Header header{.entries = runs.size(),
                .lows = all_if_any([](const KeyRun& run) { return run.key.low != 0; }),
                .lengths = all_if_any([](const KeyRun& run) { return run.length > 1; }),
                .filter_words = spec.ordered ? 0 : (runs.size() / kKeysPerFilterWord) + 1};
  std::vector<uint64_t> filter(header.filter_words);
  for (const KeyRun& run : std::span(runs).first(filter.empty() ? 0 : runs.size()))
    filter[FilterWordOf(run.key.high, filter.size())] |= FilterBitsOf(run.key.high);

  std::string bytes(header.FileBytes(), '\0');
  auto append = [out = bytes.data()](const auto& value) mutable {
    std::memcpy(std::exchange(out, out + sizeof value), &value, sizeof value);
  };
  append(header);
  for (uint64_t word : filter) append(word);
  for (const KeyRun& run : runs) append(run.key.high);
  for (const KeyRun& run : std::span(runs).first(header.lows)) append(run.key.low);
  for (const KeyRun& run : runs) append(run.row);
  for (const KeyRun& run : std::span(runs).first(header.lengths)) append(run.length);
  return bytes;
}

std::string IndexName(const std::string& table_id, const iceberg::DataFile& file,
                      const KeySpec& spec) {
  return Files::CacheName(table_id, file.file_path, spec.Name() + ".index");
}

}  // namespace

KeyIndex KeyIndex::Open(const Files& files, const std::string& table_id,
                        const iceberg::DataFile& file, const KeySpec& spec) {
  if (std::optional<KeyIndex> cached = OpenCached(files, table_id, file, spec)) return *cached;
  KeyIndex index = OfRows(files.storage, file, spec, AllRows(file.record_count));
  files.cache.Put(IndexName(table_id, file, spec), std::string_view(*index.bytes_));
  return index;
}

KeyIndex KeyIndex::OfRows(const Storage& storage, const iceberg::DataFile& file,
                          const KeySpec& spec, const RowSet& rows) {
  KeyIndex index;
  Invariant(index.Attach(arrow::Buffer::FromString(Build(storage, file, spec, rows))),
            "a new index is whole");
  return index;
}

std::optional<KeyIndex> KeyIndex::OpenCached(const Files& files, const std::string& table_id,
                                             const iceberg::DataFile& file, const KeySpec& spec) {
  std::string name = IndexName(table_id, file, spec);
  auto cached = files.cache.FindHot(name);
  if (!cached) return std::nullopt;
  if (KeyIndex index; index.Attach(std::move(cached))) return index;
  files.cache.Remove(name);
  return std::nullopt;
}

bool KeyIndex::IsCached(const Files& files, const std::string& table_id,
                        const iceberg::DataFile& file, const KeySpec& spec) {
  return files.cache.Has(IndexName(table_id, file, spec));
}

void KeyIndex::Find(std::span<const Key> sorted_keys,
                    const std::function<void(size_t, uint32_t)>& found) const {
  if (!lengths_.empty()) return FindInRuns(sorted_keys, found);
  MappedRead read(*bytes_);
  size_t entry = 0;
  for (auto key = sorted_keys.begin(); key != sorted_keys.end();) {
    if (!MayHave(key->high)) {
      ++key;
      continue;
    }
    entry = Seek(entry, *key);
    if (entry == rows_.size()) break;
    if (At(entry) == *key) {
      uint32_t row = rows_[entry++];
      read.RequireIntact();
      found(key - sorted_keys.begin(), row);
    } else if (++key != sorted_keys.end() && filter_.empty() && *key < At(entry)) {
      key = std::lower_bound(key, sorted_keys.end(), At(entry));
    }
  }
  read.RequireIntact();
}

void KeyIndex::FindInRuns(std::span<const Key> sorted_keys,
                          const std::function<void(size_t, uint32_t)>& found) const {
  MappedRead read(*bytes_);
  for (size_t i = 0, entry = 0; i < sorted_keys.size(); ++i) {
    const Key& key = sorted_keys[i];
    entry = Seek(entry, key);
    if (entry == rows_.size()) break;
    uint64_t back = highs_[entry] - key.high;
    if (back >= lengths_[entry] || key.low != At(entry).low) continue;
    uint32_t row = rows_[entry] - static_cast<uint32_t>(back);
    read.RequireIntact();
    found(i, row);
  }
  read.RequireIntact();
}

void KeyIndex::RaiseLows(std::span<KeyedRow> keys) const {
  MappedRead read(*bytes_);
  size_t after = 0;
  for (auto& [key, row] : keys) {
    if (!MayHave(key.high)) continue;
    after = Seek(after, {.high = key.high, .low = UINT64_MAX});
    if (after > 0 && highs_[after - 1] == key.high)
      key.low = std::max(key.low, At(after - 1).low + 1);
  }
  read.RequireIntact();
}

bool KeyIndex::MayHave(uint64_t high) const {
  return filter_.empty() ||
         (FilterBitsOf(high) & ~filter_[FilterWordOf(high, filter_.size())]) == 0;
}

bool KeyIndex::Attach(std::shared_ptr<arrow::Buffer> bytes) {
  Header header;
  auto size = static_cast<uint64_t>(bytes->size());
  if (size < sizeof header) return false;
  MappedRead read(*bytes);
  std::memcpy(&header, bytes->data(), sizeof header);
  if (!read.intact() || header.magic != kMagic || size != header.FileBytes()) return false;
  const auto* words = reinterpret_cast<const uint64_t*>(bytes->data() + sizeof header);
  filter_ = {words, header.filter_words};
  words += header.filter_words;
  highs_ = {words, header.entries};
  lows_ = {words + header.entries, header.lows};
  rows_ = {reinterpret_cast<const uint32_t*>(words + header.entries + header.lows), header.entries};
  lengths_ = {rows_.data() + header.entries, header.lengths};
  bytes_ = std::move(bytes);
  return true;
}

// The first entry at or after `from` that is not less than `key`. With this galloping search, many
// keys cost as much as a merge, and a few keys cost a binary search each.
size_t KeyIndex::Seek(size_t from, const Key& key) const {
  size_t step = 1;
  for (; from + step <= rows_.size() && At(from + step - 1) < key; step *= 2) from += step;
  for (step /= 2; step > 0; step /= 2) {
    if (from + step <= rows_.size() && At(from + step - 1) < key) from += step;
  }
  return from;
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
                  collect, file.data.file_size_in_bytes);
  return remaining - past;
}

}  // namespace tarn::lake
