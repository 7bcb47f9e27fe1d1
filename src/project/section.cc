#include "project/section.h"

#include <algorithm>
#include <format>

#include "core/limits.h"
#include "core/quantity.h"
#include "core/text.h"

namespace tarn::project {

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
  value = ReadQuantity(key, {{"kb", kKilobyte}, {"mb", kMegabyte}, {"gb", kKilobyte * kMegabyte}},
                       "64kB, 128MB or 1GB");
  if (value == 0) throw Problem(key, "must be more than 0");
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

Error Section::Problem(const std::string& key, const std::string& message, std::string mend) const {
  std::string place = path_ + (path_.empty() || key.empty() ? "" : ".") + key;
  int line = entries_.contains(key) ? entries_.at(key).line : line_;
  return {ErrorKind::kUsage,
          std::format("tarn.yaml:{}: {}{}{}", line, place, place.empty() ? "" : ": ", message),
          std::move(mend)};
}

std::string Section::Scalar(const std::string& key, const YAML::Node& node) const {
  if (!node.IsScalar()) throw Problem(key, "expected a single value");
  try {
    return environment_.Expand(node.Scalar());
  } catch (const Error& error) {
    throw Problem(key, error.what(), error.mend());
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

}  // namespace tarn::project
