#include "lake/write/rewrite.h"

#include <algorithm>
#include <cstring>
#include <format>

#include "core/kernels.h"
#include "core/limits.h"
#include "core/row_bytes.h"
#include "core/threads.h"
#include "lake/table/packing.h"

namespace tarn::lake {
namespace {

using BatchConsumer = std::function<void(const BatchPtr&)>;

constexpr std::string_view kRemappingKind = "v1.moves";
constexpr int64_t kSortBucketBytes = kRowGroupBytes / 2;

std::vector<iceberg::Field> StoredFields(const iceberg::TableMetadata& table) {
  std::vector<iceberg::Field> fields = table.schema().fields;
  if (table.has_row_lineage()) {
    iceberg::Type number{.id = iceberg::TypeId::kLong};
    fields.push_back(
        {.id = iceberg::kRowIdId, .name = std::string(iceberg::kRowIdName), .type = number});
    fields.push_back({.id = iceberg::kLastUpdatedSequenceNumberId,
                      .name = std::string(iceberg::kLastUpdatedSequenceNumberName),
                      .type = number});
  }
  return fields;
}

// Fills in the row ids and sequence numbers that the rows have so far inherited from their file.
// Rows of an uncommitted file have none yet, and will inherit them from the new file.
BatchPtr WithLineage(const TableFile& file, const BatchPtr& rows,
                     std::span<const uint32_t> positions) {
  if (!file.data.first_row_id) return rows;
  arrow::ArrayVector columns = rows->columns();
  auto fill = [&](ArrayPtr& column, const auto& inherited) {
    const auto& stored = As<arrow::Int64Array>(*column);
    arrow::Int64Builder builder;
    Check(builder.Reserve(stored.length()));
    for (int64_t i = 0; i < stored.length(); ++i)
      builder.UnsafeAppend(stored.IsValid(i) ? stored.Value(i) : inherited(positions[i]));
    column = Unwrap(builder.Finish());
  };
  fill(columns[columns.size() - 2],
       [first = *file.data.first_row_id](uint32_t position) { return first + position; });
  fill(columns.back(), [&](uint32_t) { return file.sequence_number; });
  return arrow::RecordBatch::Make(rows->schema(), rows->num_rows(), std::move(columns));
}

// Tarn always sorts with nulls as the largest values.
bool HasNullsLargest(const iceberg::SortField& field) {
  return (field.direction == "asc") == (field.null_order == "nulls-last");
}

class Rewriter {
 public:
  Rewriter(const Files& io, const iceberg::TableMetadata& table, std::span<const TableFile> inputs,
           std::stop_token stop)
      : io_(io), table_(table), inputs_(inputs), stop_(std::move(stop)) {}

  Rewritten Run() {
    DataWriter writer(io_, table_, StoredFields(table_), {.track_rows = true});
    auto write = [&](const BatchPtr& rows) { writer.Write(rows); };
    bool sorted = !table_.sort_order().fields.empty();
    if (sorted) {
      ReadSorted(write);
    } else {
      Read(write);
    }
    Rewritten result{.outputs = writer.Finish()};
    if (sorted && std::ranges::all_of(table_.sort_order().fields, HasNullsLargest)) {
      for (iceberg::DataFile& file : result.outputs)
        file.sort_order_id = table_.default_sort_order_id;
    }
    for (uint32_t first = 0; const TableFile& input : inputs_) {
      result.remapping[input.data.file_path] =
          RemappingOf(input, first, writer.runs(), result.outputs);
      first += input.remaining_rows();
    }
    return result;
  }

 private:
  void Read(const BatchConsumer& consume) const {
    SchemaPtr schema = iceberg::ToArrow(StoredFields(table_));
    for (const TableFile& input : inputs_) {
      ReadParquetRows(
          io_.storage, input.data.file_path, schema, input.Remaining(),
          [&](const BatchPtr& rows, std::span<const uint32_t> positions) {
            ThrowIfStopped(stop_);
            consume(table_.has_row_lineage() ? WithLineage(input, rows, positions) : rows);
          },
          input.data.file_size_in_bytes);
    }
  }

  std::vector<int32_t> Ranks() const {
    std::vector<iceberg::Field> fields;
    std::vector<bool> descending;
    for (const iceberg::SortField& field : table_.sort_order().fields) {
      fields.push_back(*table_.schema().Find(field.source_id));
      descending.push_back(field.direction == "desc");
    }
    arrow::RecordBatchVector keys;
    for (const TableFile& input : inputs_) {
      ReadParquetRows(
          io_.storage, input.data.file_path, iceberg::ToArrow(fields), input.Remaining(),
          [&](const BatchPtr& rows, std::span<const uint32_t>) { keys.push_back(rows); },
          input.data.file_size_in_bytes);
    }
    return SortRanks(keys, descending);
  }

