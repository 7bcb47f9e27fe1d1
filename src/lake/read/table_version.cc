#include "lake/read/table_version.h"

#include <algorithm>

#include "core/error.h"
#include "core/limits.h"

namespace tarn::lake {
namespace {

// A table with no more files is loaded whole, since that is done once for all of its readers.
constexpr int64_t kFewFiles = 256;
constexpr size_t kManifestsPerRead = 16;

constexpr int64_t kKeptBytes = 256 * kMegabyte;
constexpr Duration kKeptUnused = std::chrono::minutes(15);
constexpr Duration kTrimEvery = std::chrono::seconds(1);

// The latest version of each table that has been read lately.
class RecentVersions {
 public:
  struct Kept {
    std::shared_ptr<const TableVersion> version;
    std::vector<std::string> external;  // The locations that its files were checked against.
    SteadyClock::time_point used;
  };

  Kept Find(const std::string& folder) {
    std::scoped_lock lock(mutex_);
    auto found = by_folder_.find(folder);
    if (found != by_folder_.end()) found->second.used = SteadyClock::now();
    Kept kept = found == by_folder_.end() ? Kept() : found->second;
    if (SteadyClock::now() - trimmed_ > kTrimEvery) Trim();
    return kept;
  }

  void Put(const std::string& folder, Kept kept) {
    std::scoped_lock lock(mutex_);
    std::swap(by_folder_[folder], kept);
  }

 private:
  // The table that was used last stays whatever its size, as its next query would load it again.
  void Trim() {
    trimmed_ = SteadyClock::now();
    auto newest_first =
        std::views::iota(by_folder_.begin(), by_folder_.end()) | std::ranges::to<std::vector>();
    std::ranges::sort(newest_first, std::greater(), [](auto kept) { return kept->second.used; });
    int64_t bytes = 0;
    for (auto kept : newest_first) {
      int64_t own = kept->second.version->bytes();
      if (trimmed_ - kept->second.used > kKeptUnused || (bytes > 0 && bytes + own > kKeptBytes)) {
        by_folder_.erase(kept);
      } else {
        bytes += own;
      }
    }
  }

