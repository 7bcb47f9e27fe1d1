// What Tarn must know of a query in Spark's SQL before Spark sees it. It goes by words and
// brackets.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tarn::spark {

struct Reference {
  std::vector<std::string> path;  // Without the catalog's name.
  bool certain = true;            // After a comma, it may be no table.
};

struct Query {
  std::string text;                // Without its semicolon.
  std::vector<std::string> words;  // All but comments and layout.
  std::vector<Reference> tables;
};

// Throws a usage error unless the text is one query.
Query ReadQuery(std::string_view text);

}  // namespace tarn::spark