  // An external sort: once each row's rank is known, the rows are distributed into buckets of
  // consecutive ranks. The first rows give an estimate of how many fit in memory.
  void ReadSorted(const BatchConsumer& consume) {
    ranks_ = Ranks();
    Buckets buckets(io_.cache);
    int32_t bucket_rows = 0;
    size_t done = 0;
    std::vector<int64_t> bytes_by_rank(ranks_.size());
    Read([&](const BatchPtr& rows) {
      if (bucket_rows == 0) {
        int64_t fitting = kSortBucketBytes * rows->num_rows() / (1 + ByteSize(*rows));
        bucket_rows = static_cast<int32_t>(std::clamp<int64_t>(fitting, 1, kRowGroupRows));
      }
      auto ranks = std::span(ranks_).subspan(done, rows->num_rows());
      done += ranks.size();
      for (auto [rank, bytes] : std::views::zip(ranks, RowBytes(rows->columns(), rows->num_rows())))
        bytes_by_rank[rank] = bytes;
      buckets.Add(rows, ranks | std::views::transform([&](int32_t rank) {
                          return rank / bucket_rows;
                        }) | std::ranges::to<std::vector>());
    });
    buckets.Seal();

    std::vector<int32_t> arrivals(buckets.size());
    std::vector<int32_t> place_in_bucket(ranks_.size());  // By rank.
    for (int32_t rank : ranks_) place_in_bucket[rank] = arrivals[rank / bucket_rows]++;
    for (size_t bucket = 0; bucket < buckets.size(); ++bucket) {
      ThrowIfStopped(stop_);
      size_t first = bucket * bucket_rows;
      ReadInOrder(buckets, bucket, std::span(place_in_bucket).subspan(first, arrivals[bucket]),
                  std::span(bytes_by_rank).subspan(first, arrivals[bucket]), consume);
    }
  }

  // `places` and `sizes` have, for each row in the wanted order, its place in the bucket and its
  // bytes. A bucket that turns out not to fit in memory is split again, by these sizes.
  void ReadInOrder(const Buckets& buckets, size_t bucket, std::span<const int32_t> places,
                   std::span<const int64_t> sizes, const BatchConsumer& consume) const {
    std::vector<std::pair<int64_t, int64_t>> runs;
    ForEachRun(sizes, 2 * kSortBucketBytes,
               [&](int64_t first, int64_t count, int64_t) { runs.emplace_back(first, count); });
    if (runs.size() == 1) {
      arrow::RecordBatchVector parts;
      buckets.Read(bucket, [&](const BatchPtr& rows) { parts.push_back(rows); });
      BatchPtr sorted = Take(JoinBatches(parts), places);
      parts.clear();
      return consume(sorted);
    }
    std::vector<int32_t> run_of(places.size());  // By place in the bucket.
    for (int32_t run = 0; auto [first, count] : runs) {
      for (int32_t place : places.subspan(first, count)) run_of[place] = run;
      ++run;
    }
    Buckets smaller(io_.cache);
    size_t done = 0;
    buckets.Read(bucket, [&](const BatchPtr& rows) {
      ThrowIfStopped(stop_);
      smaller.Add(rows, std::span(run_of).subspan(done, rows->num_rows()));
      done += rows->num_rows();
    });
    smaller.Seal();
    std::vector<int32_t> arrivals(runs.size());
    std::vector<int32_t> place_in_run;  // By place in the bucket.
    place_in_run.reserve(run_of.size());
    for (int32_t run : run_of) place_in_run.push_back(arrivals[run]++);
    for (size_t run = 0; auto [first, count] : runs) {
      std::vector<int32_t> new_places;
      for (int32_t place : places.subspan(first, count)) new_places.push_back(place_in_run[place]);
      ReadInOrder(smaller, run++, new_places, sizes.subspan(first, count), consume);
    }
  }

  // `first` counts the rows of the inputs before this one.
  RowRemapping RemappingOf(const TableFile& input, uint32_t first, std::span<const RowRun> written,
                           std::span<const iceberg::DataFile> outputs) const {
    RowRemapping remapping{.rows = input.Remaining()};
    std::map<uint32_t, uint32_t> own_index;
    RowLocation expected{.file = UINT32_MAX};
    for (uint32_t row = 0, count = input.remaining_rows(); row < count; ++row, ++expected.row) {
      RowLocation at = Locate(written, ranks_.empty() ? first + row : ranks_[first + row]);
      if (std::exchange(expected, at) == at) continue;
      auto [index, added] = own_index.try_emplace(at.file, remapping.outputs.size());
      if (added) remapping.outputs.push_back(outputs[at.file].file_path);
      remapping.runs.push_back({.first = row, .at = {.file = index->second, .row = at.row}});
    }
    return remapping;
  }

