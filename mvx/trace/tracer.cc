// Notes become events (note_reader.h), are put in order (timeline.h), and go to a Format (event.h),
// whose text is written once in each round.
#include "mvx/trace/tracer.h"

#include <utility>

#include "mvx/base/descriptor.h"
#include "mvx/base/error.h"
#include "mvx/trace/filter.h"
#include "mvx/trace/note_reader.h"

namespace mvx::trace {
namespace {

std::unique_ptr<Format> make_format(Text& out, const TraceOptions& options) {
  if (options.counts) return make_counts(out, options.json);
  return options.json ? make_json_lines(out) : make_lines(out, options);
}

class TextTracer final : public Tracer {
 public:
  TextTracer(const TraceOptions& options, const protocol::Tracing& wanted, files::OutputFile* file)
      : file_(file),
        format_(make_format(out_, options)),
        notes_(timeline_, wanted, {options.string_limit, options.json ? kJsonSeparator : ", "}) {}

  bool is_active() const override { return error_ == 0; }

  void open(std::uint32_t slot, const protocol::RingSlot& /*ring*/) override {
    if (!first_slot_) first_slot_ = slot;
  }

  void read(std::uint32_t slot, std::span<const std::byte> frames) override {
    notes_.read(slot, frames);
  }

  void close(std::uint32_t slot, const protocol::RingSlot& ring) override {
    if (slot == first_slot_ && first_pid_ == 0) first_pid_ = ring.tid;
    if (!ring.abandoned) closed_.emplace_back(slot, ring.tid);
  }

  void end_round() override {
    // Only now, so that a thread's end comes after whatever has caused it.
    for (const auto& [slot, tid] : closed_) notes_.close(slot, tid);
    closed_.clear();
    const std::size_t held_back = out_.size();
    timeline_.end_round([this](Event& event, std::string_view text) { add(event, text); });
    // Half a line is shown only if its call blocks, or the program's output would often land in it.
    write(out_.size() == held_back ? held_back : out_.view().rfind('\n') + 1);
  }

  void finish(int status) override {
    end_round();
    end_round();
    for (Event& end : first_process_ends_) {
      end.value = status;
      format_->add(end, {});
    }
    format_->finish();
    write(out_.size());
    if (error_ != 0) throw_errno("cannot write the trace", error_);
  }

 private:
  void add(Event& event, std::string_view text) {
    const bool is_of_known_process = event.pid != 0;
    if (!is_of_known_process) event.pid = event.tid;
    if (event.type == Event::Type::kEnd && event.value == kUnknownStatus) {
      event.value = notes_.status_of(event.pid);
      if (event.value == kUnknownStatus && event.pid == first_pid_)
        return first_process_ends_.push_back(event);
      // It may as well be a thread whose process has exited.
      if (event.value == kUnknownStatus && !is_of_known_process && event.is_first) return;
    }
    format_->add(event, text);
  }

  void write(std::size_t size) {
    // The text waits here until it is known that the program has started.
    if (file_ != nullptr && !file_->is_writable()) return;
    const std::string_view text = out_.view().substr(0, size);
    if (error_ == 0 && !(file_ != nullptr ? file_->write(text) : write_fully(STDERR_FILENO, text)))
      error_ = errno;
    out_.drop_front(size);
  }

  files::OutputFile* file_;
  int error_ = 0;
  Text out_;
  std::unique_ptr<Format> format_;
  Timeline timeline_;
  NoteReader notes_;
  std::vector<std::pair<std::uint32_t, pid_t>> closed_;
  std::optional<std::uint32_t> first_slot_;
  pid_t first_pid_ = 0;
  // They wait for the status that `finish` brings.
  std::vector<Event> first_process_ends_;
};

}  // namespace

std::unique_ptr<Tracer> make_tracer(const TraceOptions& options, protocol::Tracing& wanted,
                                    files::OutputFile* file) {
  const Filter filter = parse_filter(options.expressions);
  wanted.is_on = true;
  wanted.wants_time =
      options.counts || options.json || options.time_detail != 0 || options.shows_durations;
  wanted.wants_memory = !options.counts;
  wanted.wants_counter = filter.has_counter;
  wanted.data_limit = options.string_limit;
  wanted.calls = filter.calls;
  return std::make_unique<TextTracer>(options, wanted, file);
}

}  // namespace mvx::trace
