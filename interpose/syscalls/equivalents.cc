#include "interpose/syscalls/equivalents.h"

#include <fcntl.h>
#include <sys/syscall.h>

namespace interpose::syscalls {
namespace {

constexpr std::int8_t k = Equivalent::kConstant;
constexpr auto kHere = static_cast<std::uint64_t>(AT_FDCWD);

constexpr Equivalent general_form(std::uint32_t number, std::uint64_t empty_path) {
  // clang-format off
  switch (number) {
    case SYS_open:       return {SYS_openat,      {k, 0, 1, 2, k, k}, {kHere}};
    case SYS_creat:      return {SYS_openat,      {k, 0, k, 1, k, k}, {kHere, 0, O_CREAT | O_WRONLY | O_TRUNC}};
    case SYS_stat:       return {SYS_newfstatat,  {k, 0, 1, k, k, k}, {kHere}};
    case SYS_lstat:      return {SYS_newfstatat,  {k, 0, 1, k, k, k}, {kHere, 0, 0, AT_SYMLINK_NOFOLLOW}};
    case SYS_fstat:      return {SYS_newfstatat,  {0, k, 1, k, k, k}, {0, empty_path, 0, AT_EMPTY_PATH}};
    case SYS_access:     return {SYS_faccessat,   {k, 0, 1, k, k, k}, {kHere}};
    case SYS_readlink:   return {SYS_readlinkat,  {k, 0, 1, 2, k, k}, {kHere}};
    case SYS_mkdir:      return {SYS_mkdirat,     {k, 0, 1, k, k, k}, {kHere}};
    case SYS_rmdir:      return {SYS_unlinkat,    {k, 0, k, k, k, k}, {kHere, 0, AT_REMOVEDIR}};
    case SYS_unlink:     return {SYS_unlinkat,    {k, 0, k, k, k, k}, {kHere}};
    case SYS_rename:     return {SYS_renameat2,   {k, 0, k, 1, k, k}, {kHere, 0, kHere}};
    case SYS_renameat:   return {SYS_renameat2,   {0, 1, 2, 3, k, k}, {}};
    case SYS_link:       return {SYS_linkat,      {k, 0, k, 1, k, k}, {kHere, 0, kHere}};
    case SYS_symlink:    return {SYS_symlinkat,   {0, k, 1, k, k, k}, {0, kHere}};
    case SYS_chmod:      return {SYS_fchmodat,    {k, 0, 1, k, k, k}, {kHere}};
    case SYS_chown:      return {SYS_fchownat,    {k, 0, 1, 2, k, k}, {kHere}};
    case SYS_lchown:     return {SYS_fchownat,    {k, 0, 1, 2, k, k}, {kHere, 0, 0, 0, AT_SYMLINK_NOFOLLOW}};
    case SYS_accept:     return {SYS_accept4,     {0, 1, 2, k, k, k}, {}};
    case SYS_pipe:       return {SYS_pipe2,       {0, k, k, k, k, k}, {}};
    case SYS_eventfd:    return {SYS_eventfd2,    {0, k, k, k, k, k}, {}};
    case SYS_epoll_wait: return {SYS_epoll_pwait, {0, 1, 2, 3, k, k}, {}};
    case SYS_getrlimit:  return {SYS_prlimit64,   {k, 0, k, 1, k, k}, {}};
    case SYS_setrlimit:  return {SYS_prlimit64,   {k, 0, 1, k, k, k}, {}};
    default:             return {number,          {0, 1, 2, 3, 4, 5}, {}};
  }
  // clang-format on
}

constexpr auto kHaveGeneralForm = [] {
  std::array<std::uint64_t, 8> bits{};
  for (std::uint32_t number = 0; number < 64 * bits.size(); ++number) {
    if (general_form(number, 0).number != number) bits[number / 64] |= 1UL << number % 64;
  }
  return bits;
}();

}  // namespace

Equivalent canonical(std::uint32_t number) {
  return general_form(number, empty_path != 0 ? empty_path : reinterpret_cast<std::uint64_t>(""));
}

bool may_have_general_form(std::uint32_t number) {
  return (kHaveGeneralForm[number / 64 % kHaveGeneralForm.size()] >> number % 64 & 1) != 0;
}

bool only_lacks_flags(std::uint32_t number) {
  return number == SYS_accept || number == SYS_pipe || number == SYS_eventfd;
}

std::uint32_t make_canonical(std::uint32_t number, Arguments& arguments) {
  Equivalent general = canonical(number);
  // fstat of a negative number must not become that of the working directory.
  if (general.number == number || (number == SYS_fstat && static_cast<int>(arguments[0]) < 0))
    return number;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    if (general.from[i] != k) general.constants[i] = arguments[general.from[i]];
  }
  arguments = general.constants;
  return general.number;
}

}  // namespace interpose::syscalls
