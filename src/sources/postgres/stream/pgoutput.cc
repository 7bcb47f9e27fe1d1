#include "sources/postgres/stream/pgoutput.h"

namespace tarn::postgres {
namespace {

constexpr const char* kDiverged = "the database was restored to an earlier state";

}  // namespace

TARN_DEFINE_JSON(ReplicationOffset, origin, position, last_commit, last_commit_micros, timeline)

PgOutput::PgOutput(ReplicationOffset offset, Lsn confirmed, std::vector<Subscription> subscriptions,
                   bool check_text)
    : offset_(std::move(offset)),
      past_offset_(confirmed >= offset_.position),
      awaiting_last_commit_(offset_.last_commit_micros != 0 && confirmed <= offset_.last_commit) {
  for (Subscription& subscription : subscriptions) {
    Oid oid = subscription.projection.table.oid;
    tables_.emplace(oid, TableDecoder(std::move(subscription), check_text));
  }
}

void PgOutput::Decode(std::string_view bytes) {
  WireReader message(bytes);
  char type = message.Read<char>();
  Oid announced = std::exchange(announced_, 0);
  switch (type) {
    case 'B':
      return Begin(message);
    case 'C': {
      message.Bytes(1 + sizeof(Lsn));  // The flags, and the start of the commit record.
      transaction_.reset();
      return Reach(message.Read<Lsn>());
    }
    case 'R':
      announced_ = message.Read<Oid>();
      if (TableDecoder* table = Find(announced_)) table->Relation(message);
      return;
    case 'T':
      return Truncate(message);
    case 'I':
    case 'U':
    case 'D':
      return Change(type, message, announced);
    default:  // Origins and type names.
      return;
  }
}

void PgOutput::Reach(Lsn position) {
  if (transaction_ || position < offset_.position) return;
  PassOffset();
  offset_.position = position;
}

void PgOutput::Deliver() {
  undelivered_bytes_ = 0;
  std::set<TableDecoder*> changed = std::exchange(undelivered_, {});
  for (TableDecoder* table : changed) table->Deliver();
}

// Only the commit position shows whether a transaction was read before. The positions of rows can
// go backwards and repeat.
void PgOutput::Begin(WireReader message) {
  auto commit = message.Read<Lsn>();
  auto micros = static_cast<int64_t>(message.Read<uint64_t>() + kEpochMicros);
  transaction_ = {.position = commit, .id = message.Read<uint32_t>(), .commit_micros = micros};
  if (commit >= offset_.position) {
    PassOffset();
    offset_.last_commit = commit;
    offset_.last_commit_micros = micros;
  } else if (commit == offset_.last_commit && micros == offset_.last_commit_micros) {
    awaiting_last_commit_ = false;
  } else if (commit >= offset_.last_commit) {
    throw BrokenStream(kDiverged);
  }
}

void PgOutput::Change(char type, WireReader message, Oid announced) {
  if (!past_offset_ || !transaction_) return;
  auto oid = message.Read<Oid>();
  TableDecoder* table = Find(oid);
  // A table can be attached as a partition and detached again between two reads of the catalogs. It
  // then keeps rows that the stream reported for the root table, so both tables get a gap.
  if (announced != 0 && announced != oid && !(table && table->KnowsPartition(announced))) {
    for (TableDecoder* affected : {table, Find(announced)}) {
      if (affected) Changed(*affected).Mark(Operation::kGap, *transaction_);
    }
  }
  if (!table) return;
  int64_t before = table->bytes();
  Changed(*table).Change(type, message, *transaction_);
  undelivered_bytes_ += table->bytes() - before;
  // The limit grows with the number of tables. If many tables shared one batch's worth of bytes,
  // each would get only a few rows.
  int64_t enough = std::clamp(std::ssize(tables_) * 64 * kKilobyte, kBatchBytes, 4 * kBatchBytes);
  if (undelivered_bytes_ >= enough || table->bytes() >= kBatchBytes) Deliver();
}

void PgOutput::Truncate(WireReader message) {
  auto count = message.Read<uint32_t>();
  message.Read<char>();  // CASCADE and RESTART IDENTITY.
  for (; count > 0; --count) {
    TableDecoder* table = Find(message.Read<Oid>());
    if (table && past_offset_ && transaction_)
      Changed(*table).Mark(Operation::kTruncate, *transaction_);
  }
}

void PgOutput::PassOffset() {
  if (awaiting_last_commit_) throw BrokenStream(kDiverged);
  past_offset_ = true;
}

TableDecoder& PgOutput::Changed(TableDecoder& table) { return **undelivered_.insert(&table).first; }

TableDecoder* PgOutput::Find(Oid oid) {
  auto table = tables_.find(oid);
  return table == tables_.end() ? nullptr : &table->second;
}

}  // namespace tarn::postgres
