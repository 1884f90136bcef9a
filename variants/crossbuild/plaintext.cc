#include "variants/crossbuild/plaintext.h"

#include <algorithm>
#include <array>
#include <span>
#include <utility>

#include "interpose/rewriter.h"
#include "variants/crossbuild/output_pair.h"
#include "variants/descriptors/table.h"
#include "variants/engine/pipeline.h"

namespace variants {
namespace {

using Kind = protocol::Detour::Kind;

// One on which the builds have differed, and are not yet in step again.
struct Connection {
  bool is_idle() const { return !output.is_pending() && leaders_offered == 0 && own_offered == 0; }

  Address object = 0;  // What the library knows it by, or 0 if this is free.
  int descriptor = -1;
  OutputPair output;
  // What is in `output` already, though the library has not taken it, so that it will come again.
  std::size_t leaders_offered = 0;
  std::size_t own_offered = 0;
};
constinit std::array<Connection, 1024> connections{};
constinit std::size_t connection_count = 0;

struct Write {
  // The leader's plaintext. The library may ask for the same address when a write is repeated.
  Buffer leaders;
  Connection* unjudged = nullptr;
  // The rest is set while the function's return is awaited.
  Connection* connection = nullptr;
  Address stack_pointer = 0;
  Address return_address = 0;
  Address count = 0;  // Where it stores how much it has taken, unless it returns that.
  std::size_t own_size = 0;
};
MVX_PER_THREAD PerThread<Write> writes;

std::span<Connection> all_connections() { return std::span(connections).first(connection_count); }

Connection* find_connection(Address object) {
  const auto found = std::ranges::find(all_connections(), object, &Connection::object);
  return found != all_connections().end() ? &*found : nullptr;
}

Connection& add_connection(Address object) {
  Connection* fresh = find_connection(0);
  if (fresh == nullptr && connection_count == connections.size())
    fail("the builds are out of step on too many encrypted connections");
  if (fresh == nullptr) fresh = &connections[connection_count++];
  fresh->object = object;
  return *fresh;
}

void forget(Connection& connection) {
  connection.output.clear();
  connection.output.start_at(0);
  connection = {.output = connection.output};
}

void judge(const Call& call, Connection& connection, bool is_final) {
  const protocol::Entry leaders{
      SYS_write,
      {static_cast<std::uint64_t>(connection.descriptor), 0, connection.output.leaders_pending()}};
  const OutputPair::Target target{connection.descriptor, leaders, false, true};
  // The report is about the plaintext, and not about the call that sends the ciphertext.
  const Call nothing = make_pseudo_call(call.replica);
  is_final ? connection.output.settle(nothing, target)
           : connection.output.reconcile(nothing, target);
  if (is_final || (connection.is_idle() && writes.of(call.replica).connection != &connection))
    forget(connection);
}

void judge_last_write(const Call& call) {
  Write& write = writes.of(call.replica);
  Connection* connection = std::exchange(write.unjudged, nullptr);
  if (connection == nullptr) return;
  review_features(call.replica);
  // No unwinder knows the stub, so a report's backtrace would end there.
  if (write.connection != nullptr) store(write.stack_pointer, write.return_address);
  if (connection->object != 0) judge(call, *connection, false);
  if (write.connection != nullptr) store(write.stack_pointer, interpose::detour_return_stub());
}

void take_leaders_bytes(Call& call, Buffer& to) {
  to.drop_back(to.size());
  for (bool last = false; !last; call.replica.reader.pop(!last)) {
    const Frame& frame = expect<frames::Input>(call);
    last = (frame.detail & protocol::kLastPiece) != 0;
    to.append(frame.as<frames::Input>());
  }
}

void adopt(Call& call, const protocol::Detour& detour, Address buffer, std::size_t size) {
  interpose::Registers& registers = call.thread().registers;
  Write& write = writes.of(call.replica);
  const Address object = function_argument(registers, 0);
  Connection* known = find_connection(object);
  Connection& connection = known != nullptr ? *known : add_connection(object);

  const std::span leaders(write.leaders.data(), write.leaders.size());
  connection.output.leaders().append(
      leaders.subspan(std::min(leaders.size(), connection.leaders_offered)));
  Buffer& own = connection.output.own();
  const std::size_t fresh = size - std::min(size, connection.own_offered);
  own.drop_back(fresh -
                interpose::copy_readable_part(own.extend(fresh), buffer + size - fresh, fresh));
  connection.leaders_offered = std::max(connection.leaders_offered, leaders.size());
  connection.own_offered = std::max(connection.own_offered, size);

  interpose::lend_to_program(leaders);
  function_argument(registers, detour.buffer_argument) = address_of(leaders.data());
  function_argument(registers, detour.size_argument) = leaders.size();
  write.unjudged = write.connection = &connection;
  write.stack_pointer = registers.rsp;
  write.return_address = load<Address>(registers.rsp).value_or(0);
  write.count = detour.kind == Kind::kPlaintextWithCount
                    ? function_argument(registers, detour.size_argument + 1)
                    : 0;
  write.own_size = size;
  store(registers.rsp, interpose::detour_return_stub());
  review_features(call.replica);
}

void enter_write(Replica& replica, const protocol::Detour& detour) {
  interpose::Registers& registers = replica.thread.registers;
  const Address buffer = function_argument(registers, detour.buffer_argument);
  const std::size_t size =
      std::max(static_cast<int>(function_argument(registers, detour.size_argument)), 0);
  Call call = make_pseudo_call(replica, protocol::Pseudo::kPlaintext);
  if (call.follows()) judge_last_write(call);
  if (!announce_event(call)) return;
  if (call.records()) record_memory<frames::Input>(replica, buffer, size);
  if (call.follows() && writes.of(replica).connection != nullptr) {
    // One such function is built on another, and has passed on what is the leader's already.
    compare_memory(call, {.argument = 1}, buffer, size);
  } else if (call.follows()) {
    Buffer& leaders = writes.of(replica).leaders;
    take_leaders_bytes(call, leaders);
    const bool is_same =
        leaders.size() == size &&
        mvx_common_prefix(address_of(leaders.data()), buffer, size) == static_cast<long>(size);
    if (is_same && find_connection(function_argument(registers, 0)) == nullptr) {
      replica.counters().bytes_compared.add(size);
    } else {
      adopt(call, detour, buffer, size);
    }
  }
  close_record(call);  // No signal is delivered, since no unwinder knows the moved instructions.
}

}  // namespace

bool has_plaintext_to_judge(const Replica& replica) {
  return writes.of(replica).unjudged != nullptr;
}

void PlaintextHooks::on(stage::EnteringDetour& at, Replica& replica) {
  // A longjmp leaves a function without returning, and soon overwrites its return address.
  Write& write = writes.of(replica);
  if (write.connection != nullptr &&
      !interpose::is_return_stub(load<Address>(write.stack_pointer).value_or(0)))
    write.connection = nullptr;
  if (at.detour.kind != Kind::kEndOfPlaintext) return enter_write(replica, at.detour);
  const Address object = function_argument(replica.thread.registers, 0);
  if (Connection* connection = object != 0 ? find_connection(object) : nullptr)
    judge(make_pseudo_call(replica), *connection, true);
}

// The follower is told that as much of its own plaintext is left as there is of the leader's.
void PlaintextHooks::on(stage::LeavingDetour& at, Replica& replica) {
  Write& write = writes.of(replica);
  interpose::Registers& registers = replica.thread.registers;
  at.is_done =
      write.connection != nullptr && registers.rsp == write.stack_pointer + sizeof(Address);
  if (!at.is_done) return;
  registers.rip = write.return_address;
  Connection& connection = *std::exchange(write.connection, nullptr);
  if (static_cast<int>(registers.rax) <= 0) return;
  const std::size_t taken = write.count != 0 ? load<std::size_t>(write.count).value_or(0)
                                             : static_cast<int>(registers.rax);
  const std::size_t left = write.leaders.size() - std::min(taken, write.leaders.size());
  const std::size_t own_taken =
      write.own_size > left ? write.own_size - left : std::min(write.own_size, 1UL);
  write.count != 0 ? void(store(write.count, own_taken)) : void(registers.rax = own_taken);
  connection.leaders_offered -= std::min(connection.leaders_offered, taken);
  connection.own_offered -= std::min(connection.own_offered, own_taken);
  if (connection.is_idle()) forget(connection);
}

void PlaintextHooks::on(stage::Entered&, Call& call) {
  const Description& row = call.description;
  const Descriptor& target = descriptor_at(call.replica, call.integer(0));
  const bool sends = row.does(Action::kWrite) && (target.is_peer || target.name[0] == '\0');
  if (sends) writes.of(call.replica).unjudged->descriptor = call.integer(0);
  if (sends || row.has(syscalls::kWaits) || row.does(Action::kExitThread, Action::kExitProcess))
    judge_last_write(call);
}

void PlaintextHooks::on(stage::Exited&, Replica& replica) { writes.of(replica).leaders.free(); }

bool has_unmatched_plaintext() {
  return std::ranges::any_of(all_connections(),
                             [](const Connection& connection) { return connection.object != 0; });
}

void forget_plaintext() {
  for (Connection& connection : all_connections()) forget(connection);
}

}  // namespace variants
