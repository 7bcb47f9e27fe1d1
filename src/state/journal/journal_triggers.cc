#include "state/journal/journal_triggers.h"

#include "core/error.h"
#include "core/text.h"

namespace tarn::state {
namespace {

// The other tables are restored as of the last image, or are of no use after a restore.
constexpr std::array kJournaled = {
    "settings", "tables",       "namespaces", "checkpoints", "cursors", "leftovers",
    "erasures", "erased_keys",  "published",  "principals",  "tokens",  "pauses",
    "resyncs",  "inbox_id_log", "usage",      "lineage",     "removals"};

// Rows leave `inbox_id_log` when their ids move to `inbox_ids`, which is not journaled. So a
// restore needs every row that was added since the image, and no delete is recorded.
bool JournalsOnlyInserts(std::string_view table) { return table == "inbox_id_log"; }

// An expression for "+table {columns}" or "-table {key}" of the row that is named `row`.
std::string RecordOf(db::Database& database, const std::string& table, const std::string& row,
                     bool is_new) {
  std::vector<std::string> members;
  for (const db::Row& column : database.Run(
           "SELECT name FROM pragma_table_info(?) WHERE ? OR pk > 0", {table, int64_t{is_new}}))
    members.push_back(std::format("'{0}', {1}.\"{0}\"", column.Text(0), row));
  return std::format("'{}{} ' || json_object({})", is_new ? '+' : '-', table, Join(members, ", "));
}

// A statement that records the row NEW or OLD in the table `journal`.
std::string RecordingStatement(db::Database& database, const std::string& table, bool is_new) {
  const char* row = is_new ? "NEW" : "OLD";
  // Only long-lived tokens are journaled, so that a log-in need not wait for the storage.
  std::string condition =
      table == "tokens"
          ? std::format("(SELECT is_token FROM principals WHERE id = {}.principal)", row)
          : "true";
  return std::format("INSERT INTO journal SELECT NULL, {} WHERE {};",
                     RecordOf(database, table, row, is_new), condition);
}

// Before state version 11, a connector's checkpoint key had a number instead of a name. A restore
// migrates the image first and applies the records afterwards, so they must be renamed as well.
// `key` and the result are SQL expressions.
std::string WithConnectorName(const std::string& key) {
  return std::format(
      "CASE {0} WHEN 'connector/0' THEN 'connector/function' WHEN 'connector/1' THEN "
      "'connector/rest' WHEN 'connector/2' THEN 'connector/singer' WHEN 'connector/3' THEN "
      "'connector/airbyte' WHEN 'connector/4' THEN 'connector/python' ELSE {0} END",
      key);
}

}  // namespace

void AddSharedJournalTriggers(db::Database& database) {
  // The trigger's arguments are the primary key's columns. The character that stands for NUL
  // (state/db/stored_text.h) is written as an escape, because a raw NUL would be invalid JSON once
  // read back.
  database.RunScript(R"sql(
    CREATE OR REPLACE FUNCTION note_change() RETURNS trigger LANGUAGE plpgsql
    SET search_path = tarn AS $$
    DECLARE
      note text;
    BEGIN
      IF NOT EXISTS (SELECT FROM journal_state) THEN RETURN NULL; END IF;
      IF TG_TABLE_NAME = 'tokens' THEN
        PERFORM FROM principals WHERE id = coalesce(NEW.principal, OLD.principal) AND is_token = 1;
        IF NOT FOUND THEN RETURN NULL; END IF;
      END IF;
      FOREACH note IN ARRAY array_remove(ARRAY[
        '-' || TG_TABLE_NAME || ' ' || (
          SELECT jsonb_object_agg(key, value) FROM jsonb_each(to_jsonb(OLD)) WHERE key = ANY (TG_ARGV)),
        '+' || TG_TABLE_NAME || ' ' || to_jsonb(NEW)], NULL)
      LOOP
        INSERT INTO journal VALUES (last_journal_id() + 1, replace(note, U&'\+10FF00', '\u0000'));
      END LOOP;
      PERFORM set_config('tarn.journaled', 't', true);
      RETURN NULL;
    END $$)sql");
  for (const char* table : kJournaled) {
    db::Row key = database
                      .Run(
                          "SELECT string_agg(quote_literal(attname), ',') FROM pg_index JOIN "
                          "pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey) WHERE "
                          "indisprimary AND indrelid = to_regclass(?)",
                          {table})
                      .front();
    database.RunScript(
        std::format("CREATE OR REPLACE TRIGGER journal AFTER INSERT {} ON {} FOR "
                    "EACH ROW EXECUTE FUNCTION note_change({})",
                    JournalsOnlyInserts(table) ? "" : "OR UPDATE OR DELETE", table, key.Text(0)));
  }
  // `inbox_ids` was journaled before there was `inbox_id_log`.
  database.RunScript("DROP TRIGGER IF EXISTS journal ON inbox_ids");
}

void AddJournalTriggers(db::Database& database) {
  for (const char* table : kJournaled) {
    auto add = [&](const char* event, const std::string& statements) {
      database.RunScript(
          std::format("CREATE TRIGGER IF NOT EXISTS journal_{0}_{1} AFTER {1} ON {0} BEGIN {2} END",
                      table, event, statements));
    };
    std::string record_old = RecordingStatement(database, table, false);
    std::string record_new = RecordingStatement(database, table, true);
    add("insert", record_new);
    if (JournalsOnlyInserts(table)) continue;
    add("update", record_old + record_new);
    add("delete", record_old);
  }
}

bool DropJournalTriggers(db::Database& database) {
  auto triggers = database.Run(
      "SELECT name FROM sqlite_schema WHERE type = 'trigger' AND name GLOB 'journal_*'");
  for (const db::Row& trigger : triggers) database.RunScript("DROP TRIGGER " + trigger.Text(0));
  return !triggers.empty();
}

int64_t LastJournalId(db::Database& database) {
  auto rows = database.Run(dynamic_cast<sqlite::Database*>(&database)
                               ? "SELECT seq FROM sqlite_sequence WHERE name = 'journal'"
                               : "SELECT last_journal_id()");
  return rows.empty() ? 0 : rows.front().Integer(0);
}

void ForEachRowAsRecord(sqlite::Database& database,
                        const std::function<void(const std::string&)>& visit) {
  // `sqlite_sequence` comes first, because inserting a row would otherwise create its table's
  // counter.
  std::vector<std::string> tables = {"sqlite_sequence", "leases"};
  tables.insert(tables.end(), kJournaled.begin(), kJournaled.end());
  for (const std::string& table : tables) {
    database.Stream(std::format("SELECT {} FROM {} t", RecordOf(database, table, "t", true), table),
                    [&](TextRow row) { visit(Required(row.front())); });
  }
}

// Goes by column name, so that a record from before a migration leaves new columns at their
// default.
void ApplyJournalRow(db::Database& database, std::string_view record) {
  size_t space = record.find(' ');
  std::string table = QuoteIdentifier(record.substr(1, space - 1));
  std::string row(record.substr(space + 1));
  std::vector<std::string> columns;
  std::vector<std::string> values;
  for (const db::Row& member : database.Run("SELECT key FROM json_each(?)", {row})) {
    columns.push_back(QuoteIdentifier(member.Text(0)));
    values.push_back("?1 ->> " + QuoteLiteral(member.Text(0)));
    if (record.substr(1, space - 1) == "checkpoints" && member.Text(0) == "key")
      values.back() = WithConnectorName(values.back());
  }
  database.Run(record[0] == '+' ? std::format("INSERT OR REPLACE INTO {} ({}) VALUES ({})", table,
                                              Join(columns, ", "), Join(values, ", "))
                                : std::format("DELETE FROM {} WHERE ({}) = ({})", table,
                                              Join(columns, ", "), Join(values, ", ")),
               {row});
}

}  // namespace tarn::state
