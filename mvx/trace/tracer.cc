#include "mvx/trace/tracer.h"

#include "mvx/error.h"

namespace mvx::trace {

std::unique_ptr<Tracer> make_tracer(const Options& /*options*/, protocol::Tracing& /*wanted*/) {
  throw Error("this build has no tracer");
}

}  // namespace mvx::trace
