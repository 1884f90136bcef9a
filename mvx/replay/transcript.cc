#include "mvx/replay/transcript.h"

#include <unistd.h>

#include "mvx/base/descriptor.h"

namespace mvx::recording {
namespace {

// A terminal obeys control characters, and a recording may be a stranger's. They are shown as
// `cat -v` does, and the C1 ones of UTF-8 as a question mark.
std::string as_text(std::string_view bytes) {
  std::string text;
  unsigned char before = 0;
  for (const unsigned char byte : bytes) {
    if (before == 0xc2 && byte >= 0x80 && byte < 0xa0) {
      text.back() = '?';
    } else if ((byte < ' ' && byte != '\n' && byte != '\t') || byte == 0x7f) {
      text += {'^', static_cast<char>(byte ^ 0x40)};
    } else {
      text += static_cast<char>(byte);
    }
    before = byte;
  }
  return text;
}

}  // namespace

void Transcript::add(const protocol::Frame& note, ReplayRing::Mark mark) {
  using protocol::frames::Stderr;
  using protocol::frames::Stdout;
  if (!note.is_whole<Stdout>() && !note.is_whole<Stderr>()) return;
  const auto [number, bytes] = note.as<Stdout>();
  pieces_.add(number,
              {note.is<Stdout>() ? STDOUT_FILENO : STDERR_FILENO,
               std::string(reinterpret_cast<const char*>(bytes.data()), bytes.size()), mark});
}

void Transcript::end_round() {
  pieces_.end_round([this](Piece& piece) { due_.push_back(std::move(piece)); });
}

void Transcript::write(int descriptor, const std::string& bytes) {
  const bool is_terminal = isatty(descriptor) != 0;
  if (is_terminal) bar_.make_way(bytes.ends_with('\n'));
  // A closed descriptor or pipe means that nobody wants the output, which is not an error.
  if (!write_fully(descriptor, is_terminal ? as_text(bytes) : bytes) && errno != EBADF &&
      errno != EPIPE)
    error_ = errno;
}

bool Transcript::print() {
  const auto is_next = [this] {
    return !due_.empty() && due_.front().mark.is_reached(arena_, arena_.run().followers.members);
  };
  while (is_next()) {
    const int descriptor = due_.front().descriptor;
    std::string bytes;
    do {
      bytes += due_.front().bytes;
      due_.pop_front();
    } while (is_next() && due_.front().descriptor == descriptor);
    write(descriptor, bytes);
  }
  return due_.empty();
}

}  // namespace mvx::recording
