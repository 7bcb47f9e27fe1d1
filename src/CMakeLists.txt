# Arrow's and the JSON library's headers cost seconds in every file, so they are compiled once.
file(GENERATE OUTPUT headers.cc CONTENT "")
add_library(tarn_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/headers.cc)
target_link_libraries(tarn_headers PRIVATE Arrow::arrow_shared nlohmann_json::nlohmann_json)
set(headers <arrow/api.h> <nlohmann/json.hpp> <algorithm> <chrono> <filesystem> <format>
  <functional> <future> <map> <ranges> <set> <thread>)
target_precompile_headers(tarn_headers PRIVATE ${headers})
# `make lint` precompiles them for clang-tidy.
list(JOIN headers "\n#include " includes)
file(WRITE ${PROJECT_BINARY_DIR}/headers.h "#include ${includes}\n")

function(tarn_reuse_headers target)
  if(NOT CMAKE_DISABLE_PRECOMPILE_HEADERS)
    target_precompile_headers(${target} REUSE_FROM tarn_headers)
  endif()
endfunction()

# A layer is one library, made of a folder and its subfolders. USES names the layers that it may
# include and link. EXCEPT names the subfolders that are layers of their own.
function(tarn_layer folder)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "USES;LIBRARIES;EXCEPT")
  cmake_path(GET folder FILENAME name)
  file(GLOB_RECURSE sources RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS ${folder}/*.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  foreach(subfolder ${layer_EXCEPT})
    list(FILTER sources EXCLUDE REGEX "^${folder}/${subfolder}/")
  endforeach()
  add_library(tarn_${name} STATIC ${sources})
  list(TRANSFORM layer_USES PREPEND tarn_)
  target_link_libraries(tarn_${name} PUBLIC ${layer_USES} PRIVATE ${layer_LIBRARIES})
  tarn_reuse_headers(tarn_${name})
endfunction()

tarn_layer(core LIBRARIES ArrowCompute::arrow_compute_shared spdlog::spdlog lib::crypto
  lib::simdjson)
target_include_directories(tarn_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tarn_core PUBLIC Arrow::arrow_shared nlohmann_json::nlohmann_json)

tarn_layer(clients USES core LIBRARIES lib::adbc_driver_manager lib::crypto lib::curl lib::duckdb
  lib::pq lib::sqlite3 lib::ssh2 lib::ssl lib::sybdb lib::zstd roaring::roaring)
target_compile_definitions(tarn_clients PRIVATE TARN_HTTPFS="${httpfs_path}")
tarn_layer(config USES clients)
target_link_libraries(tarn_config PUBLIC yaml-cpp::yaml-cpp)
tarn_layer(storage USES core clients LIBRARIES lib::aws-cpp-sdk-core lib::aws-cpp-sdk-s3
  lib::aws-cpp-sdk-sts lib::aws-crt-cpp lib::azure-core lib::azure-storage-blobs lib::azure-storage-common
  lib::azure-storage-files-datalake lib::aws-checksums lib::crypto)
tarn_layer(formats USES core storage LIBRARIES Parquet::parquet_shared roaring::roaring lib::expat
  lib::icuuc lib::minizip lib::simdjson lib::xxhash lib::zstd)
tarn_layer(iceberg USES core LIBRARIES roaring::roaring)
tarn_layer(delta USES iceberg)
tarn_layer(state USES core clients storage)
tarn_layer(access USES state)
tarn_layer(lake USES state formats iceberg delta LIBRARIES roaring::roaring lib::xxhash)
tarn_layer(sources/database USES config state)
tarn_layer(sources/postgres USES database)
tarn_layer(sources USES postgres EXCEPT connectors database files kafka postgres webhook)
tarn_layer(sources/files USES formats)
tarn_layer(sources/kafka USES core LIBRARIES lib::rdkafka)
tarn_layer(sources/webhook USES core LIBRARIES lib::crypto)
tarn_layer(sources/connectors USES clients formats)
tarn_embed(tarn_connectors python_runtime ${PROJECT_SOURCE_DIR}/python *.py)
tarn_layer(destinations USES clients formats iceberg)
tarn_layer(spark USES access lake)
tarn_embed(tarn_spark spark_driver ${CMAKE_CURRENT_SOURCE_DIR}/spark driver.py)
tarn_layer(sql USES access lake EXCEPT incremental)
tarn_layer(sql/incremental USES sql)
tarn_layer(pipelines USES incremental lake sources LIBRARIES lib::icui18n lib::icuuc
  EXCEPT ingest materializations models)
tarn_layer(pipelines/models USES pipelines spark)
tarn_layer(pipelines/materializations USES destinations pipelines)
tarn_layer(pipelines/ingest USES pipelines connectors files kafka webhook)
tarn_layer(project USES access ingest materializations models sql)
tarn_layer(service USES access project sql LIBRARIES lib::prometheus-cpp-core)
tarn_layer(rest_catalog USES access project)
tarn_layer(server/pgwire USES sql)
tarn_layer(server/api USES service)
tarn_layer(server USES api pgwire rest_catalog EXCEPT api pgwire)
tarn_embed(tarn_server web ${PROJECT_SOURCE_DIR}/web/site *.html *.css *.js *.svg)
target_compile_definitions(tarn_server PUBLIC TARN_VERSION="${PROJECT_VERSION}")
tarn_layer(cli/table USES core LIBRARIES lib::icuuc)
tarn_layer(cli USES service server table LIBRARIES CLI11::CLI11 indicators::indicators lib::edit
  EXCEPT table)

add_executable(tarn cli/main.cc)
target_link_libraries(tarn PRIVATE tarn_cli)
tarn_order_libraries(tarn)
