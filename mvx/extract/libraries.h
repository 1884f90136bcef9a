// Finding the files that a program loads, as the dynamic linker would but without running it.
#pragma once

#include <deque>

#include "mvx/extract/image.h"

namespace mvx::extract {

struct Program {
  // A library that is opened while the program runs.
  struct Plugin {
    std::size_t image;
    // The C library opens it for its name service, and asks for the functions that it needs.
    bool is_name_service = false;
  };

  std::deque<Image> images;  // The executable comes first.
  std::size_t first_to_run = 0;
  std::size_t loaded_at_start = 0;  // So many of the images.
  std::vector<Plugin> plugins;
};

// `opened` names what it may pass to dlopen. Throws if a file is missing or cannot be analysed.
Program load_program(const std::string& path, const std::vector<std::string>& opened);

}  // namespace mvx::extract
