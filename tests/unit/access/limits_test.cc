#include <gtest/gtest.h>

#include "access/network.h"
#include "access/principal.h"
#include "access/rate_limit.h"
#include "core/error.h"

namespace tarn::access {
namespace {

using std::chrono::seconds;

bool Has(const std::string& network, const std::string& address) {
  return Required(Network::Parse(network)).Has(address);
}

TEST(Network, HasTheAddressesOfItsPrefixInEitherSpelling) {
  EXPECT_TRUE(Has("10.0.0.0/9", "10.127.255.255"));
  EXPECT_FALSE(Has("10.0.0.0/9", "10.128.0.0"));
  EXPECT_TRUE(Has("10.0.0.0/8", "::ffff:10.1.2.3"));
  EXPECT_TRUE(Has("2001:db8::/32", "2001:db8:1::5"));
  EXPECT_FALSE(Has("0.0.0.0/0", "2001:db8::1"));
  EXPECT_FALSE(Has("127.0.0.1", "127.0.0.2"));
  EXPECT_FALSE(Has("::/0", ""));
}

TEST(Network, RefusesWhatIsNoNetwork) {
  for (const char* text :
       {"", "10", "10.0.0", "10.0.0.0/33", "10.0.0.0/", "10.0.0.0/-1", "::/129", "host"})
    EXPECT_FALSE(Network::Parse(text)) << text;
}

TEST(RateLimit, EachKeyHasAMinuteOfItsOwn) {
  RateLimit limit(2);
  SteadyClock::time_point start = SteadyClock::now();
  EXPECT_TRUE(limit.Count("a", start));
  EXPECT_EQ(limit.Wait("a", start), seconds(0));
  EXPECT_TRUE(limit.Count("a", start + seconds(10)));
  EXPECT_FALSE(limit.Count("a", start + seconds(20)));
  EXPECT_EQ(limit.Wait("a", start + seconds(20)), seconds(40));
  EXPECT_EQ(limit.Wait("b", start + seconds(20)), seconds(0));
  EXPECT_TRUE(limit.Count("a", start + seconds(60)));
}

TEST(Principal, ReachesNestedNamespacesAndOnlySeesTheirParents) {
  Principal principal{.namespaces = {"shop\037eu"}};
  EXPECT_TRUE(principal.Reaches("shop\037eu\037north"));
  EXPECT_FALSE(principal.Reaches("shop"));
  EXPECT_TRUE(principal.Sees("shop"));
  EXPECT_FALSE(principal.Sees("shop\037europe"));
}

}  // namespace
}  // namespace tarn::access
