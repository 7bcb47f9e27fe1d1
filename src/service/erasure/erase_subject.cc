#include "service/erasure/erase_subject.h"

#include <format>

#include "access/audit.h"
#include "core/crypto.h"
#include "core/log.h"
#include "core/text.h"
#include "pipelines/pipeline.h"
#include "service/erasure/conditions/hashed_columns.h"
#include "service/erasure/subject_search.h"
#include "service/erasure/subject_tables.h"
#include "service/external_catalogs/publish_loop.h"
#include "service/operations/tables.h"
#include "state/runs/control_requests.h"

namespace tarn::service {
namespace {

// No message here quotes a value, since errors end up in logs.
void CheckSubjectRequest(const project::Project& project, const ErasureRequest& request) {
  if (!project.subjects.contains(request.subject)) {
    auto kinds = project.subjects | std::views::keys | std::ranges::to<std::vector>();
    throw Error(
        ErrorKind::kUsage, "`subjects` in tarn.yaml has no such kind of person",
        kinds.empty() ? "Add it: see docs/erasure.md." : "It has " + Join(kinds, ", ") + ".");
  }
  if (request.values.empty())
    throw Error(ErrorKind::kUsage, "no value says whom to erase",
                std::format("Run `tarn erase --subject {} VALUE`.", request.subject));
  for (const std::string& value : request.values) {
    if (Trim(value).empty() || !IsUtf8(value))
      throw Error(ErrorKind::kUsage, "a value is empty, or is not UTF-8");
  }
}

state::PersonHashes HashPeople(const project::Project& project, lake::Lake& lake,
                               const ErasureRequest& request,
                               std::span<const SubjectTable> tables) {
  lake::PersonColumns columns{.salts = KnownSalts(project, lake)};
  for (const SubjectTable& table : tables) {
    columns.types.insert(table.types.begin(), table.types.end());
    if (table.types.empty() && !table.is_rejects()) columns.types.insert(iceberg::TypeId::kString);
  }
  Secret salt(lake.catalog().Setting(lake::kErasureSalt));
  state::PersonHashes people;
  for (auto [index, value] : std::views::enumerate(request.values)) {
    auto holds = [&text = value](iceberg::TypeId type) {
      return lake::SpellAs(text, type).has_value();
    };
    if (std::ranges::none_of(columns.types, holds)) {
      throw Error(ErrorKind::kUsage,
                  std::format("value {} does not fit the type of any column that names a {}",
                              index + 1, request.subject));
    }
    people.merge(lake::HashPerson(salt, request.subject, value, columns));
  }
  return people;
}

// Returns why events are still waiting, if any are.
std::optional<Error> TryToDrainInbox(const project::Project& project, lake::Lake& lake,
                                     const std::string& connection) try {
  DrainInbox(project, lake, connection);
  return std::nullopt;
} catch (const Error& error) {
  if (state::Control(lake.catalog(), connection).ReadRequests().paused.empty()) return error;
  return Error(error.kind(), error.what(), std::format("Run `tarn resume {}`.", connection));
}

// Runs before the tables are checked, since events may make a table, its column or its rejects
// appear. Events that are still waiting are reported later, in their table's receipt.
void DrainListedInboxes(const project::Project& project, lake::Lake& lake,
                        const std::string& kind) {
  for (const pipelines::ConnectionOptions& connection : project.connections) {
    std::string prefix = pipelines::LakeName(connection.name, connection.naming) + ".";
    if (std::ranges::any_of(project.subjects.at(kind),
                            [&](const auto& listed) { return listed.first.starts_with(prefix); }))
      TryToDrainInbox(project, lake, connection.name);
  }
}

struct TableReceipt {
  const SubjectTable* table = nullptr;
  ErasureReport report;
  std::optional<Error> failure;  // Once set, no more work is done on the table.
  std::optional<Error> waiting;  // Why events are still in its inbox.
};

void MergeReceipt(DownstreamReceipt& into, const DownstreamReceipt& other) {
  into.counts.files_rewritten += other.counts.files_rewritten;
  into.counts.snapshots_expired += other.counts.snapshots_expired;
  into.files_removed += other.files_removed;
  if (into.remains.empty()) std::tie(into.remains, into.hint) = std::tie(other.remains, other.hint);
}

class SubjectErasure {
 public:
  SubjectErasure(const project::Project& project, lake::Lake& lake, const ErasureRequest& request)
      : project_(project),
        lake_(lake),
        request_(request),
        tables_(FindSubjectTables(project, lake, request.subject)) {}

  ResultTable Preview() {
    auto people =
        std::make_shared<lake::ErasedPeople>(Secret(lake_.catalog().Setting(lake::kErasureSalt)),
                                             HashPeople(project_, lake_, request_, tables_));
    for (const SubjectTable& table : tables_) {
      ErasureReport& report = receipts_.emplace_back(&table).report;
      std::optional<lake::Table> loaded = table.entry ? lake_.Load(table.id) : std::nullopt;
      if (!loaded) continue;
      lake::ErasedSubjects subjects;
      for (const state::SubjectColumn& column : table.columns)
        subjects.columns.emplace_back(column, people);
      FindSubjectRowsIn(lake_, *loaded, {subjects, loaded->metadata.schema().fields}, report);
      AddDownstream(PreviewDownstream(project_, lake_, table.id));
    }
    return Receipts();
  }

