// One request to the Iceberg REST catalog (Call), and the state that all requests share (Context).
#pragma once

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>

#include "access/audit.h"
#include "access/principal.h"
#include "lake/table/lake_pool.h"
#include "storage/vending.h"

namespace tarn::rest {

// How long a request waits for another commit to a table.
inline constexpr Duration kCommitLockTimeout{10'000};

// An error with the name of the exception that clients raise for it.
class Refusal : public Error {
 public:
  Refusal(ErrorKind kind, std::string type, const std::string& message, std::string hint = "")
      : Error(kind, message, std::move(hint)), type_(std::move(type)) {}

  const std::string& type() const { return type_; }

 private:
  std::string type_;
};

Refusal Forbidden(const std::string& message, std::string hint = "");
Refusal AlreadyExists(const std::string& message);

// The connections, locks and caches that all requests share. Safe to share between threads.
class Context {
 public:
  explicit Context(const lake::LakeOptions& options)
      : lakes_(options, state::Access::kWrite, lake::OpenFiles(options)), vendor_(options.clouds) {}

  // Lends a Lake from a pool to one thread. It returns to the pool when the pointer is dropped.
  std::shared_ptr<lake::Lake> Borrow() { return lakes_.Borrow(); }

  // Runs `work` in a transaction. Threads queue here, since SQLite would have them poll.
  void Transact(lake::Lake& lake, const std::function<void()>& work);
  // The mutex on which threads queue before they take a table's commit lock.
  std::mutex& QueueOf(const std::string& table_id);

  // The bytes of a metadata file, as plain JSON.
  std::shared_ptr<const std::string> ReadMetadata(const std::string& location);
  // Returns what `derive` computes from the file at `location`, cached under `kind`.
  std::shared_ptr<const std::string> Cached(const std::string& location, std::string_view kind,
                                            const std::function<std::string()>& derive);

  void NoteCommit(const std::string& principal_id, const std::string& table_id);
  bool HasJustCommitted(const std::string& principal_id, const std::string& table_id);

  Vendor& vendor() { return vendor_; }
  void WarnOnce(const std::string& message);

 private:
  lake::LakePool lakes_;
  Vendor vendor_;
  std::mutex writing_;

  std::mutex mutex_;  // Guards the members below.
  std::array<std::mutex, 1024> queues_;
  std::map<std::string, std::shared_ptr<const std::string>> cached_;
  int64_t cached_bytes_ = 0;
  std::map<std::pair<std::string, std::string>, SteadyClock::time_point> commits_;
  std::set<std::string> warned_;
};

struct Call {
  Context& context;
  lake::Lake& lake;
  access::Principal who;
  access::AuditEntry audit;
  state::TableName name;  // The namespace and the name, as far as the route has them.
  bool view = false;      // Whether the route is about views.
  std::map<std::string, std::string> query;
  Json body;
  bool wants_credentials = false;
  std::string known_etag;

  state::Catalog& catalog() const { return lake.catalog(); }
  std::string Query(const std::string& key) const {
    return query.contains(key) ? query.at(key) : "";
  }

  void RequireReach(const std::string& name_space) const;
  // Runs `work` in one transaction with the audit entry.
  void Write(const std::function<void()>& work) const;
};

struct Answer {
  std::string json;                                // Empty for no content.
  std::shared_ptr<const std::string> shared_json;  // Takes the place of `json`, if it is set.
  std::string etag;
  bool unmodified = false;
};

}  // namespace tarn::rest
