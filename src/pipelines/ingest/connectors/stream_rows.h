#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/thread_pool.h"
#include "pipelines/ingest/connectors/row_ids.h"
#include "pipelines/ingest/ingest_session.h"
#include "sources/connectors/connector.h"

namespace tarn::pipelines {

// Writes the changes of one connector stream to its table, in batches. A full batch is parsed on
// another thread while the next is gathered.
class StreamRows {
 public:
  StreamRows(IngestSession& session, std::string source);

  void Declare(const connectors::Stream& stream);
  // Returns true if this change has filled a batch.
  bool Add(connectors::Verb verb, std::string_view object);
  void AddFile(std::string_view bytes, const ReadOptions& options, std::string_view beside);
  // Passes all gathered changes to the table.
  void WriteRows();
  void Forget();

 private:
  using Types = std::map<std::string, Evidence>;
  struct Gathered {
    // The number of the first record in this run. Errors use it as a line number.
    int64_t first = 1;
    bool hard = false;
    std::string text;
    std::vector<std::pair<connectors::Verb, size_t>> changes;  // Each with its end in `text`.
  };
  struct Parsed {
    Records records;
    Edits edits;
  };

  static std::vector<Parsed> Parse(const Gathered& gathered, const TableRules& rules,
                                   const Types& types, const std::vector<std::string>& columns);
  void KeyByContent(Declaration& now);
  void RequireWholeRow(RowIds& ids, connectors::Verb verb, std::string_view object);
  void Shape(const connectors::Stream& stream, const Declaration& now);
  void RequirePrivateColumns(const connectors::Stream& stream) const;
  void RefuseStrayColumns(const Records& records) const;
  void Pass(bool overlaps);

  IngestSession& session_;
  std::string source_;
  Types types_;
  std::optional<RowIds> ids_;  // Set if the table's key is a hash of each row's values.
  bool has_warned_of_key_ = false;
  Gathered gathered_;
  Task<std::vector<Parsed>> parsing_;
};

}  // namespace tarn::pipelines
