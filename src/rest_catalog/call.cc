#include "rest_catalog/call.h"

#include <format>

#include "core/compression.h"
#include "core/log.h"
#include "lake/commit/external_commit.h"

namespace tarn::rest {
namespace {

constexpr int64_t kCachedBytes = 64 * kMegabyte;
constexpr Duration kJustNow{2000};
constexpr size_t kMostWarnings = 100;

}  // namespace

Refusal Forbidden(const std::string& message, std::string hint) {
  return {ErrorKind::kDenied, "ForbiddenException", message, std::move(hint)};
}

Refusal AlreadyExists(const std::string& message) {
  return {ErrorKind::kConflict, "AlreadyExistsException", message};
}

void Context::Transact(lake::Lake& lake, const std::function<void()>& work) {
  lake.catalog().database().TransactInQueue(writing_, work);
}

std::mutex& Context::QueueOf(const std::string& table_id) {
  return queues_.at(std::hash<std::string>()(table_id) % queues_.size());
}

std::shared_ptr<const std::string> Context::ReadMetadata(const std::string& location) {
  auto read = [&] {
    std::optional<std::string> bytes = lake::ReadOutsideFile(lakes_.files().storage, location);
    if (!bytes)
      throw Error(ErrorKind::kNotFound, "Failed to open input stream for file: " + location);
    return bytes->starts_with("\x1f\x8b") ? Decompress(Compression::kGzip, *bytes)
                                          : std::move(*bytes);
  };
  // The operating system already caches a local file.
  return IsRemote(location) ? Cached(location, "", read)
                            : std::make_shared<const std::string>(read());
}

std::shared_ptr<const std::string> Context::Cached(const std::string& location,
                                                   std::string_view kind,
                                                   const std::function<std::string()>& derive) {
  std::string key = std::format("{}:{}", kind, location);
  {
    std::scoped_lock lock(mutex_);
    if (auto found = cached_.find(key); found != cached_.end()) return found->second;
  }
  auto text = std::make_shared<const std::string>(derive());
  // Only numbered metadata files are cached, since only their names are never reused.
  if (lake::MetadataNumber(location) < 0) return text;
  std::scoped_lock lock(mutex_);
  cached_bytes_ += std::ssize(*text);
  if (cached_bytes_ > kCachedBytes) {
    cached_.clear();
    cached_bytes_ = std::ssize(*text);
  }
  return cached_[key] = text;
}

void Context::NoteCommit(const std::string& principal_id, const std::string& table_id) {
  std::scoped_lock lock(mutex_);
  auto now = SteadyClock::now();
  std::erase_if(commits_, [&](const auto& commit) { return now - commit.second > kJustNow; });
  commits_[{principal_id, table_id}] = now;
}

bool Context::HasJustCommitted(const std::string& principal_id, const std::string& table_id) {
  std::scoped_lock lock(mutex_);
  auto commit = commits_.find({principal_id, table_id});
  return commit != commits_.end() && SteadyClock::now() - commit->second <= kJustNow;
}

void Context::WarnOnce(const std::string& message) {
  std::scoped_lock lock(mutex_);
  if (warned_.size() < kMostWarnings && warned_.insert(message).second) LogWarning(message);
}

void Call::RequireReach(const std::string& name_space) const {
  if (!who.Reaches(name_space))
    throw Forbidden(
        std::format("{} may not use the namespace {}", who.name, state::Dotted(name_space)));
}

void Call::Write(const std::function<void()>& work) const {
  context.Transact(lake, [&] {
    work();
    access::Record(catalog(), audit);
  });
}

}  // namespace tarn::rest
