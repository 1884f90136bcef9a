#include "variants/calls/switching.h"

#include <fcntl.h>

#include <climits>

#include "variants/engine/stages.h"

namespace variants {
namespace {

const protocol::Build& own_build() { return the_variant.run().builds[the_variant.id()]; }

void for_each_word(const protocol::Build::Words& words, auto visit) {
  for (std::size_t at = 0; at < words.size;) {
    const std::string_view word = &words.text[at];
    visit(word);
    at += word.size() + 1;
  }
}

}  // namespace

bool switches_build(const Call& call) {
  if (call.replica.is_crossbuild() ||
      !the_variant.run().descents[the_variant.id()].switches_at_exec)
    return false;
  std::array<char, PATH_MAX> path;
  if (failed(interpose::copy_string(path, call.path()))) return false;
  const int directory = *call.description.paths != 0 ? call.integer(0) : AT_FDCWD;
  const interpose::Substitute substitute =
      run_hooks(stage::OpeningProgram{directory, path.data(), 0}, call.replica).substitute;
  return substitute != nullptr && ScopedDescriptor(substitute(directory, path.data())).valid();
}

std::size_t switch_arguments(std::span<Address> words, std::size_t count) {
  if (own_build().arguments.size == 0) return count;
  count = std::min<std::size_t>(count, 1);
  for_each_word(own_build().arguments,
                [&](std::string_view word) { words[count++] = address_of(word.data()); });
  return count;
}

std::size_t switch_variables(std::span<Address> words, std::size_t count) {
  for_each_word(own_build().variables, [&](std::string_view variable) {
    const long name_size = static_cast<long>(variable.find('=')) + 1;
    const auto old = std::ranges::find_if(words.first(count), [&](Address word) {
      return mvx_common_prefix(address_of(variable.data()), word, name_size) == name_size;
    });
    if (old == words.first(count).end()) ++count;
    *old = address_of(variable.data());
  });
  return count;
}

}  // namespace variants
