// The names from below that the whole monitor uses, and so writes without their namespace.
#pragma once

#include "interpose/address_space.h"
#include "interpose/carrier.h"
#include "interpose/handler.h"
#include "interpose/hidden_descriptors.h"
#include "interpose/isolation.h"
#include "interpose/program_memory.h"
#include "interpose/syscalls/table.h"
#include "interpose/text.h"
#include "interpose/traps.h"
#include "variants/protocol/frames.h"
#include "variants/protocol/messages.h"

namespace variants {

using interpose::is_isolated;
using interpose::OwnMemory;

namespace syscalls = interpose::syscalls;

using interpose::Address, interpose::address_of, interpose::align_up, interpose::Carrier,
    interpose::copy_from_program, interpose::copy_to_program, interpose::fail, interpose::failed,
    interpose::Hidden, interpose::kKiB, interpose::kMiB, interpose::kNotStarted,
    interpose::kPageSize, interpose::kRestart, interpose::load, interpose::Range,
    interpose::ScopedDescriptor, interpose::store, interpose::sys, interpose::Text,
    interpose::Thread;
using protocol::DivergenceKind, protocol::Frame, protocol::Message, protocol::Topic;
using ringbuf::kMicrosecond, ringbuf::kMillisecond, ringbuf::kSecond, ringbuf::Nanoseconds;
using syscalls::Action, syscalls::Argument, syscalls::Arguments, syscalls::Description,
    syscalls::Meaning;

}  // namespace variants
