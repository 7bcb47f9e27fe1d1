// The statements that concern the protocol, and not the session.
#pragma once

#include <string>
#include <string_view>

namespace tarn::pgwire {

struct OwnStatement {
  enum class Kind : uint8_t {
    kNone,
    kDeallocate,
    kDeallocateAll,
    kDiscardAll,
    kEndOfTransaction,  // The session runs it, but it closes the portals.
  };

  Kind kind = Kind::kNone;
  std::string name;  // Of what kDeallocate is about.

  bool is_for_session() const { return kind == Kind::kNone || kind == Kind::kEndOfTransaction; }
};

// Refuses a COPY from or to the client.
OwnStatement Classify(std::string_view statement);

}  // namespace tarn::pgwire
