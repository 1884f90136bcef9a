// Between the monitor and the host: the small program that runs as its guest and loads the plugins.
#pragma once

#include <cstdint>

#include "mvx/plugin.h"

namespace plugins {

// The type of the entry in the auxiliary vector that points to the Services.
inline constexpr std::uint64_t kServicesType = 0x6d7678;

inline constexpr std::size_t kMaxPlugins = 16;
inline constexpr std::size_t kMaxFunctions = 64;
inline constexpr std::size_t kMaxNameLength = 255;

struct FunctionCall {
  mvx_function function;
  std::size_t index;
};

// A hook is null if no plugin has it. Those that return a value say whether they have answered.
struct Entries {
  void (*create_thread)();
  void (*end_thread)();
  void (*finish)();
  long (*before_call)(mvx_call*);
  void (*after_call)(mvx_call*);
  void (*on_rdtsc)(std::uint64_t*);
  long (*before_function)(FunctionCall*);
  void (*after_function)(FunctionCall*);
  std::size_t function_count;
  const char* const* function_names;
};

struct Services {
  // `entries` is null but on the first thread.
  void (*park)(const Entries* entries);
  void (*fail)(const char* reason);
  decltype(mvx_host::read) read;
  decltype(mvx_host::write) write;
};

}  // namespace plugins
