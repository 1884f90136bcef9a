// What one of the leader's processes has, on its way from its keeper to the successor.
#pragma once

#include <map>
#include <vector>

#include "mvx/supervisor/channel.h"
#include "variants/protocol/handover.h"

namespace mvx {

class ProcessState {
 public:
  void add_batch(Received& batch);
  bool is_whole() const { return is_whole_; }

  // Works out what the successor has to restore. Throws a Refusal if it could not.
  // `successors_ids` has the successor's real id for each of the leader's tasks, and `process` is
  // the leader's.
  void check_readiness(const protocol::Handover& handover, pid_t group, pid_t process,
                       const std::map<pid_t, pid_t>& successors_ids);

  // The descriptors through which it holds write locks.
  std::vector<int> write_locked() const;
  // Entries of its epoll sets: those that it can change, and those whose descriptors it has closed.
  const std::vector<protocol::ProcessState::Watch>& watches() const { return watches_; }
  const std::vector<protocol::ProcessState::Watch>& stray_watches() const { return stray_watches_; }

  // -1 if the process has no such descriptor.
  int descriptor(int number) const;

  // The answers to kFetchProcessState and kFetchDescriptorBatch.
  std::vector<int> description_files() const {
    return {file_.get(), folder_.get(), executable_.get()};
  }
  std::vector<int> batch(std::size_t index) const;

 private:
  struct Item {
    protocol::PassedDescriptor passed;
    Descriptor descriptor;
  };

  void read_watches(const Item& epoll);
  void look_for_locks(pid_t keeper);
  void read_locks(const Item& list);

  std::vector<Item> items_;  // By number.
  std::vector<protocol::ProcessState::Watch> watches_;
  std::vector<protocol::ProcessState::Watch> stray_watches_;
  std::vector<protocol::ProcessState::Lock> locks_;
  Descriptor folder_;
  Descriptor executable_;
  Descriptor file_;
  protocol::ProcessSettings process_settings_{};
  int error_ = 0;
  bool is_whole_ = false;
};

}  // namespace mvx
