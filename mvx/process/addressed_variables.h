// A service manager names the process that some variables are meant for, such as LISTEN_FDS. If
// that is mvx, they are meant for the program's first process.
#pragma once

#include <sys/types.h>

#include <array>
#include <span>
#include <string>
#include <vector>

namespace mvx {

// Makes those in `environment` that name the process `from` name `to`.
void readdress(std::vector<std::string>& environment, pid_t from, pid_t to);

// The same for a process that is yet to be made. It takes the places of the variables in
// `pointers`.
class OwnAddress {
 public:
  explicit OwnAddress(std::span<const char*> pointers);

  // For the child of a vfork.
  void fill_in();

 private:
  struct Variable {
    std::size_t kind;
    std::array<char, 64> text;
  };
  std::vector<Variable> variables_;
};

}  // namespace mvx
