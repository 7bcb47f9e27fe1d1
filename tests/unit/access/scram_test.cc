#include "access/scram.h"

#include <gtest/gtest.h>

#include "core/error.h"

namespace tarn::access {
namespace {

// The example of RFC 7677, whose password is "pencil".
constexpr const char* kVerifier =
    "SCRAM-SHA-256$4096:W22ZaJ0SNY7soEsUEjb6gQ==$WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=:"
    "wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU=";
constexpr const char* kServerNonce = "%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0";
constexpr const char* kFirst = "n,,n=user,r=rOprNGfwEbeRWgbNEkqO";
constexpr const char* kFinal =
    "c=biws,r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,"
    "p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=";

TEST(Scram, FollowsTheExampleOfTheRfc) {
  ScramExchange exchange(kVerifier, "", kServerNonce);
  EXPECT_EQ(
      exchange.Challenge("SCRAM-SHA-256", kFirst),
      "r=rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0,s=W22ZaJ0SNY7soEsUEjb6gQ==,i=4096");
  EXPECT_EQ(exchange.Verify(kFinal), "v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=");
}

TEST(Scram, ProofIsGoodForNoOtherVerifierOrExchange) {
  ScramExchange mock(MockScramVerifier("user"), "", kServerNonce);
  mock.Challenge("SCRAM-SHA-256", kFirst);
  EXPECT_EQ(mock.Verify(kFinal), std::nullopt);

  ScramExchange later(kVerifier, "", "other");
  later.Challenge("SCRAM-SHA-256", kFirst);
  EXPECT_THROW(later.Verify(kFinal), Error);
}

TEST(Scram, NoticesThatTheOfferOfBindingWasTakenOut) {
  const char* could_bind = "y,,n=,r=abc";
  EXPECT_NO_THROW(ScramExchange(kVerifier, "", "x").Challenge("SCRAM-SHA-256", could_bind));
  EXPECT_THROW(ScramExchange(kVerifier, "hash", "x").Challenge("SCRAM-SHA-256", could_bind), Error);
}

TEST(Scram, RefusesABindingToAnotherCertificate) {
  ScramExchange exchange(kVerifier, "hash", kServerNonce);
  exchange.Challenge("SCRAM-SHA-256-PLUS", "p=tls-server-end-point,,n=user,r=rOprNGfwEbeRWgbNEkqO");
  EXPECT_THROW(exchange.Verify(kFinal), Error);
}

}  // namespace
}  // namespace tarn::access
