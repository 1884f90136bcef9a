// What a report can tell from the instructions of a function, without any debug information.
#pragma once

#include <cstdint>
#include <optional>
#include <span>

namespace mvx {

using Code = std::span<const std::uint8_t>;

enum class Access { kNone, kRead, kWrite, kJump };

// What the first instruction of `code` does that may have faulted. kJump is for one that takes its
// target from a register or from memory.
Access access_of(Code code);

// `function` starts at `start`. Returns the target of the direct call that ends at
// `return_address`, 0 for an indirect one, and nothing if no call ends there.
std::optional<std::uint64_t> call_before(Code function, std::uint64_t start,
                                         std::uint64_t return_address);

// Whether `function`, which starts at `start`, has a jump to `target` or through a pointer.
bool may_jump_to(Code function, std::uint64_t start, std::uint64_t target);

// Whether the code only jumps on through a table, as that of a PLT does.
bool is_import_stub(Code code);
// Whether the function saves its arguments for a va_list.
bool is_variadic(Code function);
// Whether it has a way back to its caller.
bool may_return(Code function);
// Stands for the name of a function that has none. It stays the same when the function moves.
std::uint32_t fingerprint_of(Code function);

}  // namespace mvx
