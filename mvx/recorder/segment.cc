#include "mvx/recorder/segment.h"

#include "mvx/base/text.h"

namespace mvx::recording {
namespace {

constexpr std::size_t kMostWaiting = std::size_t{256} << 20;

}  // namespace

Segment::Segment(Descriptor file, std::uint64_t size_limit, Writer::Room room,
                 std::optional<Start> start)
    : writer_(std::move(file), size_limit, std::move(room)),
      start_(std::move(start)),
      earlier_calls_(start_ ? start_->earlier_calls : 0),
      history_start_(start_ ? UINT64_MAX : 0) {}

void Segment::add_prelude(const Prelude& prelude) {
  for (std::size_t i = 0; i < protocol::kBehaviourNames.size(); ++i) {
    if (prelude.behaviours.has(static_cast<protocol::Behaviour>(i)))
      writer_.add(Kind::kBehaviour, 0, protocol::kBehaviourNames[i]);
  }
  writer_.add(Kind::kPath, 0, prelude.path);
  writer_.add(Kind::kFolder, 0, prelude.folder);
  for (const std::string& argument : prelude.arguments) writer_.add(Kind::kArgument, 0, argument);
  for (const std::string& variable : prelude.environment) writer_.add(Kind::kVariable, 0, variable);
  writer_.add(Kind::kSettings, 0, encode(prelude.settings));
}

void Segment::add(Kind kind, std::uint32_t subject, std::string_view body) {
  if (!start_) return writer_.add(kind, subject, body);
  if ((waiting_size_ += body.size()) > kMostWaiting) has_failed_ = true;
  if (!has_failed_) waiting_.push_back({kind, subject, std::string(body), nullptr});
}

void Segment::add(const Attachment& attachment) {
  if (start_) return waiting_.push_back(attachment);
  if (attachment.contents) writer_.add_pieces(attachment.contents->get());
  writer_.add(attachment.kind, attachment.subject, attachment.body);
}

void Segment::add(Round round) {
  round.calls -= earlier_calls_;
  add(Kind::kRound, 0, bytes_of(round));
}

void Segment::store_checkpoint(const Start& start) {
  for (const Attachment& file : start.files) add(file);
  for (const auto& [slot, image] : start.snapshot->images) {
    writer_.add_pieces(image.get());
    writer_.add(Kind::kImage, slot, {});
  }
  for (const auto& [index, mirror] : start.snapshot->mirrors) {
    writer_.add_pieces(mirror.file.get());
    writer_.add(Kind::kMirror, index, bytes_of(mirror.generation));
  }
  writer_.add(Kind::kPiece, 0, encode(start.checkpoint));
  writer_.add(Kind::kCheckpoint, 0, {});
  writer_.flush();
  history_start_ = writer_.size();
  for (const Attachment& entry : std::exchange(waiting_, {})) add(entry);
}

void Segment::tend() {
  const Snapshot::State state = start_ ? start_->snapshot->state.load() : Snapshot::State::kWhole;
  if (start_ && state == Snapshot::State::kWhole && !has_failed_) {
    const Start start = std::move(*start_);
    start_.reset();
    store_checkpoint(start);
  }
  writer_.tend();
  if (state == Snapshot::State::kFailed || writer_.failure()) has_failed_ = true;
}

std::uint64_t Segment::history_size() const {
  const std::uint64_t size = writer_.size();
  return size - std::min<std::uint64_t>(size, history_start_);
}

}  // namespace mvx::recording
