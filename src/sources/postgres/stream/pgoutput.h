#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sources/database/change_stream.h"
#include "sources/postgres/server.h"
#include "sources/postgres/stream/table_decoder.h"

namespace tarn::postgres {

// How far the WAL has been read.
struct ReplicationOffset {
  std::string origin;  // The server, database, slot and publication to which the offset belongs.
  Lsn position = 0;    // Every transaction whose commit starts before this has been read.
  // The commit position and time of the last transaction received. If the server sends that
  // transaction again, its WAL is still the WAL that was read.
  Lsn last_commit = 0;
  int64_t last_commit_micros = 0;
  int64_t timeline = 0;  // A timeline whose WAL contains `position`, or 0 if none is known.
};
TARN_DECLARE_JSON(ReplicationOffset);

using database::BrokenStream;

// Decodes version 1 of pgoutput's protocol, which sends only whole, committed transactions. Tarn
// requests values as text, because in binary every type has a format of its own.
class PgOutput {
 public:
  // The server's messages start at the slot's `confirmed` position. Transactions before the offset
  // `offset` were read earlier, so they are only checked against the offset, and then dropped.
  PgOutput(ReplicationOffset offset, Lsn confirmed, std::vector<Subscription> subscriptions,
           bool check_text);

  void Decode(std::string_view bytes);
  // Records that the server has sent every transaction that commits before `position`.
  void Reach(Lsn position);
  // Passes the decoded changes to the subscriptions. Decode also does so whenever it has a full
  // batch.
  void Deliver();

  const ReplicationOffset& offset() const { return offset_; }
  // Whether the stream has reached the starting offset, so that further changes are new.
  bool past_offset() const { return past_offset_; }
  bool in_transaction() const { return transaction_.has_value(); }

 private:
  void Begin(WireReader message);
  void Change(char type, WireReader message, Oid announced);
  void Truncate(WireReader message);
  void PassOffset();
  // Makes the next Deliver include the table, and returns it.
  TableDecoder& Changed(TableDecoder& table);
  TableDecoder* Find(Oid oid);

  ReplicationOffset offset_;
  bool past_offset_;
  bool awaiting_last_commit_;
  std::map<Oid, TableDecoder> tables_;
  std::optional<SourceTransaction> transaction_;
  std::set<TableDecoder*> undelivered_;
  int64_t undelivered_bytes_ = 0;
  // The OID in the previous message, if that was a Relation message, and otherwise 0. The server
  // sends a partition's Relation message just before its first change. The change itself names only
  // the root table.
  Oid announced_ = 0;
};

}  // namespace tarn::postgres
