// `mvx trace`: turns the leader's notes into lines.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "mvx/files/output_file.h"
#include "mvx/tap/ring_reader.h"
#include "variants/protocol/tools.h"

namespace mvx::trace {

struct Options {
  std::filesystem::path output;          // Empty for stderr.
  std::vector<std::string> expressions;  // Of -e.
  bool counts = false;
  unsigned string_limit = 32;
  int time_detail = 0;  // How often -t was given.
  bool shows_durations = false;
  bool shows_pids = false;  // -f. Children are followed anyway.
  bool json = false;
};

class Tracer : public RingReader {
 public:
  // Once the tap has read everything. `status` is the first process's, as from wait. Throws if the
  // trace could not be written.
  virtual void finish(int status) = 0;
};

// Fills in what the leader is to note. Throws if an option is bad. `file` is that of
// `options.output`, or null for stderr.
std::unique_ptr<Tracer> make_tracer(const Options& options, protocol::Tracing& wanted,
                                    files::OutputFile* file);

}  // namespace mvx::trace
