// What a worker does. A job is {"input": INDEX} or {"minimize": SIGNATURE}. Its result may have:
//
//   signature, folder   the input's finding, and where the worker has written that
//   problem             why the input could not be judged
//   error, status       why no input can be
//   notes               lines for the user
#pragma once

#include "mvx/base/json.h"
#include "mvx/triage/examiner.h"

namespace mvx::triage {

class Jobs {
 public:
  // `folder` is the worker's own.
  Jobs(const Options& options, const Corpus& corpus, Session session, std::filesystem::path folder);

  Json run(const Json& job);

 private:
  void examine(const Input& input, Json& result);
  void minimize_finding(const std::string& signature, Json& result);

  const Options& options_;
  const Corpus& corpus_;
  Runner runner_;
  Examiner examiner_;
};

}  // namespace mvx::triage