  ResultTable Erase() {
    state::PersonHashes people = HashPeople(project_, lake_, request_, tables_);
    {
      std::vector<state::LockGuard> locks = LockTables();
      Record(people);
      for (const SubjectTable& table : tables_) receipts_.emplace_back(&table);
      // Search all tables before finishing any, since a model that reads two of them runs as soon
      // as the first is finished.
      ForEachTable([&](TableReceipt& receipt) { Search(receipt); });
      ForEachTable([&](TableReceipt& receipt) { Finish(receipt); });
    }
    ForEachTable([&](TableReceipt& receipt) {
      if (receipt.table->entry) AddDownstream(EraseDownstream(project_, lake_, receipt.table->id));
    });
    ResultTable output = Receipts();
    if (!output.failed) access::MarkDone(lake_.catalog(), audit_id_);
    output.failed |= !PublishOrLog(project_, lake_);
    return output;
  }

  ResultTable Forget() {
    state::Subjects subjects(lake_.catalog());
    state::PersonHashes wanted = HashPeople(project_, lake_, request_, tables_);
    std::vector<state::LockGuard> locks = LockTables();
    // Finish any interrupted erasure first, which would be impossible once the hashes are
    // forgotten.
    for (const SubjectTable& table : tables_) {
      ErasureReport unused;
      if (table.entry) SearchForSubjects(project_, lake_, *table.entry, unused);
      if (table.entry) FinishErasure(project_, lake_, table.id, unused, {});
    }
    int64_t count = 0;
    lake_.catalog().database().Transact([&] {
      state::PersonHashes known = subjects.People(request_.subject);
      for (const std::string& person : std::views::keys(wanted)) {
        if (!known.contains(person)) continue;
        subjects.Forget(person);
        ++count;
      }
      for (const auto& [id, stored] : subjects.All()) {
        if (HasKind(stored)) subjects.Set(id, stored);
      }
      Audit("forget erased people", count, access::Verdict::kDone);
    });
    if (count < std::ssize(wanted))
      LogWarning("some of these were not erased, or not under this spelling");
    return {.columns = {"subject", "people_forgotten"},
            .rows = {{request_.subject, count}},
            .single = true};
  }

 private:
  bool HasKind(const state::TableSubjects& stored) const {
    return std::ranges::contains(stored.columns, request_.subject, &state::SubjectColumn::kind);
  }

  int64_t Audit(const std::string& action, int64_t people, access::Verdict verdict) {
    return access::Record(
        lake_.catalog(), {.action = action,
                          .target = "subject " + request_.subject,
                          .verdict = verdict,
                          .detail = std::format("people: {}, tables: {}", people, tables_.size())});
  }

  // Locks in order of id, so that two erasures cannot deadlock.
  std::vector<state::LockGuard> LockTables() {
    std::vector<state::LockGuard> locks;
    for (const std::string& id :
         tables_ | std::views::transform(&SubjectTable::id) | std::ranges::to<std::set>()) {
      if (!id.empty()) locks.push_back(AwaitMaintenanceLock(lake_, id));
    }
    return locks;
  }

  // From this transaction on, writers leave the people out, and any process can finish the rest.
  void Record(const state::PersonHashes& people) {
    state::Catalog& catalog = lake_.catalog();
    state::Subjects subjects(catalog);
    catalog.database().Transact([&] {
      subjects.SetListed(project_.subjects);
      subjects.Remember(request_.subject, people);
      for (auto& [id, stored] : subjects.All()) {
        // A dropped table that is no longer listed may yet be synced again.
        if (!HasKind(stored) || std::ranges::contains(tables_, id, &SubjectTable::id)) continue;
        stored.is_searched = false;
        subjects.Set(id, stored);
      }
      for (const SubjectTable& table : tables_) {
        if (table.id.empty()) continue;
        BindSubjectColumns(catalog, table.id, table.columns);
        lake::AddErasureJob(catalog, table.id, {.causes = {request_.subject}});
      }
      audit_id_ = Audit("erase", std::ssize(people), access::Verdict::kIncomplete);
    });
  }

  // A failure in one table does not stop the erasure from the others.
  void ForEachTable(const std::function<void(TableReceipt&)>& step) {
    for (TableReceipt& receipt : receipts_) {
      try {
        if (!receipt.failure) step(receipt);
      } catch (...) {
        receipt.failure = CurrentError();
      }
    }
  }

  void Search(TableReceipt& receipt) {
    const SubjectTable& table = *receipt.table;
    if (table.entry) SearchForSubjects(project_, lake_, *table.entry, receipt.report);
  }

