#pragma once

#include <cstring>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace tarn {

// Fills the span with the next bytes of a stream, and returns how many it wrote. Returns 0 at the
// end.
using ByteReader = std::function<size_t(std::span<char>)>;

// Text is "padded" if this many bytes after its end may be read, whatever they hold.
inline constexpr size_t kTextPadding = 32;

// Copies padded text to a place that has room for padding too. For short text it is faster than
// memcpy, because a copy of a fixed size needs no call and no branch on the length.
inline void CopyPadded(std::string_view text, char* to) {
  if (text.size() <= kTextPadding) {
    std::memcpy(to, text.begin(), kTextPadding);
  } else {
    text.copy(to, text.size());
  }
}

// Padded text, which stays valid for as long as this value or a copy of it lives.
struct HeldText {
  std::shared_ptr<const void> owner;
  std::string_view view;

  static HeldText Join(std::string_view first, std::string_view second);
};

// A window that moves over a stream of text. The text is converted to UTF-8 but not validated, and
// a line break is added at its end if it has none.
class TextInput {
 public:
  // A byte-order mark overrides `encoding`. An empty `encoding` means UTF-8.
  TextInput(ByteReader read, std::string encoding);
  explicit TextInput(std::string whole);
  ~TextInput();

  std::string_view text() const { return window_.view; }
  void Consume(size_t bytes) { window_.view.remove_prefix(bytes); }

  // Keeps text(), and all earlier views of this window, valid after More.
  HeldText Hold() const { return window_; }
  bool IsHeldBy(const HeldText& held) const { return held.owner == window_.owner; }

  // Reads more into text(), which invalidates earlier views of it. Returns false at the end.
  bool More();

  // Throws if the next line has a NUL, as binary data and UTF-16 with no byte-order mark do.
  void RequireText() const;

  // Whether More would return false.
  bool ended() const { return ended_; }

  // Whether the end has been read, and the last line had no line break of its own.
  bool is_unended() const { return is_unended_; }

 private:
  class Decoder;

  HeldText ReadBlock(std::string_view before);
  HeldText Decode(std::string_view before, std::string_view bytes);

  ByteReader read_;
  std::string encoding_;
  std::unique_ptr<Decoder> decoder_;
  HeldText window_;
  bool started_ = false;
  bool ended_ = false;
  bool is_unended_ = false;
};

bool IsKnownEncoding(const std::string& name);

// CR LF counts once.
int64_t CountLineBreaks(std::string_view text);

}  // namespace tarn
