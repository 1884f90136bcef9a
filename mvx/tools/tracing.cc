// `mvx trace`: connects the tracer to the tap.
#include "mvx/tools/tools.h"
#include "mvx/trace/tracer.h"

namespace mvx {
namespace {

class Tracing : public Feature {
 public:
  Tracing(Supervisor& supervisor, files::OutputFile* file)
      : Feature(supervisor),
        tracer_(
            trace::make_tracer(*options_.trace, arena_.unsealed_settings().tools.tracing, file)) {
    supervisor.tap.add(*tracer_);
  }

 private:
  void on_finish() override {
    const Tap::Hold hold = supervisor_.tap.hold();
    tracer_->finish(supervisor_.first_status().value_or(0));
  }

  std::unique_ptr<trace::Tracer> tracer_;
};

}  // namespace

void add_tracing(Supervisor& supervisor, Outputs& outputs) {
  if (supervisor.options.trace) supervisor.add<Tracing>(outputs.trace());
}

}  // namespace mvx
