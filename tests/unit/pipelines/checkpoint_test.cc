// Pins the JSON keys of the checkpoint. A lake that a release has stored must still open, so a key
// may be added to these tests, but none may be renamed or removed.
#include "pipelines/checkpoint.h"

#include <gtest/gtest.h>

#include "sources/postgres/snapshot/table_reader.h"
#include "sources/postgres/stream/pgoutput.h"

namespace tarn::pipelines {
namespace {

// Release 0.1.0 wrote these two. They are from the lake in tests/e2e/releases.
constexpr const char* kReleasedConnection = R"(
  {"caught_up_at":1798899270889140,"cursor":{"last_commit":29072128,"last_commit_micros":0,
  "origin":"7726213532522083995/16384/tarn_17ac5d23_shop/16409","position":29072128},
  "disconnected":false,"last_resync":0,"selection":{"exclude":[],"include":["*"]}})";
constexpr const char* kReleasedTable = R"(
  {"copied_at":1798899270921749,"copy":null,"discard_history":false,"dropped_mapping":null,
  "erasure_epoch":0,"erasures_from":"","former":null,"former_until":0,"horizon":null,
  "id":"7f1bcf79-61ad-4b6e-8180-f0974febbbf3","is_rereading":false,
  "location":"s3://stored/lake/shop_public/live-7f1bcf79","mapping":{"appends":false,
  "columns":[{"evidence":{"kinds":0,"scale":0,"whole_digits":0},"for_delta":false,"number":1,
  "own":false,"salt_id":"","source_name":"id"},{"evidence":{"kinds":0,"scale":0,"whole_digits":0},
  "for_delta":false,"number":2,"own":false,"salt_id":"","source_name":"v"}],"ignored":[],
  "layout":{"arrangement":{"deletes":"vectors","delta":true,"partition_by":[{"field_id":1,
  "transform":"bucket[2]"}],"retention":null,"sort_by":[],"version3":true},"columns":[{"id":1,
  "name":"id","required":false,"type":"int"},{"id":2,"name":"v","required":false,
  "type":"string"}],"key":[1],"last_field_id":4,"mode":"live","rescued":{"id":4,
  "name":"_tarn_rescued","required":false,"type":"string"},"system":[{"id":3,
  "name":"_fivetran_synced","required":false,"type":"timestamptz"}]},"private_columns":{},
  "table":16385},"note":"","oid":16385,"position":29072128,"private_as":"","purge":false,
  "shape":{"columns":[{"array":false,"delimiter":44,"fills_old_rows":false,"generated":"",
  "is_enum":false,"modifier":-1,"name":"id","number":1,"scalar":23,"scalar_modifier":-1,"type":23,
  "type_parts":{},"version":"754"},{"array":false,"delimiter":44,"fills_old_rows":false,
  "generated":"","is_enum":false,"modifier":-1,"name":"v","number":2,"scalar":25,
  "scalar_modifier":-1,"type":25,"type_parts":{},"version":"754"}],"file":16385,"key":[1],
  "key_constraint":16392,"last_column_number":2,"name":"live","oid":16385,"partitioned":false,
  "partitions":[],"published_implicitly":false,"publishing":"16409/760/16410","schema":"public"},
  "source":"public.live","status":"streaming","sweep_hidden":false,"target":{"name":"live",
  "name_space":"shop_public"},"violations":{}})";

// The entries below have every key. No value is its member's default, so a key that is no longer
// read shows as a difference too.
constexpr const char* kEveryConnectionKey = R"({
  "source_type": "other", "last_resync": 4, "caught_up_at": 5, "disconnected": true,
  "selection": {"include": ["public.*"], "exclude": ["public.logs"]},
  "cursor": {"origin": "o", "position": 9, "last_commit": 8, "last_commit_micros": 7, "timeline": 2}
})";

constexpr const char* kEveryShapeKey = R"({
  "source_type": "postgres", "oid": 100, "schema": "public", "name": "t", "last_column_number": 2,
  "key": [1], "key_constraint": 101, "file": 102, "partitioned": true, "publishing": "1/2/3",
  "published_implicitly": true,
  "partitions": [[300, {"file": 301, "attachment": "710", "born_empty": true}]],
  "columns": [{
    "number": 1, "name": "id", "type": 791, "modifier": 5, "scalar": 790, "scalar_modifier": 6,
    "array": true, "delimiter": 59, "is_enum": true, "type_parts": {"1": "small"}, "money_scale": 2,
    "generated": "s", "fills_old_rows": true, "version": "700", "unpublished": true,
    "readable": false}],
  "filter": {
    "where": "id > 1", "published": "id > 2", "partitions": [[300, "true"]], "search_path": "app",
    "printed": {"1/2": "id > 2"},
    "columns": [{"number": 1, "name": "id", "type": "text", "collation": "C"}],
    "key": [{"number": 1, "name": "id", "type": "text", "collation": "C"}]}
})";

