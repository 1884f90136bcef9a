// Rows whose program times itself. `programs` is the folder that holds those programs.
#pragma once

#include <filesystem>
#include <string>

#include "benchmarks/row.h"

namespace mvx::bench {

// One of call_loop's single calls.
Row CallRow(const std::filesystem::path& programs, const std::string& call);

// A whole run of `dd bs=1`, for each byte. It includes the time to write out a trace.
Row DdRow(const std::filesystem::path& programs);

// A whole run of `true`, with the start and the end of the column's tool.
Row StartUpRow(const std::filesystem::path& programs);

// Forking, executing `true` and waiting for it, within one run.
Row ForkExecRow(const std::filesystem::path& programs);

// A byte's round trip through pipes to a process that runs natively.
Row PingPongRow(const std::filesystem::path& programs);

// mvx's ring against boost::lockfree::spsc_queue.
Row RingRow(const std::filesystem::path& programs);

// The longest delay of a "thread", a "process" or a "signal" beside a computation.
Row WaitRow(const std::filesystem::path& programs, const std::string& kind);

// Two processes that compute with a table and a counter in shared memory.
Row SharedTableRow(const std::filesystem::path& programs);

// The cost of mapping or unmapping among `count` mappings.
Row MappingsRow(const std::filesystem::path& programs, int count);

// The cost of a call among `count` "threads" or "connections".
Row ScaleRow(const std::filesystem::path& programs, const std::string& kind, int count);

}  // namespace mvx::bench