  std::mutex mutex_;  // Guards the rest.
  std::map<std::string, Kept> by_folder_;
  SteadyClock::time_point trimmed_;
};

int64_t MemoryOf(const iceberg::DataFile& file) {
  constexpr int64_t kMapNodeBytes = 72;
  size_t nodes = file.column_sizes.size() + file.value_counts.size() +
                 file.null_value_counts.size() + file.lower_bounds.size() +
                 file.upper_bounds.size();
  return static_cast<int64_t>(sizeof file + file.file_path.size() + (nodes * kMapNodeBytes));
}

int64_t LiveFiles(const iceberg::ManifestFile& manifest) {
  return int64_t{manifest.added_files_count} + manifest.existing_files_count;
}

// In format version 1, the counts of a manifest are optional.
bool HasCounts(const iceberg::ManifestFile& manifest) {
  return LiveFiles(manifest) > 0 ? manifest.added_rows_count + manifest.existing_rows_count > 0
                                 : manifest.deleted_files_count > 0;
}

bool ListsData(const iceberg::ManifestFile& manifest) {
  return manifest.content == iceberg::ManifestContent::kData;
}

// A copy of the manifest with only the live entries that `filter` wants. Null if there are none.
std::shared_ptr<const Manifest> WantedEntries(const std::shared_ptr<const Manifest>& manifest,
                                              const RowFilter& filter) {
  std::vector<const iceberg::ManifestEntry*> live;
  std::vector<RowSummary> summaries;
  ForEachLive({manifest}, [&](const iceberg::ManifestEntry& entry) {
    live.push_back(&entry);
    summaries.emplace_back(entry.data_file);
  });
  std::vector<size_t> wanted = filter(summaries);
  if (wanted.empty()) return nullptr;
  if (wanted.size() == live.size()) return manifest;
  auto part = std::make_shared<Manifest>(manifest->file);
  for (size_t index : wanted) part->entries.push_back(*live[index]);
  return part;
}

// Leaves out the position deletes that name none of the data files in `manifests`.
void DropForeignDeletes(Manifests& manifests) {
  std::set<std::string_view> paths;
  ForEachLive(manifests, [&](const iceberg::ManifestEntry& entry) {
    if (entry.data_file.content == iceberg::FileContent::kData)
      paths.insert(entry.data_file.file_path);
  });
  auto is_foreign = [&](const iceberg::ManifestEntry& entry) {
    const iceberg::DataFile& file = entry.data_file;
    if (file.content != iceberg::FileContent::kPositionDeletes) return paths.empty();
    if (file.referenced_data_file) return !paths.contains(*file.referenced_data_file);
    auto lower = file.lower_bounds.find(iceberg::kDeleteFilePathId);
    auto upper = file.upper_bounds.find(iceberg::kDeleteFilePathId);
    auto first =
        lower == file.lower_bounds.end() ? paths.begin() : paths.lower_bound(lower->second);
    return first == paths.end() || (upper != file.upper_bounds.end() && *first > upper->second);
  };
  for (std::shared_ptr<const Manifest>& manifest : manifests) {
    if (ListsData(manifest->file)) continue;
    auto part = std::make_shared<Manifest>(manifest->file);
    std::ranges::remove_copy_if(manifest->entries, std::back_inserter(part->entries), is_foreign);
    manifest = part;
  }
}

template <typename Work>
decltype(auto) Naming(const state::TableEntry& entry, const Work& work) try {
  return work();
} catch (const Error& error) {
  throw error.Within(entry.name.ToString());
}

RecentVersions& VersionsOfProcess() {
  static RecentVersions recent;
  return recent;
}

std::string VersionKey(const state::TableEntry& entry) { return entry.location + " " + entry.id; }

}  // namespace

std::shared_ptr<const TableVersion> TableVersion::Cached(const Files& io,
                                                         const state::TableEntry& entry) {
  RecentVersions::Kept kept = VersionsOfProcess().Find(VersionKey(entry));
  // Another catalog's table may use the name of a metadata file again.
  bool is_same = kept.version && entry.managed && kept.version->head().entry == entry &&
                 kept.external == io.external;
  return is_same ? kept.version : nullptr;
}

std::shared_ptr<const TableVersion> TableVersion::Current(const Files& io,
                                                          const state::TableEntry& entry) {
  if (std::shared_ptr<const TableVersion> cached = Cached(io, entry)) return cached;
  RecentVersions::Kept kept = VersionsOfProcess().Find(VersionKey(entry));
  Table head{.entry = entry,
             .metadata = Naming(entry, [&] { return ReadMetadata(io.storage, entry); })};
  auto version = std::make_shared<const TableVersion>(std::move(head), kept.version.get());
  VersionsOfProcess().Put(
      VersionKey(entry), {.version = version, .external = io.external, .used = SteadyClock::now()});
  return version;
}

TableVersion::TableVersion(Table head, const TableVersion* earlier)
    : head_(std::make_shared<const Table>(std::move(head))) {
  // After an erasure nothing is taken over, so that the erased values leave the memory too.
  if (earlier && earlier->head().entry.erasure_epoch == head_->entry.erasure_epoch) {
    std::scoped_lock lock(earlier->mutex_);
    known_ = earlier->known_;
    earlier_whole_ = earlier->whole_ ? earlier->whole_ : earlier->earlier_whole_;
  }
  Recount();
}

TableVersion::TableVersion(const Table* loaded)
    : head_(std::shared_ptr<const Table>(), loaded), is_borrowed_(true), whole_(head_) {}

std::shared_ptr<const TableVersion> TableVersion::AtSnapshot(int64_t snapshot_id) const {
  return std::make_shared<TableVersion>(HeadAtSnapshot(head_->entry, head_->metadata, snapshot_id),
                                        this);
}

int64_t TableVersion::CountDataFiles(const Files& io) const {
  if (std::scoped_lock lock(mutex_); !whole_ && std::ranges::all_of(List(io), HasCounts)) {
    auto counts = List(io) | std::views::filter(ListsData) | std::views::transform(LiveFiles);
    return std::ranges::fold_left(counts, int64_t{0}, std::plus());
  }
  return std::ssize(Whole(io).files);
}

int64_t TableVersion::CountRows(const Files& io) const {
  int64_t rows = 0;
  auto is_countable = [](const iceberg::ManifestFile& manifest) {
    return HasCounts(manifest) && (ListsData(manifest) || LiveFiles(manifest) == 0);
  };
  if (std::scoped_lock lock(mutex_); !whole_ && std::ranges::all_of(List(io), is_countable)) {
    for (const iceberg::ManifestFile& manifest : List(io))
      rows += manifest.added_rows_count + manifest.existing_rows_count;
    return rows;
  }
  for (const TableFile& file : Whole(io).files) rows += file.remaining_rows();
  return rows;
}

const Table& TableVersion::Whole(const Files& io) const {
  std::scoped_lock lock(mutex_);
  if (whole_) return *whole_;
  auto all = std::views::iota(size_t{0}, List(io).size()) | std::ranges::to<std::vector>();
  Manifests manifests = Read(io, all);
  whole_ = std::make_shared<const Table>(Naming(head_->entry, [&] {
    return WithManifests(io, *head_, std::move(manifests), earlier_whole_.get());
  }));
  earlier_whole_.reset();
  for (const auto& manifest : whole_->manifests)
    known_[manifest->file.manifest_path].manifest = manifest;
  Recount();
  return *whole_;
}

std::shared_ptr<const Table> TableVersion::Part(const Files& io, const RowFilter& filter) const {
  if (is_borrowed_ || CountDataFiles(io) <= kFewFiles)
    return {std::shared_ptr<const Table>(), &Whole(io)};

  // The lock is not held while `filter` runs, which may take long or wait.
  std::vector<RowSummary> summaries;
  std::vector<std::shared_ptr<const iceberg::DataFile>> statistics;
  {
    std::scoped_lock lock(mutex_);
    for (const iceberg::ManifestFile& file : List(io))
      summaries.emplace_back(file,
                             statistics.emplace_back(known_[file.manifest_path].statistics).get());
  }
  Manifests wanted;
  std::vector<size_t> candidates = filter(summaries);
  for (auto indexes : candidates | std::views::chunk(kManifestsPerRead)) {
    std::unique_lock lock(mutex_);
    Manifests manifests = Read(io, indexes);
    lock.unlock();
    for (const auto& manifest : manifests) {
      std::shared_ptr<const Manifest> part = WantedEntries(manifest, filter);
      if (part) wanted.push_back(part);
      std::scoped_lock relock(mutex_);
      KnownManifest& known = known_[manifest->file.manifest_path];
      if (part) known.manifest = manifest;
      if (!known.statistics && ListsData(manifest->file))
        known.statistics = std::make_shared<const iceberg::DataFile>(
            MergeStatistics(head_->metadata.schema(), *manifest));
    }
  }
  DropForeignDeletes(wanted);
  std::shared_ptr<const Table> known;
  {
    std::scoped_lock lock(mutex_);
    earlier_whole_.reset();
    known = whole_;
    Recount();
  }
  return std::make_shared<const Table>(Naming(
      head_->entry, [&] { return WithManifests(io, *head_, std::move(wanted), known.get()); }));
}

const std::vector<iceberg::ManifestFile>& TableVersion::List(const Files& io) const {
  if (list_) return *list_;
  list_ = Naming(head_->entry, [&] { return ListManifests(io, *head_); });
  std::map<std::string, KnownManifest> listed;
  for (const iceberg::ManifestFile& file : *list_)
    listed.insert(known_.extract(file.manifest_path));
  known_ = std::move(listed);
  return *list_;
}

Manifests TableVersion::Read(const Files& io, std::span<const size_t> indexes) const {
  std::vector<iceberg::ManifestFile> files;
  Manifests known;
  for (size_t index : indexes) {
    const iceberg::ManifestFile& file = files.emplace_back(List(io)[index]);
    if (auto manifest = known_[file.manifest_path].manifest) known.push_back(manifest);
  }
  return Naming(head_->entry,
                [&] { return ReadManifests(io.storage, head_->metadata, files, known); });
}

void TableVersion::Recount() const {
  constexpr int64_t kSnapshotBytes = 2 * kKilobyte;
  constexpr int64_t kFieldBytes = 256;
  int64_t bytes = kSnapshotBytes * (1 + std::ssize(head_->metadata.snapshots));
  for (const iceberg::Schema& schema : head_->metadata.schemas)
    bytes += kFieldBytes * std::ssize(schema.fields);
  for (const KnownManifest& known : std::views::values(known_)) {
    if (known.statistics) bytes += MemoryOf(*known.statistics);
    if (known.manifest && !known.manifest->entries.empty())
      bytes += MemoryOf(known.manifest->entries[0].data_file) * std::ssize(known.manifest->entries);
  }
  if (const auto& whole = whole_ ? whole_ : earlier_whole_) {
    // The deleted rows are held twice: by data file, and by delete file.
    for (const TableFile& file : whole->files)
      bytes += MemoryOf(file.data) + (2 * static_cast<int64_t>(file.deleted.getSizeInBytes()));
  }
  bytes_ = bytes;
}

}  // namespace tarn::lake
