// For the handlers of calls with a buffer that their row does not describe.
#pragma once

#include "variants/engine/pipeline.h"
#include "variants/memory/write_watch.h"

namespace variants {

// Runs the call once. If it works, the kernel has stored to any of these bytes.
inline long run_with_output(Call& call, Address start, std::size_t size) {
  expose_to_kernel(call.replica, start, size);
  const long result = run_once(call);
  if (!failed(result)) copy_structure(call, start, size);
  return result;
}

}  // namespace variants
