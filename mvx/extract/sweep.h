// Decoding all the code of one image.
#pragma once

#include "mvx/extract/graph.h"

namespace mvx::extract {

inline constexpr std::size_t kMostInstructions = 50'000'000;

// An instruction without its edges. Any jump is a choice.
struct Swept {
  Node node;
  Address branch_target = 0;  // Unless it is indirect.
};

// In the order of their addresses, to which `base` is added. Some may overlap.
std::vector<Swept> sweep(const Image& image, Address base);

}  // namespace mvx::extract
