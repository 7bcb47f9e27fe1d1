// The one file that includes simdjson, which takes long to compile.
#include "formats/json/json_parser.h"

#include <simdjson.h>

#include "core/json_members.h"
#include "core/text.h"
#include "formats/records.h"
#include "formats/text_input.h"

namespace tarn {
namespace {

namespace ondemand = simdjson::ondemand;
using ondemand::json_type;

static_assert(simdjson::SIMDJSON_PADDING >= kTextPadding);

// Whether a token is a number with no exponent, and surely valid. It must be followed by padding.
inline bool IsSimpleNumber(std::string_view token) {
  constexpr size_t kLongest = 300;  // A double holds up to 308 digits before the point.
  const char* first = token.begin() + (token.starts_with('-') ? 1 : 0);
  const char* at = first;
  while (IsDigit(*at)) ++at;
  if (at == first || (*first == '0' && at > first + 1)) return false;
  if (*at == '.' && IsDigit(at[1])) {
    ++at;
    while (IsDigit(*at)) ++at;
  }
  return at == token.end() && token.size() <= kLongest &&
         (*at == ',' || *at == '}' || *at == ']' || *at == ' ');
}

[[gnu::always_inline]] inline std::string_view TokenOf(ondemand::value& scalar) {
  std::string_view token = scalar.raw_json_token();
  while (!token.empty() && static_cast<unsigned char>(token.back()) <= ' ') token.remove_suffix(1);
  return token;
}

// Returns a string's unescaped text, and the token of any other scalar. simdjson validates a value
// only when it is read, so this reads even the values that it discards. In a text without a
// backslash, its first pass has already validated every string.
[[gnu::always_inline]] inline std::string_view ScalarText(ondemand::value& value, json_type type,
                                                          std::string_view token,
                                                          bool has_escapes) {
  if (type == json_type::string) {
    if (has_escapes) return value.get_string();
    std::ignore = static_cast<ondemand::raw_json_string>(value.get_raw_json_string());
    return {token.begin() + 1, token.end() - 1};
  }
  if (type == json_type::number) {
    if (!IsSimpleNumber(token)) std::ignore = static_cast<double>(value.get_double());
  } else if (type == json_type::boolean) {
    std::ignore = static_cast<bool>(value.get_bool());
  } else if (!static_cast<bool>(value.is_null())) {
    throw simdjson::simdjson_error(simdjson::TAPE_ERROR);
  }
  return token;
}

// Each view is assigned from a local. Copying one member to another right after it was written
// stalls the processor, which took most of the time of parsing.
[[gnu::always_inline]] inline void ReadScalar(ondemand::value& value, json_type type,
                                              bool has_escapes, JsonMember& member) {
  std::string_view token = TokenOf(value);
  member.json = token;
  member.text = ScalarText(value, type, token, has_escapes);
  member.spelling = type == json_type::string ? Spelling::kString : Spelling::kLiteral;
}

// Validates the values of one text, and writes nested ones without the spaces between their tokens.
class Compactor {
 public:
  // `to` has room for the whole text, and for padding.
  Compactor(char* to, bool has_escapes) : to_(to), has_escapes_(has_escapes) {}

  std::string_view Compact(ondemand::value& value, json_type type) {
    const char* begin = to_;
    AppendNested(value, type, 1);
    return {begin, to_};
  }

 private:
  [[gnu::always_inline]] void AppendItem(ondemand::value& value, int depth) {
    json_type type = value.type();
    if (type == json_type::object || type == json_type::array) {
      AppendNested(value, type, depth);
    } else {
      std::string_view token = TokenOf(value);
      ScalarText(value, type, token, has_escapes_);
      Append(token);
    }
    *to_++ = ',';
  }

  void AppendNested(ondemand::value& value, json_type type, int depth) {
    Demand(depth < kMostNesting, "it is nested more than {} deep, which is the limit",
           kMostNesting);
    if (type == json_type::array) {
      *to_++ = '[';
      for (ondemand::value item : value.get_array()) AppendItem(item, depth + 1);
    } else {
      *to_++ = '{';
      for (ondemand::field field : value.get_object()) {
        std::string_view key = field.escaped_key();
        Append({key.begin() - 1, key.end() + 1});
        *to_++ = ':';
        if (has_escapes_) std::ignore = static_cast<std::string_view>(field.unescaped_key());
        AppendItem(field.value(), depth + 1);
      }
    }
    if (to_[-1] == ',') --to_;
    *to_++ = type == json_type::array ? ']' : '}';
  }

  void Append(std::string_view padded) {
    CopyPadded(padded, to_);
    to_ += padded.size();
  }

