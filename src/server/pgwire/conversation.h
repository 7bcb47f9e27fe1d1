#pragma once

#include <functional>
#include <string>

#include "server/pgwire/backend.h"
#include "server/pgwire/channel.h"
#include "server/pgwire/portals.h"

namespace tarn::pgwire {

struct SessionHooks {
  // Called before each statement. Throws Fatal if the client's credential is no longer valid.
  std::function<void()> check;
  // Called with each error of kind kDenied.
  std::function<void(const Error&)> refused;
  // Called before an error is reported. Throws Fatal if the server is stopping.
  std::function<void()> throw_if_stopping;
};

// Speaks the simple and the extended query protocol with a client that has logged in.
class Conversation {
 public:
  Conversation(Channel& channel, Backend& backend, SessionHooks hooks)
      : channel_(channel), backend_(backend), hooks_(std::move(hooks)) {}

  // Returns when the client sends Terminate. Any other end of the connection throws.
  void Run();

 private:
  void Dispatch(const Message& message);
  void Query(Fields& fields);
  void Parse(Fields& fields);
  void Bind(Fields& fields);
  void DescribeStatement(Statement& statement);
  void DescribePortal(const std::string& name);
  void Execute(Fields& fields, bool describe);
  void Close(Fields& fields);

  void Start(Portal& portal, bool more_follow, bool describe);
  void SendPortalDescription(Portal& portal);
  sql::Result RunStatement(const std::string& text, bool more_follow);
  std::vector<sql::Column> ColumnsOf(const std::string& text);
  void SendRows(Portal& portal, int64_t limit);

  void Report(const sql::SqlError& failure);
  void BecomeReady();
  void LimitWait();

  Channel& channel_;
  Backend& backend_;
  SessionHooks hooks_;
  Portals portals_;
  bool in_group_ = false;  // Whether the session waits for more statements before it commits.
  bool skipping_ = false;  // Set after an error, to ignore messages up to the next Sync.
};

}  // namespace tarn::pgwire
