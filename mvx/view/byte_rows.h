// Lays out bytes as rows of hex and text.
#pragma once

#include <string>
#include <vector>

#include "mvx/view/report.h"

namespace mvx::view {

// Part of a row, in printable ASCII.
struct Span {
  std::string text;
  bool differs = false;
};

struct ByteRow {
  std::string offset;
  // Of the same width in every row.
  std::vector<Span> spans;

  bool differs() const;
};

// The sides have the same rows.
struct ByteDiff {
  std::vector<ByteRow> leader;
  std::vector<ByteRow> follower;
};

// The rows around the first difference.
ByteDiff diff_of(const Report& report);

// No rows if the input's text says it all.
std::vector<ByteRow> rows_of(const Input& input);

}  // namespace mvx::view