  char* to_;
  bool has_escapes_;
};

// Whether the text has NaN or Infinity outside its strings, as Python's json module writes them.
bool HasNonFiniteNumber(std::string_view text) {
  bool in_string = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (in_string && text[i] == '\\') {
      ++i;
    } else if (text[i] == '"') {
      in_string = !in_string;
    } else if (std::string_view rest = text.substr(i);
               !in_string && (rest.starts_with("NaN") || rest.starts_with("Infinity"))) {
      return true;
    }
  }
  return false;
}

Error NotJson(const simdjson::simdjson_error& failure, std::string_view text) {
  if (failure.error() != simdjson::UTF8_ERROR && HasNonFiniteNumber(text)) {
    return {ErrorKind::kInvalidInput, "it has NaN or Infinity, which is not valid JSON",
            "Write null instead. Python's json.dumps writes these unless allow_nan is False."};
  }
  std::string_view cause = failure.what();
  cause.remove_prefix(cause.find(": ") + 2);
  return {ErrorKind::kInvalidInput,
          failure.error() == simdjson::UTF8_ERROR
              ? "it is not UTF-8"
              : std::format("it is not valid JSON: {}", cause.substr(0, cause.find('.')))};
}

}  // namespace

struct JsonParser::State {
  ondemand::parser parser;
  std::string padded;
  std::vector<JsonMember> members;
  std::string nested;

  // Starts on a copy of `text`, which has the padding that simdjson needs.
  simdjson::simdjson_result<ondemand::document> Begin(std::string_view text) {
    size_t size = text.size() + simdjson::SIMDJSON_PADDING;
    if (padded.size() < size) padded.resize(size);
    std::memset(std::ranges::copy(text, padded.data()).out, ' ', simdjson::SIMDJSON_PADDING);
    return parser.iterate(padded.data(), text.size(), size);
  }
};

JsonParser::JsonParser() : state_(std::make_unique<State>()) {}
JsonParser::~JsonParser() = default;

std::span<const JsonMember> JsonParser::Parse(std::string_view text) try {
  auto& [parser, padded, members, nested] = *state_;
  Demand(std::ssize(text) <= kRecordBytes, "it is longer than {} MB, which is the limit",
         kRecordBytes / kMegabyte);
  ondemand::document document = state_->Begin(text);
  bool has_escapes = text.contains('\\');
  if (nested.size() < padded.size()) nested.resize(padded.size());
  Compactor compactor(nested.data(), has_escapes);
  Demand(static_cast<json_type>(document.type()) == json_type::object, "it is not a JSON object");
  // The members are overwritten, which is faster than making them anew. Skim may have left more.
  if (members.size() > kMostColumns) members.clear();
  size_t count = 0;
  for (ondemand::field field : document.get_object()) {
    if (count == members.size()) {
      Demand(count < kMostColumns, "it has more than {} keys, which is the limit", kMostColumns);
      members.emplace_back();
    }
    JsonMember& member = members[count++];
    std::string_view name = field.escaped_key();
    member.raw_name = name;
    if (has_escapes) name = field.unescaped_key();
    member.name = name;
    if (name.size() > kColumnNameBytes)
      Demand(false, "a key has more than {} bytes, which is the limit", kColumnNameBytes);
    ondemand::value& value = field.value();
    json_type type = value.type();
    if (type == json_type::object || type == json_type::array) {
      std::string_view json = compactor.Compact(value, type);
      member.json = json;
      member.text = json;
      member.spelling = Spelling::kPlain;
    } else {
      ReadScalar(value, type, has_escapes, member);
    }
  }
  Demand(document.at_end(), "it is not valid JSON: more follows the object");
  return std::span(members).first(count);
} catch (const simdjson::simdjson_error& failure) {
  throw NotJson(failure, text);
}

std::span<const JsonMember> JsonParser::Skim(std::string_view text) try {
  auto& [parser, padded, members, nested] = *state_;
  ondemand::document document = state_->Begin(text);
  members.clear();
  auto skim = [&](ondemand::value& value, JsonMember& member) {
    json_type type = value.type();
    if (type == json_type::object || type == json_type::array) {
      member.text = member.json = value.raw_json();
      member.spelling = Spelling::kPlain;
    } else {
      ReadScalar(value, type, /*has_escapes=*/true, member);
    }
    member.json = text.substr(member.json.data() - padded.data(), member.json.size());
  };
  if (static_cast<json_type>(document.type()) == json_type::array) {
    for (ondemand::value item : document.get_array()) skim(item, members.emplace_back());
  } else {
    for (ondemand::field field : document.get_object()) {
      JsonMember& member = members.emplace_back();
      member.name = field.unescaped_key();
      skim(field.value(), member);
    }
  }
  Demand(document.at_end(), "it is not valid JSON: more follows its end");
  return members;
} catch (const simdjson::simdjson_error& failure) {
  throw NotJson(failure, text);
}

}  // namespace tarn
