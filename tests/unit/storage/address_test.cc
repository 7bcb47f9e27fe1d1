#include "storage/address.h"

#include <gtest/gtest.h>

namespace tarn {
namespace {

TEST(IsInside, TakesEverySpellingOfAFileInTheFolder) {
  EXPECT_TRUE(IsInside("file:/lake/t/data/a", "/lake/t"));
  EXPECT_TRUE(IsInside("/lake/t/..a", "file:///lake/t/"));
  EXPECT_TRUE(IsInside("s3a://bucket/t/a", "s3://bucket/t"));
}

TEST(IsInside, TakesNoNeighbourAndNoDetour) {
  for (const char* path :
       {"/lake/t", "/lake/t/", "/lake/t_2/a", "/lake/t/../u/a", "/lake/t/data/..", "/lake/t//a",
        "/lake/t/./a", "/lake/t/..\\u", "file://host/lake/t/a", ""}) {
    EXPECT_FALSE(IsInside(path, "/lake/t")) << path;
  }
  EXPECT_FALSE(IsInside("/a", ""));
}

}  // namespace
}  // namespace tarn
