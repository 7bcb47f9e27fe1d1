#include "sql/engine/read_ahead.h"

#include <algorithm>

#include "core/error.h"
#include "storage/file_blocks.h"

namespace tarn::sql {
namespace {

// For each chunk of a column that is read after the first, this many more may be fetched. So a
// look-up that reads one row group fetches no others.
constexpr int64_t kGuessesPerRead = 8;
constexpr size_t kMostGroupsAhead = 128;
// No more footers are fetched ahead while those in memory describe this many column chunks.
constexpr size_t kMostChunksKnown = 100'000;

// Iceberg's writers put a table's files below its `data` folder. Other files are taken for one
// table, which only makes the guesses worse.
std::string_view TableFolderOf(std::string_view location) {
  size_t data = location.rfind("/data/");
  return location.substr(0, data == std::string_view::npos ? 0 : data);
}

// The end of a file, which covers what DuckDB and Arrow read at first to find its footer. A small
// file is fetched whole, which saves a round trip.
ByteRange TailOf(const StoredFile& file) {
  if (file.bytes <= 2 * kCacheBlockBytes) return {.bytes = file.bytes};
  return ByteRange::Between(
      file.bytes - std::clamp(file.bytes / 500, 64 * kKilobyte, kCacheBlockBytes), file.bytes);
}

ByteRange WholeBlocksOf(ByteRange range) {
  return ByteRange::Between(
      range.offset / kCacheBlockBytes * kCacheBlockBytes,
      (range.end() + kCacheBlockBytes - 1) / kCacheBlockBytes * kCacheBlockBytes);
}

// A small chunk costs a block all the same.
int64_t CostOf(ByteRange chunk) { return std::max(chunk.bytes, kCacheBlockBytes); }

// Joins the ranges whose blocks are adjacent, so that they share requests.
std::vector<ByteRange> JoinRanges(std::vector<ByteRange> ranges) {
  std::ranges::sort(ranges, {}, &ByteRange::offset);
  std::vector<ByteRange> joined;
  for (ByteRange range : ranges) {
    range = WholeBlocksOf(range);
    if (joined.empty() || range.offset > joined.back().end()) {
      joined.push_back(range);
    } else {
      joined.back().bytes = std::max(joined.back().end(), range.end()) - joined.back().offset;
    }
  }
  return joined;
}

}  // namespace

ReadAhead::FileId ReadAhead::Add(File file) {
  std::scoped_lock lock(mutex_);
  std::string_view folder = TableFolderOf(file.stored.location);
  auto found = scan_by_folder_.find(folder);
  if (found == scan_by_folder_.end()) {
    found = scan_by_folder_.emplace(folder, scans_.size()).first;
    scans_.emplace_back();
  }
  std::vector<File>& files = scans_[found->second].files;
  files.push_back(std::move(file));
  return {.scan = found->second, .index = files.size() - 1};
}

ReadAhead::File ReadAhead::Get(FileId id) {
  std::scoped_lock lock(mutex_);
  return scans_.at(id.scan).files.at(id.index);
}

void ReadAhead::OnRead(FileId id, ByteRange range) {
  std::scoped_lock lock(mutex_);
  Scan& scan = scans_.at(id.scan);
  const auto& [storage, stored] = scan.files.at(id.index);
  if (storage.read_ahead_bytes() < kCacheBlockBytes) return;
  if (!has_missed_) {
    if (storage.IsCached(stored, range)) return;
    has_missed_ = true;
    // A join opens its tables one after another.
    for (size_t other = 0; other < std::min(scans_.size(), kMostFootersAhead); ++other) {
      if (other != id.scan) RequestFooter({.scan = other});
    }
  }
  RequestFooter(id);
  NearFile& file = scan.near.at(id.index);
  if (!std::exchange(file.is_opened, true)) MoveFooterWindow(id);
  if (range.end() >= stored.bytes) return;  // A read of the footer reveals no column.
  if (!file.row_groups) return file.early_reads.push_back(range);
  RecordRead(scan, id.index, range);
  GuessChunks(scan);
}

void ReadAhead::RequestFooter(FileId id) {
  if (!scans_[id.scan].near.try_emplace(id.index).second) return;
  RunInBackground(Urgency::kGuess, stop_.get_token(), [weak = weak_from_this(), id] {
    if (std::shared_ptr<ReadAhead> self = weak.lock()) self->LoadFooter(id);
  });
}

void ReadAhead::MoveFooterWindow(FileId id) {
  Scan& scan = scans_[id.scan];
  scan.footers_ahead = std::min(scan.footers_ahead + kFooterStep, kMostFootersAhead);
  size_t chunks = 0;
  for (const auto& [index, file] : scan.near) chunks += file.states.size() * file.columns.size();
  bool is_full = chunks > kMostChunksKnown;
  // DuckDB's other threads may still be reading earlier files.
  size_t behind = is_full ? 2 : kMostFootersAhead;
  std::erase_if(scan.near, [&](const auto& entry) {
    return entry.first + behind < id.index || entry.first > id.index + (2 * kMostFootersAhead);
  });
  auto fitting =
      static_cast<size_t>(scan.files[id.index].storage.read_ahead_bytes() / kCacheBlockBytes);
  size_t ahead = is_full ? 1 : std::min(scan.footers_ahead, fitting);
  for (size_t index = id.index; index < std::min(id.index + 1 + ahead, scan.files.size()); ++index)
    RequestFooter({.scan = id.scan, .index = index});
}

void ReadAhead::LoadFooter(FileId id) {
  auto [storage, stored] = Get(id);
  ColumnChunks chunks;
  try {
    storage.Preload(stored, TailOf(stored));
    chunks = ReadColumnChunks(storage.Open(stored.location, stored.bytes));
  } catch (...) {
    // The file is passed over. If the statement needs it, its own read reports the failure.
    chunks = {};
  }
  std::scoped_lock lock(mutex_);
  Scan& scan = scans_[id.scan];
  auto found = scan.near.find(id.index);
  if (found == scan.near.end() || found->second.row_groups) return;
  NearFile& file = found->second;
  for (const std::string& column : chunks.columns) file.columns.push_back(&scan.columns[column]);
  file.states.assign(chunks.row_groups.size(), std::vector<ChunkState>(chunks.columns.size()));
  file.row_groups = std::move(chunks.row_groups);
  for (ByteRange range : file.early_reads) RecordRead(scan, id.index, range);
  file.early_reads.clear();
  GuessChunks(scan);
}

void ReadAhead::RecordRead(Scan& scan, size_t index, ByteRange range) {
  NearFile& file = scan.near.at(index);
  for (size_t group = 0; group < file.states.size(); ++group) {
    const std::vector<ByteRange>& chunks = Required(file.row_groups)[group];
    for (size_t column = 0; column < chunks.size(); ++column) {
      int64_t middle = chunks[column].offset + (chunks[column].bytes / 2);
      if (middle < range.offset || middle >= range.end()) continue;
      scan.file = index;
      scan.row_group = group;
      ChunkState before = std::exchange(file.states[group][column], ChunkState::kRead);
      if (before == ChunkState::kRead) continue;
      ++file.columns[column]->read;
      scan.read_bytes += CostOf(chunks[column]);
      if (before != ChunkState::kGuessed) continue;
      --file.columns[column]->guessed;
      scan.guessed_bytes -= CostOf(chunks[column]);
    }
  }
}

std::vector<ByteRange> ReadAhead::ChooseChunks(Scan& scan, NearFile& file, size_t group,
                                               int64_t& room) {
  std::vector<ByteRange> chosen;
  for (size_t column = 0; column < file.columns.size(); ++column) {
    ColumnUse& use = *file.columns[column];
    ChunkState& state = file.states[group][column];
    ByteRange chunk = Required(file.row_groups)[group][column];
    if (state == ChunkState::kGuessed) room -= CostOf(chunk);
    if (state != ChunkState::kUntouched || use.guessed >= (use.read - 1) * kGuessesPerRead ||
        CostOf(chunk) > std::min(room, kFirstGuessBytes + scan.read_bytes - scan.guessed_bytes))
      continue;
    state = ChunkState::kGuessed;
    ++use.guessed;
    scan.guessed_bytes += CostOf(chunk);
    room -= CostOf(chunk);
    chosen.push_back(chunk);
  }
  return chosen;
}

void ReadAhead::GuessChunks(Scan& scan) {
  // What lies ahead must fit in the cache, or it would be evicted before it is read.
  int64_t room = scan.files[scan.file].storage.read_ahead_bytes();
  size_t groups_left = kMostGroupsAhead;
  for (size_t index = scan.file; room > 0 && groups_left > 0; ++index) {
    auto found = scan.near.find(index);
    if (found == scan.near.end() || !found->second.row_groups) return;
    NearFile& file = found->second;
    std::vector<ByteRange> chosen;
    for (size_t group = index == scan.file ? scan.row_group : 0;
         group < file.states.size() && room > 0 && groups_left > 0; ++group, --groups_left)
      std::ranges::copy(ChooseChunks(scan, file, group, room), std::back_inserter(chosen));
    for (ByteRange range : JoinRanges(std::move(chosen)))
      Queue(Urgency::kGuess, scan.files[index], range);
  }
}

void ReadAhead::Queue(Urgency urgency, const File& file, ByteRange range) const {
  range = WholeBlocksOf(range);
  for (int64_t offset = range.offset; offset < range.end(); offset += kFetchBytes) {
    ByteRange part{.offset = offset, .bytes = std::min(kFetchBytes, range.end() - offset)};
    if (file.storage.IsCached(file.stored, part)) continue;
    RunInBackground(urgency, stop_.get_token(),
                    [file, part] { file.storage.Preload(file.stored, part); });
  }
}

}  // namespace tarn::sql
