// `mvx trace`: turns the leader's notes into lines.
#pragma once

#include <memory>

#include "mvx/files/output_file.h"
#include "mvx/options/options.h"
#include "mvx/tap/ring_reader.h"

namespace mvx::trace {

class Tracer : public RingReader {
 public:
  // Once the tap has read everything. `status` is the first process's, as from wait. Throws if the
  // trace could not be written.
  virtual void finish(int status) = 0;
};

// Fills in what the leader is to note. Throws if an option is bad. `file` is that of
// `options.output`, or null for stderr.
std::unique_ptr<Tracer> make_tracer(const TraceOptions& options, protocol::Tracing& wanted,
                                    files::OutputFile* file);

}  // namespace mvx::trace
