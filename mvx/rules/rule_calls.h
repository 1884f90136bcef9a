// The calls, arguments and results that a rules file names. Each reader throws a Mistake.
#pragma once

#include <cstdint>

#include "interpose/syscalls/table.h"
#include "mvx/toml/toml_file.h"
#include "variants/protocol/rules.h"

namespace mvx {

const interpose::syscalls::Syscall& read_call(const Setting& name);

// `arguments` may be null.
protocol::CallMatch read_call_match(const Setting& name, const Setting* arguments = nullptr);

std::int64_t read_result(const Setting& result);

}  // namespace mvx
