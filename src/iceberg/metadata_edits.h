// What the updates of tables and of views share. Only this folder uses it.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "core/json_members.h"

namespace tarn::iceberg {

// A list of whole numbers.
std::set<int64_t> Ids(const Json& object, const char* key);

// Null if no item of the list has that value.
const Json* FindBy(const Json& list, const char* key, const Json& value);
void RemoveIf(Json& items, const std::function<bool(const Json&)>& goes);

// The id, under `key`, of the item of `list` that is the same but for it. If there is none, `item`
// is added with the next id, which is at least `least`.
int Intern(Json& list, const char* key, Json item, int least = 0);
// -1 stands for the one that the same commit has last added.
int Resolve(int id, const std::optional<int>& last_added, const Json& list, const char* key);

// Carries out the updates that tables and views have alike. False for any other.
bool ApplyCommonUpdate(const Json& update, const char* uuid_key, Json& metadata);

// The type of every field of a schema, at any depth, by id. Throws unless the schema is well formed
// and suits the format version.
std::map<int, Json> FieldTypes(const Json& schema, int format_version);
// The schema with only what counts for telling schemas apart, spelt in one way.
Json NormalSchema(const Json& schema);
// Numbers the fields from 1 as the reference library does. Returns the new ids by the old.
std::map<int, int> AssignFreshIds(Json& schema);

}  // namespace tarn::iceberg
