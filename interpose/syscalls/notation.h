// The words in which the rows of the table are written.
#pragma once

#include "interpose/syscalls/layouts.h"
#include "interpose/syscalls/meanings.h"
#include "interpose/syscalls/numbers.h"
#include "interpose/syscalls/table.h"

namespace interpose::syscalls::notation {

using enum Family;
using enum Layout;
using enum Leaves;
using enum Meaning;
using enum Reason;

inline constexpr Argument kUnused{};
inline constexpr Argument kInt{Kind::kInt};
inline constexpr Argument kLong{Kind::kLong};
inline constexpr Argument kFd{Kind::kDescriptor};
inline constexpr Argument kPid{Kind::kPid};
inline constexpr Argument kAddress{Kind::kAddress};
inline constexpr Argument kLength{Kind::kLength};
inline constexpr Argument kPath{Kind::kPath};
inline constexpr Argument kString{Kind::kString};
inline constexpr Argument kStrings{Kind::kStringArray};
inline constexpr Argument kMessageIn{Kind::kMessageIn};
inline constexpr Argument kMessageOut{Kind::kMessageOut};
inline constexpr Argument kOutSiginfo{Kind::kOutSiginfo};
inline constexpr Argument kOutEvents{Kind::kOutEpollEvents};

// `count`, `length` and `flags` are indexes of other arguments.
constexpr Argument in(std::uint16_t size) { return {Kind::kIn, kNoLink, size}; }
constexpr Argument in(Layout layout) {
  return {Kind::kStruct, kNoLink, static_cast<std::uint16_t>(layout)};
}
constexpr Argument in_array(std::uint8_t count, std::uint16_t size = 1) {
  return {Kind::kIn, count, size};
}
constexpr Argument out(std::uint16_t size) { return {Kind::kOut, kNoLink, size}; }
constexpr Argument out_array(std::uint8_t count, std::uint16_t size = 1) {
  return {Kind::kOut, count, size};
}
constexpr Argument in_out(std::uint16_t size) { return {Kind::kInOut, kNoLink, size}; }
constexpr Argument in_out(Layout layout) {
  return {Kind::kInOutStruct, kNoLink, static_cast<std::uint16_t>(layout)};
}
constexpr Argument filled(std::uint8_t count, std::uint16_t size = 1) {
  return {Kind::kOutResult, count, size};
}
constexpr Argument if_interrupted(Meaning structure) {
  return {Kind::kOutInterrupted, kNoLink, structure_size(structure), structure};
}
constexpr Argument create_mode(std::uint8_t flags) { return {Kind::kCreateMode, flags}; }
constexpr Argument socket_address(std::uint8_t length) { return {Kind::kSockaddr, length}; }
constexpr Argument data(std::uint8_t length) { return {Kind::kData, length}; }
constexpr Argument data_vector(std::uint8_t count) { return {Kind::kDataVector, count}; }
constexpr Argument out_vector(std::uint8_t count) { return {Kind::kOutVector, count}; }
constexpr Argument out_sized(std::uint8_t length) { return {Kind::kOutSized, length}; }
constexpr Argument out_pages(std::uint8_t length) { return {Kind::kOutPages, length}; }
constexpr Argument messages_in(std::uint8_t count) { return {Kind::kMessagesIn, count}; }
constexpr Argument messages_out(std::uint8_t count) { return {Kind::kMessagesOut, count}; }
constexpr Argument queue_message(std::uint8_t length) { return {Kind::kQueueMessage, length}; }
constexpr Argument poll_set(std::uint8_t count) { return {Kind::kPollSet, count}; }
constexpr Argument select_set(std::uint8_t count) { return {Kind::kSelectSet, count}; }
inline constexpr Argument kOutQueueMessage{Kind::kOutQueueMessage};

constexpr Argument as(Meaning meaning, Argument argument = kInt) {
  argument.meaning = meaning;
  return argument;
}
// One that is printed, though the monitor has no use for it or leaves it to a handler.
constexpr Argument shown(Meaning meaning) { return as(meaning, kUnused); }
inline constexpr Argument kSelector = as(kOperationName);

constexpr Argument in(Meaning structure) { return as(structure, in(structure_size(structure))); }
constexpr Argument out(Meaning structure) { return as(structure, out(structure_size(structure))); }
constexpr Argument in_out(Meaning structure) {
  return as(structure, in_out(structure_size(structure)));
}
constexpr Argument as(Purpose purpose, Argument argument = kInt) {
  argument.purpose = purpose;
  return argument;
}
constexpr Argument timeout(Argument argument = kInt) { return as(Purpose::kTimeout, argument); }
constexpr Argument any(Argument argument) {
  argument.may_differ = true;
  return argument;
}
inline constexpr Argument kPosition = as(Purpose::kPosition, kLong);
inline constexpr Argument kTargetFd = as(Purpose::kTarget, kFd);
// Memory that a handler deals with, in each variant for itself.
constexpr Argument own(Meaning structure) {
  return {Kind::kAddress, kNoLink, structure_size(structure), structure};
}

using ArgumentList = std::array<Argument, 6>;

constexpr Description leader(ArgumentList arguments, Traits traits = 0) {
  return {Where::kLeader, traits, kNone, 0, arguments};
}
constexpr Description each(ArgumentList arguments, Traits traits = 0) {
  return {Where::kEach, static_cast<Traits>(traits | kQuick), kNone, 0, arguments};
}
constexpr Description special(Handler handler, ArgumentList arguments, Traits traits = 0) {
  Description description{Where::kSpecial, traits, kNone, 0, arguments};
  description.handler = handler;
  return description;
}
constexpr Description refused(std::uint8_t error, Reason reason, ArgumentList arguments = {}) {
  Description description{Where::kRefused, kQuick, reason, error, arguments};
  description.call_class = CallClass::kOwn;
  return description;
}
constexpr Description returning(Meaning result, Description description) {
  description.result = result;
  return description;
}
constexpr void add(Description& description, Action fact) { description.action = fact; }
constexpr void add(Description& description, CallClass fact) { description.call_class = fact; }
constexpr void add(Description& description, Returns fact) { description.returns = fact; }
constexpr void add(Description& description, FallbackError fact) { description.fallback = fact; }

struct Trait {
  Traits bit;
};
constexpr void add(Description& description, Trait fact) { description.traits |= fact.bit; }
inline constexpr Trait kLater{kAddedLater};
inline constexpr Trait kProbedByLibc{kQuiet};

// A whole row. The facts are any of those in facts.h, in any order.
constexpr Description row(Leaves leaves, Description description, auto... facts) {
  description.leaves = leaves;
  (add(description, facts), ...);
  return description;
}
inline constexpr Description kByOperation{Where::kSpecial, kMultiplexed};

}  // namespace interpose::syscalls::notation
