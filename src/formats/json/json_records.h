// JSON objects as rows, for files and events alike.
#pragma once

#include <deque>
#include <functional>
#include <string>
#include <unordered_map>

#include "formats/json/json_parser.h"
#include "formats/records.h"
#include "formats/text_array_builder.h"
#include "formats/text_input.h"

namespace tarn {

inline constexpr const char* kPackedColumn = "_data";

// Serialises an object as the single value of its row, for `packed`. Without a packer, top-level
// keys become columns.
using JsonPacker = std::function<std::string(std::span<const JsonMember>)>;

// The type that the user has declared for a key, or null.
using DeclaredTypeOf = std::function<TypePtr(const std::string& name)>;

// Gathers objects into a batch.
class JsonRecords {
 public:
  // `known` are the table's columns, which already count towards the limit. If `declared` is given,
  // Add rejects an object that has a value which does not fit its declared type.
  explicit JsonRecords(JsonPacker pack, std::span<const std::string> known = {},
                       DeclaredTypeOf declared = nullptr);

  // Adds one object. If it cannot be a row, it becomes a reject and the result is false.
  bool Add(std::string_view text, int64_t line);

  void AddNulls(int64_t line) { records_.lines.push_back(line); }
  void AddReject(Reject reject) { records_.rejects.push_back(std::move(reject)); }
  const Reject& last_reject() const { return records_.rejects.back(); }

  bool full() const;

  // Returns the rows and rejects that were added since the last call.
  Records Take();

  // Makes room for a batch that will be `factor` times as large as it is now.
  void Expect(double factor);

  // Learns the keys of a batch that a new JsonRecords has made. Returns false, and learns nothing,
  // if this one might have made another batch of the same objects.
  bool TryAdopt(const Records& batch);

 private:
  // Shared by the keys that have the same FoldedName, like `id` and `ID`.
  struct Twins {
    int64_t last_object = -1;
    bool have_met = false;  // One object has had two of them.
  };
  struct Column {
    std::string name;
    TextArrayBuilder texts;
    std::optional<Spelling> spelling;
    bool in_batch = false;
    int64_t last_object = -1;
    std::shared_ptr<Twins> twins;
    TypePtr declared;
  };

  void RequireFit(std::span<const JsonMember> members) const;
  void Match(std::span<const JsonMember> members);
  Column& ColumnOf(std::string_view name);

  JsonPacker pack_;
  DeclaredTypeOf declared_;
  JsonParser parser_;
  std::unordered_map<std::string, std::shared_ptr<Twins>> twins_;
  std::deque<Column> columns_;
  std::unordered_map<std::string_view, Column*> by_name_;
  // The columns of the last object's keys. The next object likely has the same.
  std::vector<Column*> matched_;
  std::vector<Column*> in_batch_;
  Records records_;
  int64_t objects_ = 0;
  int64_t bytes_ = 0;
};

// Receives the unchecked text of each object, and its place: a "line", or an "item" of an array.
using JsonVisitor =
    std::function<void(std::string_view text, std::string_view unit, int64_t place)>;

// Finds the objects in JSON Lines, in arrays, or one after another in any layout. Only in JSON
// Lines can it go on after a malformed object. In the other layouts it may throw.
void SplitJson(TextInput& input, const JsonVisitor& visit);

}  // namespace tarn
