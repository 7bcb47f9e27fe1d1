// The dialect for Amazon Redshift, which loads Parquet files from S3 with COPY.
#include <format>
#include <set>

#include "core/crypto.h"
#include "core/text.h"
#include "destinations/postgres_family.h"
#include "storage/storage.h"

namespace tarn::destinations {
namespace {

class Redshift final : public PostgresFamily {
 public:
  Redshift(const Options& options, const Session& session)
      : PostgresFamily(options, session),
        storage_(options.clouds, Cache(session.scratch, 0)),
        folder_(options.staging + "/" + session.id),
        role_(options.iam_role == "default" ? "default" : QuoteWithBackslashes(options.iam_role)) {
    Run("SET timezone = 'UTC'");
    Run("SET extra_float_digits = 2");
  }

  // Redshift puts even quoted names in lower case.
  std::string Stored(const std::string& name) const override {
    return Shortened(AsciiLower(name), 127);
  }
  std::string StoredColumn(const std::string& name) const override {
    static const std::set<std::string> kSystemColumns = {
        "cmax", "cmin", "ctid", "deletexid", "insertxid", "oid", "tableoid", "xmax", "xmin"};
    return Stored(kSystemColumns.contains(Stored(name)) ? name + "_" : name);
  }
  std::string Literal(const std::string& text) const override { return QuoteWithBackslashes(text); }

  iceberg::Type Carried(const iceberg::Type& type) const override {
    using enum iceberg::TypeId;
    // Redshift cannot widen a numeric column, so each has the widest type of its kind from the
    // start.
    if (type.id == kInt) return {kLong};
    if (type.id == kFloat) return {kDouble};
    if (type.id == kDecimal) return {kDecimal, 38, type.scale};
    // COPY cannot read a time of day from Parquet.
    return type.id == kTime ? iceberg::Type{kString} : Warehouse::Carried(type);
  }

  std::string TypeOf(const Column& column) const override {
    using enum iceberg::TypeId;
    const iceberg::Type& type = column.type;
    if (type.id == kDecimal) return std::format("DECIMAL({}, {})", type.precision, type.scale);
    static const std::map<iceberg::TypeId, std::string> kNames = {{kLong, "BIGINT"},
                                                                  {kDouble, "DOUBLE PRECISION"},
                                                                  {kString, "VARCHAR(65535)"},
                                                                  {kBinary, "VARBYTE(1024000)"}};
    return kNames.contains(type.id) ? kNames.at(type.id) : iceberg::TypeName(type);
  }

  std::string Readable(const std::string& value, const iceberg::Type& type) const override {
    return type.id == iceberg::TypeId::kBinary ? std::format("TO_HEX({})", value) : value;
  }

  bool IgnoresTrailingSpaces() const override { return true; }

  ValueLimits LimitsOf(const Column& column) const override {
    return {.most_bytes = column.type.id == iceberg::TypeId::kString ? 65'535 : 1'024'000};
  }

  std::string CreateTable(const TableName& table, const Columns& columns) const override {
    Columns key = KeyOf(columns);
    std::erase_if(key,
                  [](const Column& column) { return column.type.id == iceberg::TypeId::kBinary; });
    return Warehouse::CreateTable(table, columns) +
           (key.empty() ? "" : std::format(" SORTKEY ({})", NameList(key)));
  }

  // Deletes and inserts, since Redshift's MERGE takes no conditions and cannot both update and
  // delete.
  std::vector<std::string> MergeStatements(const Merge& merge) override {
    using enum iceberg::TypeId;
    // The first key column leads the sort key. MIN and MAX do not accept every type.
    Column first = KeyOf(merge.columns).at(0);
    if (!std::ranges::contains(std::array{kLong, kDate, kString}, first.type.id))
      return DeleteAndInsert(merge);
    auto bound = [&](const char* aggregate) {
      return std::format("(SELECT {}({}) FROM {})", aggregate, Quote(first.name), merge.stage);
    };
    return DeleteAndInsert(merge.Within({bound("MIN"), bound("MAX")}));
  }

  // Rows go through a stage, since COPY matches Parquet's columns by position, which schema
  // evolution changes.
  bool CopiesInTransactions() const override { return false; }

  void Copy(const Load& load) override {
    std::string own = folder_ + "/" + RandomUuid();
    std::string prefix = own + "/";
    bool has_rows = false;
    ForEachParquetFile(load, [&](const std::string& bytes, int index) {
      storage_.WriteAtomically(std::format("{}{}.parquet", prefix, index), bytes);
      has_rows = true;
    });
    if (has_rows)
      Run(std::format("COPY {} FROM {} IAM_ROLE {} FORMAT AS PARQUET", load.table, Literal(prefix),
                      role_));
    storage_.RemoveFolder(own);
  }

  // Safe even if an earlier process is still loading these files, since it can no longer commit.
  void TidyUp() override { storage_.RemoveFolder(folder_); }

 private:
  Storage storage_;
  std::string folder_;
  std::string role_;
};

}  // namespace

std::unique_ptr<Warehouse> ConnectRedshift(const Options& options, const Session& session) {
  return std::make_unique<Redshift>(options, session);
}

}  // namespace tarn::destinations
