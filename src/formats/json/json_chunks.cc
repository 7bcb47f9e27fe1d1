#include "formats/json/json_chunks.h"

namespace tarn {
namespace {

// After this many objects, a batch's size is estimated from them.
constexpr size_t kObjectsForEstimate = 64;

}  // namespace

JsonChunks::JsonChunks(const JsonPacker& pack, RecordsConsumer consume)
    : consume_(std::move(consume)), in_order_(pack), is_parallel_(!pack) {}

void JsonChunks::Add(const TextInput& input, std::string_view text, int64_t place) {
  if (gathered_.bytes >= kBatchBytes || gathered_.objects.size() >= most_objects_) Queue(false);
  if (!is_parallel_) {
    queue_.Drain();
    return AddInOrder({.text = text, .place = place});
  }
  if (gathered_.windows.empty() || !input.IsHeldBy(gathered_.windows.back()))
    gathered_.windows.push_back(input.Hold());
  gathered_.objects.emplace_back(text, place);
  gathered_.bytes += std::ssize(text);
  // A file that is mostly spaces must not keep all its windows in memory.
  if (gathered_.windows.size() > 3) Queue(false);
}

void JsonChunks::Finish() {
  if (!gathered_.objects.empty()) Queue(true);
  queue_.Drain();
  if (!is_parallel_ || !has_queued_) consume_(in_order_.Take());
}

void JsonChunks::Queue(bool is_last) {
  Chunk chunk = std::exchange(gathered_, {});
  if (!is_last) gathered_.objects.reserve(chunk.objects.size() * 9 / 8);
  if (is_last && !has_queued_) {  // The file is small, and there is nothing to do beside it.
    is_parallel_ = false;
    return Accept(std::move(chunk));
  }
  has_queued_ = true;
  queue_.Add([chunk = std::move(chunk)]() mutable { return Parse(std::move(chunk)); }, is_last);
}

JsonChunks::Chunk JsonChunks::Parse(Chunk chunk) {
  JsonRecords batch(nullptr);
  int64_t bytes = 0;
  for (; chunk.parsed < chunk.objects.size() && !batch.full(); ++chunk.parsed) {
    if (chunk.parsed == kObjectsForEstimate) {
      batch.Expect(std::min(static_cast<double>(chunk.bytes) / static_cast<double>(bytes),
                            static_cast<double>(chunk.objects.size()) / kObjectsForEstimate));
    }
    const Object& object = chunk.objects[chunk.parsed];
    batch.Add(object.text, object.place);
    bytes += std::ssize(object.text);
  }
  chunk.first_batch = batch.Take();
  return chunk;
}

void JsonChunks::Accept(Chunk chunk) {
  is_parallel_ = is_parallel_ && in_order_.TryAdopt(chunk.first_batch);
  std::span<const Object> rest = chunk.objects;
  if (is_parallel_) {
    consume_(std::move(chunk.first_batch));
    rest = rest.subspan(chunk.parsed);
    if (rest.empty()) return;
    most_objects_ = std::min(most_objects_, chunk.parsed);
  }
  for (const Object& object : rest) AddInOrder(object);
  if (!is_parallel_) return;
  consume_(in_order_.Take());
}

void JsonChunks::AddInOrder(const Object& object) {
  if (in_order_.full()) consume_(in_order_.Take());
  in_order_.Add(object.text, object.place);
}

}  // namespace tarn
