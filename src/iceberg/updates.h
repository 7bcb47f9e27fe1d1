// The REST specification's changes to tables and views. They work on the metadata's JSON, so that
// all of it survives, types that Tarn cannot read included. A failed requirement, or an update that
// a retry would mend, throws kConflict. Anything malformed throws kInvalidInput or Json::exception.
// Clients match some of the messages, which therefore are the reference library's.
#pragma once

#include <cstdint>
#include <string>

#include "core/json.h"

namespace tarn::iceberg {

// A table or view that does not exist is null.
void CheckTableRequirements(const Json& table, const Json& requirements);
void CheckViewRequirements(const Json& view, const Json& requirements);

// The metadata of a file, with every member that the updates work on.
Json ParseTable(std::string_view bytes);
Json ParseView(std::string_view bytes);

// The result equals `base` if they change nothing. `base_file` joins the metadata log.
Json UpdateTable(const Json& base, const std::string& base_file, const Json& updates,
                 int64_t now_millis);
Json UpdateView(const Json& base, const Json& updates, int64_t now_millis);

// The updates that make what a CreateTableRequest or CreateViewRequest asks for, but its location.
Json UpdatesToCreateTable(const Json& request);
Json UpdatesToCreateView(const Json& request);

}  // namespace tarn::iceberg
