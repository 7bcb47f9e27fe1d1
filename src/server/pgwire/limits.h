// What one client can take of the SQL port. docs/sql-port.md lists them.
#pragma once

#include <chrono>
#include <cstddef>

#include "core/limits.h"
#include "core/time.h"

namespace tarn::pgwire {

inline constexpr size_t kMostSessions = 100;
// Those that have yet to log in count too. There is room beside the sessions for cancel requests.
inline constexpr size_t kMostConnections = 256;

inline constexpr int64_t kLoginMessageBytes = 10'000;
inline constexpr int64_t kMessageBytes = 16 * kMegabyte;
// As SQL it takes many times as much.
inline constexpr int64_t kArrayParameterBytes = 4 * kMegabyte;

// Of prepared statements and of portals, each.
inline constexpr size_t kMostStatements = 1000;
// A statement's text once its parameters are in it. Also that of all prepared statements of a
// connection together, and that of all its portals.
inline constexpr int64_t kStatementBytes = 64 * kMegabyte;
// The rows of suspended portals that had to make way for another statement.
inline constexpr int64_t kSuspendedBytes = 64 * kMegabyte;

inline constexpr Duration kLoginTime = std::chrono::seconds(10);
// An open transaction or result keeps old files from being removed.
inline constexpr Duration kIdleInTransaction = std::chrono::hours(1);
inline constexpr Duration kStalledReader = std::chrono::hours(1);

}  // namespace tarn::pgwire
