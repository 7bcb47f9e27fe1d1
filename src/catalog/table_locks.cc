#include "catalog/table_locks.h"

#include <fcntl.h>

#include <cstring>
#include <mutex>
#include <set>

#include "catalog/file_lock.h"
#include "core/crypto.h"
#include "core/error.h"
#include "core/threads.h"

namespace tarn::catalog {
namespace {

// A pin is a shared lock at an offset made of a hash of the table and the time. Tables that share
// a hash merely keep their files longer. Duties lie above all pins.
constexpr int kTimeBits = 43;
constexpr int kPinHashBits = 18;
constexpr int kDutyHashBits = 56;
constexpr int64_t kFirstDuty = int64_t{1} << (kTimeBits + kPinHashBits);
constexpr Duration kLongestPause{20};

int64_t HashOf(const std::string& table_id, int bits) {
  uint64_t hash = 0;
  std::memcpy(&hash, Sha256(table_id).data(), sizeof hash);
  return static_cast<int64_t>(hash >> (64 - bits));
}

struct flock Range(int type, int64_t offset, int64_t length = 1) {
  return {.l_type = static_cast<int16_t>(type),
          .l_whence = SEEK_SET,
          .l_start = offset,
          .l_len = length};
}

bool TryLock(const FileDescriptor& file, struct flock range) {
  if (fcntl(file.get(), F_OFD_SETLK, &range) == 0) return true;
  if (errno != EAGAIN && errno != EACCES) throw SystemError(errno, "lock a table");
  return false;
}

}  // namespace

struct TableLocks::File {
  FileDescriptor descriptor;
  std::mutex mutex;
  std::multiset<int64_t> held;  // The system counts a byte once, however often it is locked.
};

Hold TableLocks::Take(const std::string& table_id, Duty duty, Duration patience,
                      const std::stop_token& stop) {
  int64_t offset =
      kFirstDuty + (static_cast<int64_t>(duty) << kDutyHashBits) + HashOf(table_id, kDutyHashBits);
  File& file = *Opened();
  for (auto start = SteadyClock::now();;) {
    if (std::scoped_lock lock(file.mutex); TryLock(file.descriptor, Range(F_WRLCK, offset)))
      return Releaser(offset);
    auto waited = std::chrono::duration_cast<Duration>(SteadyClock::now() - start);
    Duration pause = duty == Duty::kCommit ? Duration(1) : kLongestPause;
    if (waited >= patience || !Sleep(pause, stop)) return nullptr;
  }
}

Hold TableLocks::Pin(const std::string& table_id) {
  int64_t offset = (HashOf(table_id, kPinHashBits) << kTimeBits) + NowMillis();
  File& file = *Opened();
  std::scoped_lock lock(file.mutex);
  Invariant(TryLock(file.descriptor, Range(F_RDLCK, offset)), "pins are shared");
  return Releaser(offset);
}

std::optional<int64_t> TableLocks::OldestPin(const std::string& table_id) const {
  // A descriptor does not see its own locks.
  FileDescriptor probe = OpenPrivateFile(path_);
  int64_t first = HashOf(table_id, kPinHashBits) << kTimeBits;
  std::optional<int64_t> oldest;
  while (oldest != 0) {
    struct flock range = Range(F_WRLCK, first, oldest.value_or(int64_t{1} << kTimeBits));
    if (fcntl(probe.get(), F_OFD_GETLK, &range) != 0) throw SystemError(errno, "look for pins");
    if (range.l_type == F_UNLCK) break;
    oldest = range.l_start - first;
  }
  return oldest;
}

const std::shared_ptr<TableLocks::File>& TableLocks::Opened() {
  if (!file_) file_ = std::make_shared<File>(OpenPrivateFile(path_));
  return file_;
}

// The caller has the mutex.
Hold TableLocks::Releaser(int64_t offset) {
  file_->held.insert(offset);
  return {file_.get(), [file = file_, offset](void*) {
            std::scoped_lock lock(file->mutex);
            file->held.erase(file->held.find(offset));
            struct flock range = Range(F_UNLCK, offset);
            if (!file->held.contains(offset)) fcntl(file->descriptor.get(), F_OFD_SETLK, &range);
          }};
}

}  // namespace tarn::catalog
