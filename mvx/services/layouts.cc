// Notes the layout that each executable has got, for the summary.
#include "mvx/base/file.h"
#include "mvx/base/json.h"
#include "mvx/services/services.h"

namespace mvx {
namespace {

// A program can make any number of executables.
constexpr std::size_t kMostExecutables = 1000;

class Layouts : public Feature {
 public:
  explicit Layouts(Supervisor& supervisor) : Feature(supervisor) {
    on(protocol::Topic::kLayout, From::kLeader, [this](Received& received) {
      const std::string path = link_of(received.first());
      if (path.empty() || (is_code_.size() == kMostExecutables && !is_code_.contains(path))) return;
      // Of several runs of one executable, the least diverse counts.
      is_code_[path] |= received.message.index != 0;
    });
  }

 private:
  void describe_run(Json& run) const override {
    for (const auto& [path, is_code] : is_code_)
      run["layouts"][path] = options_.layout == Layout::kSame        ? "same"
                             : is_code                               ? "code"
                             : options_.layout == Layout::kScattered ? "scattered"
                                                                     : "disjoint";
  }

  std::map<std::string, bool> is_code_;
};

}  // namespace

void add_layouts(Supervisor& supervisor) { supervisor.add<Layouts>(); }

}  // namespace mvx
