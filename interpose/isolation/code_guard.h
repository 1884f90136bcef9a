// Keeps key instructions (scanner.h) out of executable memory. protection.h has the rest of its
// interface.
#pragma once

#include "interpose/protection.h"

namespace interpose::guarded {

inline constexpr std::string_view kSharedCode = "it maps shared memory as code";

// Set once the program has been let off. Nothing is scanned from then on.
inline constinit bool has_lapsed = false;
// Returns whether it has been, now or earlier.
bool lapse(std::string_view cause);

// The protection that the page is meant to have if that is executable, and otherwise 0.
int code_protection_at(Address address);

// Copies code. What is none, or cannot be read, comes out as zeroes.
void copy_code(std::span<std::uint8_t> to, Address from);

// For a fetch that has faulted. Makes the page executable, or returns where a key instruction in it
// starts.
std::optional<Address> enable_code(Address address);

// For a store that has faulted, to code that is meant to be writable.
void open_code(Range pages);

}  // namespace interpose::guarded
