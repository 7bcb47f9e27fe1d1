#pragma once

#include <memory>
#include <span>
#include <string_view>

#include "formats/inference/cell.h"

namespace tarn {

struct JsonMember {
  std::string_view name;
  std::string_view raw_name;  // The name as written, with its escapes but without quotes.
  std::string_view json;      // The value as written, without spaces between its tokens.
  std::string_view text;      // A string's unescaped text. For other values, the same as `json`.
  Spelling spelling = Spelling::kLiteral;

  bool is_null() const { return spelling == Spelling::kLiteral && json == "null"; }
};

// Splits JSON objects into their members, and leaves numbers as they were written. Not thread-safe.
class JsonParser {
 public:
  JsonParser();
  ~JsonParser();

  // Returns the members, which are valid until the next call. The `text` of each scalar is padded,
  // as text_input.h defines it. Throws unless `text` is one object within the limits. The error
  // quotes none of the text, which may be private.
  std::span<const JsonMember> Parse(std::string_view text);

  // Like Parse, but for an object or an array of any size. Nested objects and arrays are left
  // unchecked and as they were written. Each `json` points into `text`.
  std::span<const JsonMember> Skim(std::string_view text);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tarn
