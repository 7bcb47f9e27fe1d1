#pragma once

#include <vector>

#include "formats/json/json_records.h"
#include "formats/parse_queue.h"

namespace tarn {

// Gathers the objects of one file into chunks, and makes batches of them on all cores.
//
// A chunk is parsed without knowing the keys of the chunks before it. That matters only if two keys
// differ in nothing but case or spacing, or if there are too many. From the first such chunk on,
// the file is parsed on this thread. So is a packed file, since a packer is not thread-safe.
class JsonChunks {
 public:
  JsonChunks(const JsonPacker& pack, RecordsConsumer consume);

  // `text` lies in the present window of `input`.
  void Add(const TextInput& input, std::string_view text, int64_t place);
  // Passes on the batches of the full chunks. For when the input has failed.
  void Drain() { queue_.Drain(); }
  // Passes on all that is left. A file with no objects gets one empty batch.
  void Finish();

 private:
  struct Object {
    std::string_view text;
    int64_t place = 0;
  };
  struct Chunk {
    std::vector<HeldText> windows;
    std::vector<Object> objects;
    int64_t bytes = 0;
    Records first_batch;
    size_t parsed = 0;  // How many objects `first_batch` has.
  };

  static Chunk Parse(Chunk chunk);
  void Queue(bool is_last);
  void Accept(Chunk chunk);
  void AddInOrder(const Object& object);

  RecordsConsumer consume_;
  JsonRecords in_order_;  // Knows the keys of all the batches that were passed on.
  bool is_parallel_;
  // Fewer than a batch's most rows if the file has so many keys that kBatchCells is the limit.
  size_t most_objects_ = kRowGroupRows;
  Chunk gathered_;
  bool has_queued_ = false;
  ParseQueue<Chunk> queue_{std::bind_front(&JsonChunks::Accept, this)};
};

}  // namespace tarn
