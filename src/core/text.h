#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tarn {

std::string Join(std::span<const std::string> parts, std::string_view separator);
std::string_view Trim(std::string_view text);
std::string ToHex(std::string_view bytes);
std::string AsciiLower(std::string_view text);
bool IsUtf8(std::string_view text);
inline bool IsDigit(char c) { return c >= '0' && c <= '9'; }

// Empty text has no parts.
std::vector<std::string> Split(std::string_view text, char separator);

// Percent-encodes all but letters, digits and `-._~`, and the reverse, which reads `+` as a space.
std::string UrlEscape(std::string_view text);
std::string UrlUnescape(std::string text);

// Standard SQL quoting, for PostgreSQL (with standard_conforming_strings) and DuckDB alike.
std::string QuoteIdentifier(std::string_view name);
std::string QuoteLiteral(std::string_view text);

// For Snowflake and Redshift, where a backslash escapes.
std::string QuoteWithBackslashes(std::string_view text);

// Of the SQL comment that `text` opens with `/*`, and those nested in it. npos if it is not closed.
size_t BlockCommentSize(std::string_view text);

// `*` and `?` stay within a part of the path, and `**/` stands for any number of parts. A pattern
// with no slash is for the last part alone. Case does not count.
bool MatchesGlob(const std::string& pattern, const std::string& path);

// Spells out control characters, so that users' text cannot steer a terminal.
std::string EscapeControls(std::string_view text, bool keep_newlines = false);

// The candidate that takes the fewest edits to reach from `word`. Empty if there are none.
std::string Nearest(std::string_view word, std::span<const std::string> candidates);

// "1.5 GB"
std::string FormatBytes(int64_t bytes);

}  // namespace tarn