  void Finish(TableReceipt& receipt) {
    const SubjectTable& table = *receipt.table;
    // Drain again, for the events that came just before the erasure was recorded.
    receipt.waiting = TryToDrainInbox(project_, lake_, table.owner);
    if (!table.id.empty()) FinishErasure(project_, lake_, table.id, receipt.report, {});
    if (table.entry || receipt.waiting) return;
    if (table.is_copying || lake_.catalog().IsLeased(table.owner) ||
        lake_.catalog().FindIgnoringCase(ParseTableName(table.name))) {
      throw Error(ErrorKind::kInvalidInput, "its first copy may have read such rows",
                  std::format("Let `tarn sync {}` finish it.", table.owner));
    }
  }

  // A model that reads several of the tables has one receipt.
  void AddDownstream(std::vector<DownstreamReceipt> receipts) {
    for (DownstreamReceipt& receipt : receipts) {
      auto known = std::ranges::find_if(downstream_, [&](const DownstreamReceipt& other) {
        return other.name == receipt.name && other.kind == receipt.kind;
      });
      if (known == downstream_.end()) {
        downstream_.push_back(std::move(receipt));
      } else {
        MergeReceipt(*known, receipt);
      }
    }
  }

  ResultTable Receipts() const {
    ResultTable output{.columns = {"table", "kind", "rows_erased", "keys_remembered",
                                   "files_rewritten", "snapshots_expired", "files_removed",
                                   "complete", "remains"}};
    auto add = [&](const DownstreamReceipt& receipt, const std::string& kind, const Json& rows,
                   const Json& keys) {
      output.rows.push_back({receipt.name, kind, rows, keys, receipt.counts.files_rewritten,
                             receipt.counts.snapshots_expired, receipt.files_removed,
                             receipt.remains.empty() && !request_.dry_run,
                             TextOrNull(receipt.remains)});
      if (receipt.remains.empty() || request_.dry_run) return;
      output.failed = true;
      LogError(std::format("the erasure from {} is not finished: {}\n  {}", receipt.name,
                           receipt.remains,
                           Trim(receipt.hint + " Then run the same erasure again.")));
    };
    if (std::ranges::all_of(receipts_,
                            [](const TableReceipt& each) { return each.report.rows == 0; }))
      LogWarning(
          "no row names these people. Unless they were erased before, check each value's spelling, "
          "and put spaces between values\n  Tarn keeps their future rows out all the same. If a "
          "value was a mistake, run the same command for it with --forget.");
    std::vector<DownstreamReceipt> others = downstream_;
    for (const auto& [table, report, failure, waiting] : receipts_) {
      DownstreamReceipt own{
          .name = table->name, .counts = report.counts, .files_removed = report.files_removed};
      std::optional<Error> remains = failure ? failure : waiting;
      for (const std::string& warning : report.warnings) LogWarning(warning);
      if (!remains) remains = report.left;
      if (!remains && !report.searched_all) remains = UnsearchedWarehouse();
      if (!remains) remains = table->unsearched;
      if (remains) std::tie(own.remains, own.hint) = std::pair(remains->what(), remains->hint());
      // A listed table may also be derived from another, and gets one receipt. A preview drops the
      // derived one, which would only say to list the table.
      auto derived = std::ranges::find_if(others, [&](const DownstreamReceipt& other) {
        return other.name == own.name && other.kind == "derived table";
      });
      if (derived != others.end()) {
        if (!request_.dry_run) MergeReceipt(own, *derived);
        others.erase(derived);
      }
      add(own, table->is_rejects() ? "rejects" : "table", report.rows, report.keys);
    }
    for (const DownstreamReceipt& receipt : others) add(receipt, receipt.kind, nullptr, nullptr);
    return output;
  }

  const project::Project& project_;
  lake::Lake& lake_;
  const ErasureRequest& request_;
  std::vector<SubjectTable> tables_;
  std::vector<TableReceipt> receipts_;
  std::vector<DownstreamReceipt> downstream_;
  int64_t audit_id_ = 0;
};

}  // namespace

ResultTable EraseSubject(const project::Project& project, const ErasureRequest& request) {
  CheckSubjectRequest(project, request);
  // Opened for writing, since a person may be erased before the first sync has created the lake.
  lake::Lake lake(project.lake, request.dry_run ? state::Access::kRead : state::Access::kWrite);
  request.dry_run ? lake.CheckStorage() : lake.ClaimStorage();
  if (!request.dry_run) {
    lake.catalog().EnsureSetting(lake::kErasureSalt, RandomHex(32));
    // Create the salt now, for columns that become hashed later.
    pipelines::WithSalt(lake, {});
  }
  if (!request.dry_run && !request.forget) DrainListedInboxes(project, lake, request.subject);
  SubjectErasure erasure(project, lake, request);
  if (request.dry_run) return erasure.Preview();
  return request.forget ? erasure.Forget() : erasure.Erase();
}

}  // namespace tarn::service
