#include "mvx/extract/libraries.h"

#include <elf.h>

#include <algorithm>
#include <set>
#include <sstream>

#include "mvx/base/file.h"
#include "mvx/base/text.h"
#include "mvx/flow/policy.h"

namespace mvx::extract {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLargestFile = std::size_t{1} << 30;
constexpr std::size_t kMostImages = 1024;
constexpr const char* kDefaultFolders =
    "/lib/x86_64-linux-gnu:/usr/lib/x86_64-linux-gnu:/lib64:/usr/lib64:/lib:/usr/lib";

std::vector<std::string> split(std::string text, std::string_view separators) {
  std::ranges::replace_if(
      text, [&](char letter) { return separators.find(letter) != std::string::npos; }, '\n');
  std::vector<std::string> words;
  std::istringstream lines(text);
  for (std::string word; std::getline(lines, word);) {
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

std::string variable(const char* name) {
  const char* value = getenv(name);
  return value != nullptr ? value : "";
}

// The paths of the libraries for this machine in /etc/ld.so.cache, by their names.
std::multimap<std::string, std::string> read_linkers_cache() {
  struct Row {
    std::int32_t flags;
    std::uint32_t name;
    std::uint32_t path;
    std::array<std::uint32_t, 3> unused;
  };
  constexpr std::string_view kMagic = "glibc-ld.so.cache1.1";
  constexpr std::size_t kHeaderSize = 48;
  constexpr std::int32_t kLibrary64 = 0x303;
  const std::string file = read_file("/etc/ld.so.cache").value_or("");
  const std::string_view cache =
      std::string_view(file).substr(std::min(file.find(kMagic), file.size()));
  std::multimap<std::string, std::string> paths;
  if (cache.size() < kHeaderSize) return paths;
  const std::size_t count =
      std::min<std::size_t>(value_in<std::uint32_t>(cache.substr(kMagic.size())),
                            (cache.size() - kHeaderSize) / sizeof(Row));
  for (std::size_t i = 0; i < count; ++i) {
    const auto row = value_in<Row>(cache.substr(kHeaderSize + i * sizeof(Row)));
    if (row.flags == kLibrary64 && std::max(row.name, row.path) < cache.size())
      paths.emplace(&cache[row.name], &cache[row.path]);
  }
  return paths;
}

// Those that /etc/nsswitch.conf names. The C library has "files" and "dns" built in.
std::set<std::string> name_services() {
  std::set<std::string> services;
  for (const std::string& line : split(read_file("/etc/nsswitch.conf").value_or(""), "")) {
    const std::string text = line.substr(0, line.find('#'));
    for (const std::string& word : split(text.substr(text.find(':') + 1), " \t\r")) {
      if (word.find_first_of("[]=/") == std::string::npos) services.insert(word);
    }
  }
  return services;
}

class Loader {
 public:
  Program load(const std::string& path, const std::vector<std::string>& opened) {
    add(path);
    const std::string interpreter = program_.images.front().interpreter;
    if (!interpreter.empty()) {
      program_.first_to_run = add(interpreter);
      const std::string preloads =
          variable("LD_PRELOAD") + ":" + read_file("/etc/ld.so.preload").value_or("");
      for (const std::string& name : split(preloads, ": \t")) find(name, 0);
    }
    add_needed(0);
    program_.loaded_at_start = program_.images.size();
    for (const std::string& name : opened) {
      const std::optional<std::size_t> image = find(name, 0);
      if (!image) throw Error("cannot find the library {}", quote(name));
      program_.plugins.push_back({*image});
    }
    add_plugins_of_c_library();
    add_needed(program_.loaded_at_start);
    return std::move(program_);
  }

 private:
  std::size_t add(const std::string& path) try {
    const Descriptor file = open_regular_file(path);
    if (!file.valid()) {
      if (eaccess(path.c_str(), R_OK) != 0) throw Error(describe_errno(errno));
      throw Error("it is not a regular file");
    }
    const auto [known, is_new] =
        by_version_.try_emplace(version_of(file.get()), program_.images.size());
    if (!is_new) return known->second;
    if (program_.images.size() == kMostImages) throw Error("the program has too many libraries");
    if (std::cmp_greater(status_of(file.get()).st_size, kLargestFile))
      throw Error("it is larger than 1 GiB");
    Image& image =
        program_.images.emplace_back(parse_image(read_file(proc_path_of(file.get())).value_or("")));
    image.path = link_of(file.get());
    image.build = flow::build_of(file.get());
    origins_.push_back(
        fs::path(program_.images.size() == 1 ? image.path : fs::absolute(path).native())
            .parent_path());
    return known->second;
  } catch (const Error& error) {
    throw Error("cannot analyse {}: {}", quote(path), error.what());
  }

  std::vector<std::string> folders_in(const std::string& list, std::size_t image) const {
    std::vector<std::string> folders = split(list, ":");
    for (std::string& folder : folders) {
      for (const std::string_view origin : {"${ORIGIN}", "$ORIGIN"}) {
        if (const std::size_t at = folder.find(origin); at != std::string::npos)
          folder.replace(at, origin.size(), origins_[image]);
      }
    }
    return folders;
  }

  // The dynamic linker passes over a file for another kind of machine.
  static bool is_candidate(const fs::path& path) {
    const Descriptor file = open_regular_file(path);
    std::array<char, EI_NIDENT> identity{};
    return file.valid() && (read(file.get(), identity.data(), identity.size()) <= EI_CLASS ||
                            identity[EI_CLASS] != ELFCLASS32);
  }

  // It may choose a build for a newer processor, so those are added too.
  std::optional<std::size_t> find_in(const std::vector<std::string>& folders,
                                     const std::string& name) {
    for (const fs::path folder : folders) {
      std::optional<std::size_t> found;
      for (const char* below :
           {"glibc-hwcaps/x86-64-v4", "glibc-hwcaps/x86-64-v3", "glibc-hwcaps/x86-64-v2", ""}) {
        if (is_candidate(folder / below / name)) found = add(folder / below / name);
      }
      if (found) return found;
    }
    return std::nullopt;
  }

  std::optional<std::size_t> find(const std::string& name, std::size_t asking) {
    if (name.find('/') != std::string::npos)
      return status_of(name) ? std::optional(add(name)) : std::nullopt;
    const auto loaded = std::ranges::find(program_.images, name, &Image::own_name);
    if (loaded != program_.images.end()) return loaded - program_.images.begin();
    // musl's dynamic linker is its C library too, and has no name of its own.
    if (name == "libc.so" && program_.first_to_run != 0) return program_.first_to_run;

    const std::string runpath = program_.images[asking].runpath;
    std::optional<std::size_t> found;
    for (std::size_t user = asking; runpath.empty() && !found; user = users_[user]) {
      found = find_in(folders_in(program_.images[user].rpath, user), name);
      if (user == 0) break;
    }
    if (!found) found = find_in(folders_in(variable("LD_LIBRARY_PATH"), 0), name);
    if (!found) found = find_in(folders_in(runpath, asking), name);
    if (!found) found = find_in_cache(name);
    if (!found) found = find_in(split(kDefaultFolders, ":"), name);
    if (found && *found > asking) users_.try_emplace(*found, asking);
    return found;
  }

  std::optional<std::size_t> find_in_cache(const std::string& name) {
    std::optional<std::size_t> found;
    for (auto [row, end] = cache_.equal_range(name); row != end; ++row) {
      if (is_candidate(row->second)) found = add(row->second);
    }
    return found;
  }

  void add_needed(std::size_t first) {
    for (std::size_t image = first; image < program_.images.size(); ++image) {
      for (const std::string& name : program_.images[image].needed) {
        if (find(name, image)) continue;
        throw Error("cannot find the library {}, which {} needs", quote(name),
                    quote(program_.images[image].path));
      }
    }
  }

  // glibc opens these by itself, also in a static executable. It does without one that is missing.
  void add_plugins_of_c_library() {
    const auto mentions = [&](std::string_view text) {
      return std::ranges::any_of(program_.images, [&](const Image& image) {
        return image.contents.find(text) != std::string::npos;
      });
    };
    const bool has_name_service = mentions("libnss_%s.so");
    const char* unwinder = "libgcc_s.so.1";
    if (const auto image =
            mentions(unwinder) && program_.first_to_run != 0 ? find(unwinder, 0) : std::nullopt)
      program_.plugins.push_back({*image});
    for (const std::string& service :
         has_name_service ? name_services() : std::set<std::string>()) {
      if (const auto image = find("libnss_" + service + ".so.2", 0))
        program_.plugins.push_back({*image, true});
    }
  }

  Program program_;
  std::map<FileVersion, std::size_t> by_version_;
  std::vector<std::string> origins_;          // By image.
  std::map<std::size_t, std::size_t> users_;  // The earlier image that has asked for each.
  std::multimap<std::string, std::string> cache_ = read_linkers_cache();
};

}  // namespace

Program load_program(const std::string& path, const std::vector<std::string>& opened) {
  return Loader().load(path, opened);
}

}  // namespace mvx::extract
