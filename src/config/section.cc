#include "config/section.h"

#include <algorithm>
#include <format>

#include "core/limits.h"
#include "core/quantity.h"
#include "core/text.h"

namespace tarn {

YAML::Node ParseYaml(const std::string& text) try {
  std::vector<YAML::Node> documents = YAML::LoadAll(text);
  std::erase_if(documents, [](const YAML::Node& document) { return document.IsNull(); });
  if (documents.size() > 1)
    throw Error(ErrorKind::kUsage, "tarn.yaml has more than one document",
                "Remove the `---` between them.");
  return documents.empty() ? YAML::Node() : documents.front();
} catch (const YAML::Exception& failure) {
  throw Error(ErrorKind::kUsage,
              std::format("tarn.yaml:{}: {}", failure.mark.line + 1, failure.msg),
              "Check the indentation, which takes spaces and not tabs, and quote values that have "
              "any of : # { } * in them.");
}

Section::Section(const YAML::Node& node, std::string path, const Environment& environment,
                 const std::vector<std::string>& known)
    : path_(std::move(path)), environment_(environment), line_(node.Mark().line + 1) {
  if (node.IsNull()) return;
  if (!node.IsMap())
    throw Problem("", "expected keys with values",
                  "Write `key: value`, with a space after the colon.");
  for (const auto& pair : node) {
    const std::string key = pair.first.Scalar();
    bool repeated = entries_.erase(key) > 0;
    entries_.emplace(key, Entry{.value = pair.second, .line = pair.first.Mark().line + 1});
    keys_.push_back(key);
    if (repeated) throw Problem(key, "this key is given twice", "Remove one.");
    if (!known.empty() && !std::ranges::contains(known, key)) {
      throw Problem(key, "unknown key", std::format("Did you mean `{}`?", Nearest(key, known)));
    }
  }
}

bool Section::Has(const std::string& key) const {
  return entries_.contains(key) && !entries_.at(key).value.IsNull();
}

Section Section::Child(const std::string& key, const std::vector<std::string>& known) const {
  Section child(Has(key) ? entries_.at(key).value : YAML::Node(),
                path_.empty() ? key : path_ + "." + key, environment_, known);
  child.line_ = entries_.contains(key) ? entries_.at(key).line : line_;
  return child;
}

std::string Section::Require(const std::string& key) const {
  std::string value;
  Read(key, value);
  if (value.empty()) throw Problem("", std::format("`{}` is missing or empty", key));
  return value;
}

void Section::Read(const std::string& key, std::string& value) const {
  if (Has(key)) value = Scalar(key, entries_.at(key).value);
}

void Section::Read(const std::string& key, std::vector<std::string>& value) const {
  if (!Has(key)) return;
  const YAML::Node& node = entries_.at(key).value;
  if (!node.IsSequence())
    throw Problem(key, "expected a list", std::format("Write it as `{}: [first, second]`.", key));
  value.clear();
  for (const YAML::Node& item : node) value.push_back(Scalar(key, item));
}

void Section::Read(const std::string& key, Duration& value) const {
  if (Has(key))
    value = Duration(ReadQuantity(key, TimeUnitsInMillis(), "500ms, 10s, 5m, 2h or 7d"));
}

void Section::Read(const std::string& key, bool& value) const {
  if (Has(key) && !YAML::convert<bool>::decode(YAML::Node(Require(key)), value))
    throw Problem(key, std::format("cannot read `{}`", Require(key)), "Write true or false.");
}

void Section::Read(const std::string& key, Secret& value) const {
  if (Has(key)) value = Secret(Scalar(key, entries_.at(key).value));
}

std::filesystem::path Section::ReadPath(const std::string& key, const std::filesystem::path& folder,
                                        std::string path) const {
  Read(key, path);
  if (path.empty() || path.contains("://")) throw Problem(key, "must be a path on this machine");
  if (const char* home = std::getenv("HOME"); home && path.starts_with("~/"))
    path.replace(0, 1, home);
  std::filesystem::path resolved = std::filesystem::weakly_canonical(folder / path);
  return resolved.has_filename() ? resolved : resolved.parent_path();
}

void Section::ReadInteger(const std::string& key, int& value, int least, int most) const {
  if (!Has(key)) return;
  int64_t number = ReadQuantity(key, {{"", 1}}, "4");
  if (number < least || number > most)
    throw Problem(key, std::format("must be from {} to {}", least, most));
  value = static_cast<int>(number);
}

void Section::ReadBytes(const std::string& key, int64_t& value) const {
  if (!Has(key)) return;
  value = ReadQuantity(key,
                       {{"kb", kKilobyte},
                        {"mb", kMegabyte},
                        {"gb", kKilobyte * kMegabyte},
                        {"tb", kMegabyte * kMegabyte}},
                       "64kB, 128MB, 1GB or 2TB: a whole number, and at most 1024TB");
  if (value == 0) throw Problem(key, "must be more than 0");
}

OrderedJson Section::ReadTree(const std::string& key, bool typed) const {
  return Walk(key, [&](const YAML::Node& node) {
    std::string text = Scalar(key, node);
    bool is_tagged = node.Tag().ends_with(":int") || node.Tag().ends_with(":bool");
    // A password may happen to be all digits.
    bool is_bare = node.Tag() == "?" && !node.Scalar().contains("${");
    OrderedJson value = OrderedJson::parse(text, nullptr, /*allow_exceptions=*/false);
    bool is_literal = value.is_number() || value.is_boolean();
    if (is_tagged && !is_literal) throw Problem(key, "a value is not of the type that its tag has");
    return typed && is_literal && (is_bare || is_tagged) ? value : OrderedJson(text);
  });
}

std::vector<std::string> Section::Variables(const std::string& key) const {
  std::vector<std::string> values;
  Walk(key, [&](const YAML::Node& node) {
    const std::string& text = node.Scalar();
    for (size_t at = text.find("${"); at != std::string::npos; at = text.find("${", at + 1)) {
      if (at == 0 || text[at - 1] != '$')
        values.push_back(Scalar(key, YAML::Node(text.substr(at, text.find('}', at) - at + 1))));
    }
    return nullptr;
  });
  return values;
}

std::string Section::VariableName(const std::string& key) const {
  std::string text = Has(key) ? entries_.at(key).value.Scalar() : "";
  bool is_variable = text.starts_with("${") && text.find_first_of(":}") == text.size() - 1;
  return is_variable ? text.substr(2, text.size() - 3) : "";
}

void Section::ReadTimeout(Duration& value) const {
  Read("timeout", value);
  if (value.count() == 0) throw Problem("timeout", "must be more than 0");
}

// Limits the depth and the size, because YAML aliases can make a value infinite.
OrderedJson Section::Walk(const std::string& key, const ScalarReader& read) const {
  constexpr int kMostDepth = 50;
  constexpr int kMostValues = 100'000;
  int values = 0;
  std::function<OrderedJson(const YAML::Node&, int)> walk = [&](const YAML::Node& node, int depth) {
    if (depth > kMostDepth || ++values > kMostValues) {
      throw Problem(key, std::format("can be nested {} deep and have {} values at most", kMostDepth,
                                     kMostValues));
    }
    if (node.IsScalar()) return read(node);
    OrderedJson json = node.IsSequence() ? OrderedJson::array() : OrderedJson::object();
    for (const auto& child : node) {
      if (node.IsSequence()) json.push_back(walk(child, depth + 1));
      if (node.IsMap()) json[child.first.Scalar()] = walk(child.second, depth + 1);
    }
    return node.IsNull() ? OrderedJson() : json;
  };
  return Has(key) ? walk(entries_.at(key).value, 0) : OrderedJson();
}

void Section::ReadUrl(const std::string& key, std::string& url) const {
  Read(key, url);
  if (url.empty() || ((url.starts_with("http://") || url.starts_with("https://")) &&
                      url.find_first_of("@?") == std::string::npos)) {
    return;
  }
  throw Problem(key, "must be a URL with no credentials in it",
                "Write it like https://host or http://127.0.0.1:9000.");
}

std::string Section::Choose(const std::string& key, const std::vector<std::string>& choices) const {
  std::string value = Require(key);
  if (std::ranges::contains(choices, value)) return value;
  throw Problem(key, std::format("`{}` is not one of {}", value, Join(choices, ", ")),
                std::format("Did you mean `{}`?", Nearest(value, choices)));
}

std::vector<std::string> Section::ReadSome(const std::string& key) const {
  std::vector<std::string> items;
  if (HasList(key)) Read(key, items);
  if (!HasList(key)) items = Split(Require(key), ',');
  for (std::string& item : items) item = std::string(Trim(item));
  if (items.empty() || std::ranges::contains(items, ""))
    throw Problem(key, "has an empty entry, or none");
  return items;
}

void Section::Within(const std::string& key, const std::function<void()>& step) const {
  try {
    step();
  } catch (const Error& error) {
    throw Problem(key, error.what(), error.hint());
  }
}

Error Section::Problem(const std::string& key, const std::string& message, std::string hint) const {
  std::string place = path_ + (path_.empty() || key.empty() ? "" : ".") + key;
  int line = entries_.contains(key) ? entries_.at(key).line : line_;
  return {ErrorKind::kUsage,
          std::format("tarn.yaml:{}: {}{}{}", line, place, place.empty() ? "" : ": ", message),
          std::move(hint)};
}

std::string Section::Scalar(const std::string& key, const YAML::Node& node) const {
  if (!node.IsScalar()) throw Problem(key, "expected a single value");
  try {
    return environment_.Expand(node.Scalar());
  } catch (const Error& error) {
    throw Problem(key, error.what(), error.hint());
  }
}

int64_t Section::ReadQuantity(const std::string& key, const std::map<std::string, int64_t>& units,
                              const char* example) const {
  std::string text = Require(key);
  std::optional<int64_t> quantity = ParseQuantity(text, units);
  if (!quantity) {
    throw Problem(key, std::format("cannot read `{}`", text),
                  std::format("Write it like {}.", example));
  }
  return *quantity;
}

}  // namespace tarn
