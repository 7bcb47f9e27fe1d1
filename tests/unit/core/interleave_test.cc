#include "core/interleave.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>

#include "unit/temporary_folder.h"

namespace tarn {
namespace {

TEST(Interleave, OverlapsOnlyAside) {
  std::latch both(2);
  std::atomic<int> in_turn = 0;
  int done = 0;
  Interleave(64, [&](size_t index) {
    EXPECT_EQ(++in_turn, 1);
    --in_turn;
    if (index < 2) Aside([&] { both.arrive_and_wait(); });
    EXPECT_EQ(++in_turn, 1);
    ++done;
    --in_turn;
  });
  EXPECT_EQ(done, 64);
}

TEST(Interleave, ThrowsWhatFailsAside) {
  auto fail = [](size_t) { Aside([] { throw Error(ErrorKind::kConflict, "lost"); }); };
  EXPECT_EQ(KindThrownBy([&] { Interleave(64, fail); }), ErrorKind::kConflict);
}

}  // namespace
}  // namespace tarn
