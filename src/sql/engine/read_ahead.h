#pragma once

#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/limits.h"
#include "formats/parquet/column_chunks.h"
#include "storage/background.h"
#include "storage/storage.h"

namespace tarn::sql {

// Watches which ranges of remote Parquet files one statement reads, and fetches into the disk cache
// what it will probably read next: the footers of a table's next files, and the same columns of the
// next row groups. It does nothing until a read misses the cache, and never makes a reader wait or
// fail. Safe to share between threads. Create it with std::make_shared.
class ReadAhead : public std::enable_shared_from_this<ReadAhead> {
 public:
  // The column chunks that were fetched and not read are at most this much, plus as much as the
  // statement has read of that table.
  static constexpr int64_t kFirstGuessBytes = 8 * kMegabyte;
  // The footers that are fetched beyond the file that is being read. The window grows by
  // kFooterStep with each file that the statement opens.
  static constexpr size_t kFooterStep = 8;
  static constexpr size_t kMostFootersAhead = 64;

  struct File {
    Storage storage;
    StoredFile stored;
  };
  struct FileId {
    size_t scan = 0;
    size_t index = 0;
  };

  // Add a table's files in the order in which they will be read. Does no I/O.
  FileId Add(File file);
  File Get(FileId id);

  // Call it before each read.
  void OnRead(FileId id, ByteRange range);
  // Fetches a range that is certain to be read, with several requests at once.
  void Preload(const File& file, ByteRange range) { Queue(Urgency::kNeeded, file, range); }

  // Starts no more requests. Those in flight finish in the background.
  void Stop() { stop_.request_stop(); }

 private:
  enum class ChunkState : uint8_t { kUntouched, kGuessed, kRead };

  // How many of a column's chunks were read, and how many were fetched but not yet read.
  struct ColumnUse {
    int64_t read = 0;
    int64_t guessed = 0;
  };

  // A file near the place that is being read, whose footer has been requested.
  struct NearFile {
    std::optional<std::vector<std::vector<ByteRange>>> row_groups;  // Set once the footer is here.
    std::vector<ColumnUse*> columns;
    std::vector<std::vector<ChunkState>> states;  // By row group and column.
    std::vector<ByteRange> early_reads;           // Those that came before the footer.
    bool is_opened = false;                       // The statement has read from it.
  };

  // The reading of one table.
  struct Scan {
    std::vector<File> files;
    std::map<size_t, NearFile> near;  // By index in `files`.
    std::map<std::string, ColumnUse> columns;
    size_t footers_ahead = 0;
    // The place of the latest read.
    size_t file = 0;
    size_t row_group = 0;
    int64_t read_bytes = 0;
    int64_t guessed_bytes = 0;  // Fetched, and not yet read.
  };

  // These three need `mutex_`.
  void RequestFooter(FileId id);
  void MoveFooterWindow(FileId id);
  void GuessChunks(Scan& scan);

  static void RecordRead(Scan& scan, size_t index, ByteRange range);
  // Marks the chunks of a row group that are worth fetching, and returns their ranges. Those
  // chunks, and the ones that were fetched before, are subtracted from `room`.
  static std::vector<ByteRange> ChooseChunks(Scan& scan, NearFile& file, size_t group,
                                             int64_t& room);
  void LoadFooter(FileId id);
  void Queue(Urgency urgency, const File& file, ByteRange range) const;

  std::stop_source stop_;
  std::mutex mutex_;  // Guards the members below.
  std::map<std::string, size_t, std::less<>> scan_by_folder_;
  std::deque<Scan> scans_;
  bool has_missed_ = false;
};

}  // namespace tarn::sql
