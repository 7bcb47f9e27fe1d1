# Every library comes from the environment that environment.yml describes.
find_package(Arrow REQUIRED)
find_package(ArrowCompute REQUIRED)
find_package(Parquet REQUIRED)
find_package(CLI11 REQUIRED)
find_package(indicators REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(roaring REQUIRED)
find_package(spdlog REQUIRED)
find_package(yaml-cpp REQUIRED)

# These have no CMake package of their own. Their headers lie beside Arrow's.
foreach(library adbc_driver_manager aws-checksums aws-cpp-sdk-core aws-cpp-sdk-s3 aws-cpp-sdk-sts aws-crt-cpp
    azure-core azure-storage-blobs azure-storage-common azure-storage-files-datalake crypto curl duckdb edit expat
    icui18n icuuc minizip pq prometheus-cpp-core rdkafka simdjson sqlite3 ssh2 ssl sybdb xxhash
    zstd)
  find_library(${library}_path ${library} REQUIRED NO_SYSTEM_ENVIRONMENT_PATH NO_CMAKE_SYSTEM_PATH)
  add_library(lib::${library} SHARED IMPORTED)
  set_target_properties(lib::${library} PROPERTIES IMPORTED_LOCATION ${${library}_path})
endforeach()

cmake_path(GET duckdb_path PARENT_PATH library_folder)
file(GLOB extension_folders ${library_folder}/../duckdb/extensions/*/*)
find_file(httpfs_path httpfs.duckdb_extension PATHS ${extension_folders} NO_DEFAULT_PATH REQUIRED)
