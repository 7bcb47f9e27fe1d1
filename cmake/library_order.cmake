# At each start, the dynamic loader resolves about 80,000 symbols, and looks for each in the 150
# libraries in the order in which they were loaded. So the libraries that define the most of those
# symbols are linked first, even if only another library uses them. To count the symbols:
#   LD_DEBUG=bindings tarn --version 2>&1 | awk '/binding file/ {print $7}' | sort | uniq -c | sort -rn
function(tarn_order_libraries target)
  set(paths ${duckdb_path} -lstdc++ -lc)
  foreach(name protobuf arrow orc aws-cpp-sdk-core aws-cpp-sdk-s3 crypto google_cloud_cpp_storage
      parquet aws-c-common google_cloud_cpp_common xml2 thrift icuuc opentelemetry_proto aws-crt-cpp
      google_cloud_cpp_rest_internal krb5 azure-storage-blobs spdlog azure-core aws-c-io
      opentelemetry_metrics yaml-cpp re2 arrow_compute zstd)
    # Some are installed only under a versioned name. One that is absent is not needed.
    file(GLOB found ${library_folder}/lib${name}.so ${library_folder}/lib${name}.so.*)
    list(POP_FRONT found first)
    list(APPEND paths ${first})
  endforeach()
  list(JOIN paths "," joined)
  target_link_options(${target} PRIVATE LINKER:--push-state,--no-as-needed,${joined},--pop-state)
endfunction()
