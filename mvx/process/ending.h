// How mvx itself ends after a run.
#pragma once

namespace mvx {

struct Ending {
  // `status` is as from wait.
  static Ending like_process(int status);

  int exit_status = 0;
  int signal = 0;  // If one has ended the program, the exit status is 128 more than it.
};

// Ends mvx by the signal, without a core dump, so that its parent sees what it would have seen of
// the program. Returns the exit status if there is no signal, or if mvx is the first process of a
// pid namespace, which cannot kill itself.
int pass_on(Ending ending);

}  // namespace mvx
