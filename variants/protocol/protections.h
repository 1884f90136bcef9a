// The protections of a program's that mvx cannot always keep. It then refuses to go on, unless the
// user has named the protection with --waive.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace protocol {

enum class Protection : std::uint8_t { kSeccomp, kLandlock, kAppArmor, kSelinux };

inline constexpr std::array<std::string_view, 4> kProtectionNames = {"seccomp", "landlock",
                                                                     "apparmor", "selinux"};

// Whether each protection is waived.
using Waivers = std::array<bool, kProtectionNames.size()>;

}  // namespace protocol