  const Files& io_;
  const iceberg::TableMetadata& table_;
  std::span<const TableFile> inputs_;
  std::stop_token stop_;
  std::vector<int32_t> ranks_;  // Empty if the table has no sort order.
};

bool IsWritable(const iceberg::Type& type) {
  return type.id <= iceberg::TypeId::kMap &&
         std::ranges::all_of(type.children, IsWritable, &iceberg::Field::type);
}

// Whether the type contains a struct. That matters because a struct's members are read by name, not
// by id.
bool HasMembers(const iceberg::Type& type) {
  return type.id == iceberg::TypeId::kStruct ||
         std::ranges::any_of(type.children, HasMembers, &iceberg::Field::type);
}

}  // namespace

DeletesByFile RowRemapping::Follow(const RowSet& positions) const {
  std::vector<uint32_t> moved((positions & rows).cardinality());
  (positions & rows).toUint32Array(moved.data());
  std::vector<uint64_t> ranks(moved.size());
  rows.rank_many(moved.data(), moved.data() + moved.size(), ranks.data());
  std::vector<RowSet> by_output(outputs.size());
  for (uint64_t rank : ranks) {
    RowLocation at = Locate(runs, static_cast<uint32_t>(rank - 1));
    by_output[at.file].add(at.row);
  }
  DeletesByFile followed;
  for (auto [path, places] : std::views::zip(outputs, by_output))
    followed[path] = std::move(places);
  return followed;
}

void RowRemapping::Save(const Files& io, const std::string& table_id,
                        const std::string& input) const {
  Packer packer;
  packer.Rows(rows).Text(
      {reinterpret_cast<const char*>(runs.data()), std::span(runs).size_bytes()});
  for (const std::string& path : outputs) packer.Text(path);
  io.cache.Put(Files::CacheName(table_id, input, kRemappingKind), packer.bytes());
}

std::optional<RowRemapping> RowRemapping::Load(const Files& io, const std::string& table_id,
                                               const std::string& input) {
  auto bytes = io.cache.Find(Files::CacheName(table_id, input, kRemappingKind));
  if (!bytes) return std::nullopt;
  Unpacker unpacker(*bytes);
  RowRemapping remapping{.rows = unpacker.Rows()};
  std::string_view runs = unpacker.Text();
  remapping.runs.resize(runs.size() / sizeof(RowRun));
  std::ranges::copy(runs, reinterpret_cast<char*>(remapping.runs.data()));
  while (!unpacker.done()) remapping.outputs.emplace_back(unpacker.Text());
  return remapping;
}

std::optional<std::string> ObstacleToRewriting(const Table& table) {
  const iceberg::TableMetadata& metadata = table.metadata;
  if (metadata.format_version < 2) return "it has format version 1";
  if (metadata.properties.contains(iceberg::kNameMapping)) return "it has a name mapping";
  if (metadata.properties.contains("encryption.key-id")) return "it is encrypted";
  for (const iceberg::Field& field : metadata.schema().fields) {
    if (!IsWritable(field.type))
      return std::format("column {} is of type {}", field.name, TypeName(field.type));
    for (const iceberg::Schema& schema : metadata.schemas) {
      const iceberg::Field* former = schema.Find(field.id);
      if (former && HasMembers(field.type) && former->type != field.type)
        return std::format("the fields of column {} have changed", field.name);
    }
    if (!field.initial_default.is_null()) return std::format("column {} has a default", field.name);
  }
  for (const iceberg::SortField& field : metadata.sort_order().fields) {
    if (field.transform != "identity") return "its sort order has a transform";
  }
  std::optional<std::string> obstacle;
  ForEachLive(table.manifests, [&](const iceberg::ManifestEntry& entry) {
    const iceberg::DataFile& file = entry.data_file;
    if (file.content == iceberg::FileContent::kEqualityDeletes)
      obstacle = "it has equality deletes";
    if (!IsInside(file.file_path, table.entry.location))
      obstacle = file.file_path + " lies outside its folder";
  });
  return obstacle;
}

Rewritten RewriteFiles(const Files& io, const iceberg::TableMetadata& table,
                       std::span<const TableFile> inputs, const std::stop_token& stop) {
  return Rewriter(io, table, inputs, stop).Run();
}

}  // namespace tarn::lake