constexpr const char* kEveryMappingKey = R"({
  "table": 100, "ignored": ["extra"], "private_columns": {"id": 1}, "appends": true,
  "columns": [{
    "number": 1, "source_name": "Id", "salt_id": "s1", "for_delta": true, "own": true,
    "inside": {"hash": ["id.a"], "block": ["id.b"], "salt_id": "s2"}, "past_hashes": {"": ["s0"]},
    "evidence": {"kinds": 2, "whole_digits": 3, "scale": 4, "traits": 1, "century_start": 1950}}],
  "layout": {
    "key": [1], "mode": "soft_delete", "last_field_id": 3,
    "columns": [{"id": 1, "name": "id", "required": true, "type": "long"}],
    "system": [{"id": 2, "name": "_fivetran_deleted", "required": false, "type": "boolean"}],
    "rescued": {"id": 3, "name": "_tarn_rescued", "required": false, "type": "string"},
    "arrangement": {
      "partition_by": [{"field_id": 1, "transform": "bucket[2]"}],
      "sort_by": [{"field_id": 1, "descending": true}], "retention": {"field_id": 1, "millis": 60},
      "deletes": "vectors", "version3": true, "delta": true}}
})";

// Without its shapes and mappings.
constexpr const char* kEveryTableKey = R"({
  "id": "1", "source": "public.t", "oid": 100, "location": "/lake/t", "status": "polled",
  "target": {"name_space": "shop_public", "name": "t"}, "note": "why", "copied_at": 1,
  "violations": {"positive": 2}, "is_rereading": true, "former_until": 3,
  "horizon": {"origin": "o", "xmin": 4}, "dropped_rows": 5, "drop_digest": "d", "erasure_epoch": 6,
  "erasures_from": "2", "private_as": "public.u", "found_paths": ["a.b"], "awaited_paths": ["a.c"],
  "inherited": {"from": ["public.v"], "hash": ["a"], "block": ["b"]},
  "view_inputs": [{"id": 7, "name": "public.w", "derived_from": {"a": true}}],
  "discard_history": true, "sweep_hidden": true, "purge": true, "purge_history": true,
  "copy": {
    "id": "c", "log_continues": true, "log": ["1.arrow"], "log_predates_erasure": true,
    "chunks": [{"range": {"begin": 1, "end": 2}, "horizon": {"origin": "o", "xmin": 4},
                "file_list": "1.avro"}]}
})";

// The two entries as an array, after they have been parsed and stored again.
Json StoredAgain(const Json& connection, const Json& table) {
  std::string table_key = "table/" + table.at("id").get<std::string>();
  SavedState saved =
      ParseCheckpoint({{"connection", connection.dump()}, {table_key, table.dump()}});
  state::Checkpoint entries;
  Store(saved.connection, entries);
  Store(saved.tables.at(0), entries);
  return Json::array({Json::parse(entries.at("connection")), Json::parse(entries.at(table_key))});
}

TEST(StoredCheckpoint, HasExactlyTheseKeys) {
  Json connection = Json::parse(kEveryConnectionKey);
  Json table = Json::parse(kEveryTableKey);
  table["shape"] = table["former"] = table["copy"]["shape"] = Json::parse(kEveryShapeKey);
  table["mapping"] = table["dropped_mapping"] = table["copy"]["mapping"] =
      Json::parse(kEveryMappingKey);
  EXPECT_EQ(Json::diff(Json::array({connection, table}), StoredAgain(connection, table)).dump(),
            "[]");
}

// The pipeline stores these without looking into them.
TEST(StoredCheckpoint, HasExactlyTheseKeysOfPostgres) {
  Json offset = Json::parse(kEveryConnectionKey).at("cursor");
  Json chunk = Json::parse(kEveryTableKey).at("copy").at("chunks").at(0);
  EXPECT_EQ(Json(offset.get<postgres::ReplicationOffset>()), offset);
  EXPECT_EQ(Json(chunk["range"].get<postgres::BlockRange>()), chunk["range"]);
  EXPECT_EQ(Json(chunk["horizon"].get<postgres::Horizon>()), chunk["horizon"]);
}

TEST(StoredCheckpoint, KeepsTheNamesOfStatuses) {
  Json names =
      Json::array({Status::kCopying, Status::kStreaming, Status::kPolled, Status::kFailed,
                   Status::kPaused, Status::kDropped, Status::kExcluded, Status::kIgnored});
  EXPECT_EQ(names.dump(),
            R"(["copying","streaming","polled","failed","paused","dropped","excluded","ignored"])");
}

TEST(StoredCheckpoint, OfTheLastReleaseLosesNoValue) {
  Json connection = Json::parse(kReleasedConnection);
  Json table = Json::parse(kReleasedTable);
  Json again = StoredAgain(connection, table);
  table.erase("position");  // Only the connection's position is stored now.
  for (const Json& change : Json::diff(Json::array({connection, table}), again))
    EXPECT_EQ(change.at("op"), "add") << change;
  EXPECT_EQ(again[0]["source_type"], "postgres");
  EXPECT_EQ(again[1]["shape"]["columns"][0]["readable"], true);
}

}  // namespace
}  // namespace tarn::pipelines
