#include "sql/committed_catalog.h"

#include <format>

#include "core/error.h"
#include "unit/temporary_folder.h"

namespace tarn::sql {
namespace {

class CommittedCatalogTest : public testing::Test {
 protected:
  using Mode = CommittedCatalog::Mode;

  // Moves the tables to a new version, in one commit.
  void CommitTo(const std::vector<state::TableName>& names, const std::string& version) {
    std::vector<state::TableSwap> swaps;
    swaps.reserve(names.size());
    for (const state::TableName& name : names) {
      swaps.push_back(
          {.table = {.id = name.ToString(), .name = name, .metadata_location = version},
           .expected_location =
               catalog.FindByName(name).value_or(state::TableEntry()).metadata_location});
    }
    catalog.Commit(swaps);
  }

  static std::string VersionSeen(CommittedCatalog& committed, const state::TableName& name) {
    return committed.Find(name).value_or(state::TableEntry()).metadata_location;
  }

  TemporaryFolder folder;
  state::Catalog catalog{folder / "state.db", state::Access::kWrite};
  state::TableName a{"ns", "a"};
  state::TableName b{"ns", "b"};
};

TEST_F(CommittedCatalogTest, IgnoresTheCaseOfAsciiLettersOnly) {
  CommitTo({{state::Nested("Shop.EU"), "Été"}}, "1");
  for (Mode mode : {Mode::kByName, Mode::kWhole}) {
    CommittedCatalog committed(catalog, mode);
    EXPECT_EQ(VersionSeen(committed, {"shop.eu", "ÉTé"}), "1");
    EXPECT_EQ(VersionSeen(committed, {"shop.eu", "été"}), "");
    EXPECT_EQ(committed.FindNamespace("Shop"), "Shop");
    EXPECT_EQ(committed.FindNamespace("shop.eu"), state::Nested("Shop.EU"));
    EXPECT_EQ(committed.FindNamespace("absent"), std::nullopt);
    EXPECT_FALSE(committed.is_torn());
  }
}

TEST_F(CommittedCatalogTest, CommitToBothTablesBetweenTwoLookUpsIsNoticed) {
  CommitTo({a, b}, "1");
  CommittedCatalog committed(catalog, Mode::kByName);
  EXPECT_EQ(VersionSeen(committed, a), "1");
  CommitTo({a, b}, "2");
  EXPECT_EQ(VersionSeen(committed, b), "2");
  EXPECT_EQ(VersionSeen(committed, a), "1");
  EXPECT_TRUE(committed.is_torn());
}

TEST_F(CommittedCatalogTest, CommitToOtherTablesTearsNothing) {
  CommitTo({a, b}, "1");
  CommittedCatalog committed(catalog, Mode::kByName);
  EXPECT_EQ(VersionSeen(committed, a), "1");
  CommitTo({b}, "2");
  EXPECT_EQ(VersionSeen(committed, b), "2");
  EXPECT_EQ(committed.Entries().size(), 2);
  EXPECT_FALSE(committed.is_torn());
}

TEST_F(CommittedCatalogTest, TableThatWasMissingStaysMissing) {
  CommittedCatalog committed(catalog, Mode::kByName);
  EXPECT_FALSE(committed.Find(a));
  CommitTo({a, b}, "1");
  EXPECT_EQ(committed.Entries().size(), 1);
  EXPECT_TRUE(committed.is_torn());
}

TEST_F(CommittedCatalogTest, FindsAnyNumberOfNames) {
  std::vector<state::TableName> names(100);
  for (int i = 0; state::TableName& name : names) name = {"ns", std::format("t{}", i++)};
  CommitTo(names, "1");
  CommittedCatalog committed(catalog, Mode::kByName);
  for (const state::TableName& name : names) EXPECT_EQ(VersionSeen(committed, name), "1");
  EXPECT_FALSE(committed.is_torn());
}

TEST_F(CommittedCatalogTest, PinnedCatalogKeepsEveryTableWhileItLives) {
  CommitTo({a, b}, "1");
  state::Catalog maintenance(folder / "state.db", state::Access::kWrite);
  {
    CommittedCatalog committed(catalog, Mode::kPinned);
    EXPECT_EQ(VersionSeen(committed, a), "1");
    CommitTo({a, b}, "2");
    EXPECT_EQ(VersionSeen(committed, b), "1");
    EXPECT_FALSE(committed.is_torn());
    EXPECT_LE(Required(maintenance.locks().OldestPin(b.ToString())), NowMillis());
    EXPECT_FALSE(maintenance.locks().HasOwnPin(b.ToString()));
  }
  EXPECT_FALSE(maintenance.locks().OldestPin(b.ToString()));
}

}  // namespace
}  // namespace tarn::sql
