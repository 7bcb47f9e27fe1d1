#include "server/pgwire/conversation.h"

#include <format>

#include "core/text.h"
#include "server/pgwire/limits.h"
#include "server/pgwire/own_statement.h"
#include "sql/parser/tokens.h"

namespace tarn::pgwire {
namespace {

using sql::TransactionStatus;

// The types of the client's messages. Those of COPY are ignored, as the protocol asks.
constexpr std::string_view kKnownTypes = "QPBDECHSFdcf";

// Whether a Describe or a Close is about a prepared statement, and its name.
std::pair<bool, std::string> TakeSubject(Fields& fields) {
  auto kind = fields.Take<char>();
  std::string name = fields.TakeString();
  fields.ExpectEnd();
  if (kind != 'S' && kind != 'P')
    throw Refusal(kProtocolViolation, "expected a statement or a portal");
  return {kind == 'S', std::move(name)};
}

}  // namespace

void Conversation::Run() {
  channel_.NoteLogin();
  BecomeReady();
  for (;;) {
    LimitWait();
    Message message = channel_.Read();
    if (message.type == 'X') return;
    if (!kKnownTypes.contains(message.type))
      throw Fatal(kProtocolViolation, std::format("there is no message of type {}",
                                                  static_cast<uint8_t>(message.type)));
    if (skipping_ && message.type != 'S') continue;
    try {
      backend_.ForgetCancel();
      Dispatch(message);
    } catch (const Fatal&) {
      throw;
    } catch (...) {
      Report(CurrentFailure());
    }
    if (message.type == 'Q' || message.type == 'S' || message.type == 'F') BecomeReady();
    channel_.FlushIfFull();
  }
}

void Conversation::Dispatch(const Message& message) {
  if (message.too_long)
    throw Refusal(kLimitExceeded, "a message has over " + FormatBytes(kMessageBytes),
                  "Send the statement in parts.");
  Fields fields(message.body);
  switch (message.type) {
    case 'Q':
      return Query(fields);
    case 'P':
      return Parse(fields);
    case 'B':
      return Bind(fields);
    case 'D': {
      auto [is_statement, name] = TakeSubject(fields);
      return is_statement ? DescribeStatement(*portals_.FindStatement(name)) : DescribePortal(name);
    }
    case 'E':
      return Execute(fields, false);
    case 'C':
      return Close(fields);
    case 'H':
      return channel_.Flush();
    case 'F':
      throw Refusal(kNotSupported, "function calls outside SQL are not supported");
    default:
      return;
  }
}

void Conversation::Query(Fields& fields) {
  std::vector<std::string> statements = sql::SplitStatements(fields.TakeString());
  fields.ExpectEnd();
  portals_.CloseStatement("");
  portals_.ClosePortal("");
  if (statements.empty()) channel_.Send('I');
  for (const std::string& text : statements) {
    Portal portal;
    sql::Result result = RunStatement(text, &text != &statements.back());
    if (result.rows) SendDescription(channel_, result.columns, portal.formats);
    portal.cursor.emplace(std::move(result), portal.formats, std::nullopt);
    SendRows(portal, 0);
  }
}

void Conversation::Parse(Fields& fields) {
  std::string name = fields.TakeString();
  if (name.empty()) portals_.CloseStatement(name);
  std::string text = fields.TakeString();
  std::vector<int32_t> oids(fields.Take<uint16_t>());
  for (int32_t& oid : oids) oid = fields.Take<int32_t>();
  fields.ExpectEnd();
  portals_.AddStatement(name, Prepared(text, std::move(oids)));
  channel_.Send('1');
}

void Conversation::Bind(Fields& fields) {
  std::string name = fields.TakeString();
  std::shared_ptr<Statement> statement = portals_.FindStatement(fields.TakeString());
  Formats formats(fields);
  std::vector<Parameter> parameters(fields.Take<uint16_t>());
  formats.ExpectCount(parameters.size());
  for (size_t i = 0; i < parameters.size(); ++i) {
    parameters[i].format = formats[i];
    if (auto size = fields.Take<int32_t>(); size != -1)
      parameters[i].value = fields.TakeBytes(size);
  }
  Portal portal{.statement = statement, .described = statement->described};
  portal.formats = Formats(fields);
  fields.ExpectEnd();
  portal.text = statement->prepared.WithValues(parameters);
  portals_.AddPortal(name, std::move(portal));
  channel_.Send('2');
}

void Conversation::DescribeStatement(Statement& statement) {
  std::vector<sql::Column> columns = ColumnsOf(statement.prepared.WithPlaceholders());
  std::string body;
  Put(body, static_cast<uint16_t>(statement.prepared.oids().size()));
  for (int32_t oid : statement.prepared.oids())
    Put(body, oid == 0 ? static_cast<int32_t>(sql::PgOid::kText) : oid);
  channel_.Send('t', body);
  statement.described = SendDescription(channel_, columns, Formats());
}

void Conversation::DescribePortal(const std::string& name) {
  std::shared_ptr<Portal> portal = portals_.FindPortal(name);
  // An Execute nearly always follows, and handling both together saves planning twice. Peeking is
  // safe, since no client can expect an answer before it has sent another message.
  if (const Message& next = channel_.Peek();
      next.type == 'E' && next.body.starts_with(name + '\0') && !portal->columns) {
    Message execute = channel_.Read();
    Fields fields(execute.body);
    return Execute(fields, true);
  }
  if (!portal->columns) portal->columns = ColumnsOf(portal->text);
  SendPortalDescription(*portal);
}

void Conversation::Execute(Fields& fields, bool describe) {
  std::shared_ptr<Portal> portal = portals_.FindPortal(fields.TakeString());
  auto limit = fields.Take<int32_t>();
  fields.ExpectEnd();
  if (portal->text.empty()) {
    if (describe) channel_.Send('n');
    return channel_.Send('I');
  }
  if (portal->cursor) {
    hooks_.check();
  } else {
    // A statement directly followed by Sync commits alone, so it can be retried after a conflict.
    Start(*portal, channel_.Peek().type != 'S', describe);
  }
  SendRows(*portal, std::max(limit, 0));
}

void Conversation::Close(Fields& fields) {
  auto [is_statement, name] = TakeSubject(fields);
  is_statement ? portals_.CloseStatement(name) : portals_.ClosePortal(name);
  channel_.Send('3');
}

void Conversation::Start(Portal& portal, bool more_follow, bool describe) {
  sql::Result result = RunStatement(portal.text, more_follow);
  portal.columns = result.rows ? result.columns : std::vector<sql::Column>();
  if (describe) SendPortalDescription(portal);
  portal.cursor.emplace(std::move(result), portal.formats, portal.described);
}

void Conversation::SendPortalDescription(Portal& portal) {
  portal.described = SendDescription(channel_, Required(portal.columns), portal.formats);
  if (std::shared_ptr<Statement> statement = portal.statement.lock())
    statement->described = portal.described;
}

sql::Result Conversation::RunStatement(const std::string& text, bool more_follow) {
  using enum OwnStatement::Kind;
  hooks_.check();
  backend_.ThrowIfCancelled();
  OwnStatement own = Classify(text);
  sql::Session& session = backend_.session();
  if (own.is_for_session()) {
    own.kind == kEndOfTransaction ? portals_.ClosePortals() : portals_.DetachResults();
    in_group_ = more_follow;
    sql::Result result = session.Execute(text, {.more_follow = more_follow});
    for (const std::string& notice : result.notices) PutNotice(channel_.out(), notice);
    return result;
  }
  if (session.status() == TransactionStatus::kFailed)
    throw Refusal("25P02", "the transaction has failed", "End it with ROLLBACK.");
  if (own.kind == kDeallocate) {
    portals_.FindStatement(own.name);
    portals_.CloseStatement(own.name);
    return {.command = "DEALLOCATE"};
  }
  if (own.kind == kDiscardAll) {
    if (in_group_ || session.status() != TransactionStatus::kIdle)
      throw Refusal("25001", "DISCARD ALL cannot run in a transaction", "Send it by itself.");
    portals_.ClosePortals();
    backend_.Restart();
  }
  portals_.CloseNamedStatements();
  return {.command = own.kind == kDiscardAll ? "DISCARD ALL" : "DEALLOCATE ALL"};
}

std::vector<sql::Column> Conversation::ColumnsOf(const std::string& text) {
  hooks_.check();
  if (text.empty()) return {};
  // Protocol statements have no columns, and a COMMIT must not wait for the rows of other portals.
  if (Classify(text).kind != OwnStatement::Kind::kNone) return {};
  portals_.DetachResults();
  return backend_.session().Describe(text);
}

void Conversation::SendRows(Portal& portal, int64_t limit) {
  portal.cursor->Send(channel_, limit, [this] { backend_.ThrowIfCancelled(); });
}

void Conversation::Report(const sql::SqlError& failure) {
  portals_.ClosePortals();
  backend_.session().Fail();
  skipping_ = true;
  if (failure.kind() == ErrorKind::kDenied) hooks_.refused(failure);
  // A client must learn that its commit may have happened.
  if (failure.kind() != ErrorKind::kUnknownOutcome) hooks_.throw_if_stopping();
  PutError(channel_.out(), "ERROR", failure);
  channel_.Flush();
}

void Conversation::BecomeReady() {
  sql::Session& session = backend_.session();
  in_group_ = false;
  if (session.status() != TransactionStatus::kOpen) {
    portals_.ClosePortals();
    try {
      // Needed after a single statement too, since its rows may not have been read to the end.
      session.EndGroup();
    } catch (...) {
      Report(CurrentFailure());
    }
  }
  skipping_ = false;
  backend_.ReportSettings(channel_);
  TransactionStatus status = session.status();
  bool open = status == TransactionStatus::kOpen;
  channel_.Send('Z', status == TransactionStatus::kIdle ? "I" : (open ? "T" : "E"));
  channel_.Flush();
}

void Conversation::LimitWait() {
  bool idle = !in_group_ && !portals_.has_portals() &&
              backend_.session().status() == TransactionStatus::kIdle;
  channel_.SetDeadline(idle ? Socket::Deadline::max() : SteadyClock::now() + kIdleInTransaction,
                       Fatal("25P03", "the connection was idle in a transaction for an hour",
                             "Commit or roll back sooner."));
}

}  // namespace tarn::pgwire
