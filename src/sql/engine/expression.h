// A condition on a table's rows, as DuckDB has bound and simplified it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace tarn::sql {

struct Expression {
  enum class Kind : uint8_t {
    kUnknown,  // May have any value.
    kColumn,
    kConstant,
    kCast,      // `name` is CAST or TRY_CAST.
    kFunction,  // `name` is DuckDB's, such as "year" or "+".
    // `name` is AND, OR, NOT, IN, NOT IN, IS NULL, IS NOT NULL, COALESCE, CASE or a comparison. The
    // operands of CASE are each WHEN and its THEN, and then the ELSE.
    kOperator,
  };

  Kind kind = Kind::kUnknown;
  std::string name;
  std::string type;  // Of the result, as DuckDB spells it. Empty for an operator.
  std::vector<Expression> operands;
  size_t column = 0;  // The index of a column.
  // A constant's value, encoded as in iceberg/bounds.h. Unset if it is NULL, or if Iceberg has no
  // such type.
  std::optional<std::string> value;
  std::string literal;  // A constant as SQL.

  bool Is(std::string_view operation) const { return kind == Kind::kOperator && name == operation; }
};

Expression Operation(std::string name, std::vector<Expression> operands);

// SQL for an expression with no unknown part. `column` is the SQL for every column in it.
std::string ExpressionText(const Expression& expression, const std::string& column);

// SQL that casts `text` to `type`. A date, time or timestamp is given as the number that it is
// stored as.
std::string FromStoredText(const std::string& text, const std::string& type);

}  // namespace tarn::sql
