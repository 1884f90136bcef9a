// The host of plugins. It is an ordinary dynamic program, which the monitor loads beside the real
// one. Its arguments are each plugin's number of words, and then those words.
#include <dlfcn.h>
#include <pthread.h>
#include <sys/auxv.h>

#include <algorithm>
#include <array>
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <span>

#include "variants/plugins/host/host.h"

namespace plugins {
namespace {

using Plugin = struct mvx_plugin;

constexpr std::size_t kStackSize = std::size_t{2} << 20;

const Services* services = nullptr;
std::array<const Plugin*, kMaxPlugins> all{};
std::size_t count = 0;
std::array<char**, kMaxPlugins> argument_lists{};  // A plugin may keep its own.
bool is_starting = true;
std::array<const char*, kMaxFunctions> function_names{};
std::array<unsigned, kMaxFunctions> function_owners{};  // A bit for each plugin.
Entries entries{};
thread_local std::jmp_buf thread_start;

std::span<const Plugin* const> loaded() { return std::span(all).first(count); }

void fail(const char* path, const char* reason) {
  std::array<char, 256> text{};
  const char* slash = std::strrchr(path, '/');
  std::snprintf(text.data(), text.size(), "plugin %s: %s", slash != nullptr ? slash + 1 : path,
                reason);
  services->fail(text.data());
}

int detour(const char* name) {
  std::size_t index = 0;
  while (index < entries.function_count && std::strcmp(function_names[index], name) != 0) ++index;
  if (!is_starting || index == kMaxFunctions || std::strlen(name) > kMaxNameLength) return -1;
  if (index == entries.function_count) function_names[entries.function_count++] = strdup(name);
  function_owners[index] |= 1U << count;
  return 0;
}

void* run_thread(void* /*unused*/) {
  // NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): the monitor's frames lie in between.
  if (setjmp(thread_start) == 0) services->park(nullptr);
  return nullptr;
}

// NOLINTNEXTLINE(modernize-avoid-setjmp-longjmp): as above.
void end_thread() { std::longjmp(thread_start, 1); }

void create_thread() {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackSize);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  pthread_create(&thread, &attributes, run_thread, nullptr);
  pthread_attr_destroy(&attributes);
}

void finish() {
  for (const Plugin* plugin : loaded()) {
    if (plugin->finish != nullptr) plugin->finish();
  }
  std::exit(0);
}

long before_call(mvx_call* call) {
  for (const Plugin* plugin : loaded()) {
    if (plugin->before_call != nullptr && plugin->before_call(call) == MVX_ANSWER) return 1;
  }
  return 0;
}

void after_call(mvx_call* call) {
  for (const Plugin* plugin : loaded()) {
    if (plugin->after_call != nullptr) plugin->after_call(call);
  }
}

void on_rdtsc(std::uint64_t* counter) {
  for (const Plugin* plugin : loaded()) {
    if (plugin->on_rdtsc != nullptr) *counter = plugin->on_rdtsc(*counter);
  }
}

bool has_detoured(std::size_t plugin, const FunctionCall& call) {
  return (function_owners[call.index] >> plugin & 1) != 0;
}

long before_function(FunctionCall* call) {
  for (std::size_t i = 0; i < count; ++i) {
    if (has_detoured(i, *call) && all[i]->before_function != nullptr &&
        all[i]->before_function(&call->function) == MVX_ANSWER)
      return 1;
  }
  return 0;
}

void after_function(FunctionCall* call) {
  for (std::size_t i = 0; i < count; ++i) {
    if (has_detoured(i, *call) && all[i]->after_function != nullptr)
      all[i]->after_function(&call->function);
  }
}

void load(std::span<char*> words, const mvx_host& host) {
  const char* path = words.front();
  void* library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return fail(path, dlerror());
  const auto* plugin = static_cast<const Plugin*>(dlsym(library, "mvx_plugin"));
  if (plugin == nullptr) return fail(path, "it does not define mvx_plugin");
  if (plugin->version != MVX_PLUGIN_VERSION) {
    std::array<char, 96> reason{};
    std::snprintf(reason.data(), reason.size(),
                  "it is for version %u of the interface, and this mvx has version %d",
                  plugin->version, MVX_PLUGIN_VERSION);
    return fail(path, reason.data());
  }
  char** argv = argument_lists[count] =
      static_cast<char**>(std::calloc(words.size() + 1, sizeof(char*)));
  std::copy(words.begin(), words.end(), argv);
  const char* reason = plugin->start != nullptr
                           ? plugin->start(&host, static_cast<int>(words.size()), argv)
                           : nullptr;

  if (reason != nullptr) return fail(path, reason);

  all[count++] = plugin;
  if (plugin->before_call != nullptr) entries.before_call = before_call;
  if (plugin->after_call != nullptr) entries.after_call = after_call;
  if (plugin->on_rdtsc != nullptr) entries.on_rdtsc = on_rdtsc;
  if (plugin->before_function != nullptr) entries.before_function = before_function;
  if (plugin->after_function != nullptr) entries.after_function = after_function;
}

void run(std::span<char*> arguments) {
  services = reinterpret_cast<const Services*>(getauxval(kServicesType));
  static const mvx_host host{MVX_PLUGIN_VERSION, detour, services->read, services->write};
  entries.create_thread = create_thread;
  entries.end_thread = end_thread;
  entries.finish = finish;
  entries.function_names = function_names.data();
  while (!arguments.empty()) {
    const std::span words = arguments.subspan(1, std::strtoul(arguments.front(), nullptr, 10));
    // Each word starts with a character that keeps it from being empty.
    for (char*& word : words) ++word;
    load(words, host);
    arguments = arguments.subspan(1 + words.size());
  }
  is_starting = false;
  services->park(&entries);
}

}  // namespace
}  // namespace plugins

int main(int argc, char** argv) { plugins::run(std::span(argv, argc).subspan(1)); }
