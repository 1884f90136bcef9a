// The functions and the landing pads that .eh_frame describes. Stripped files have it too.
#pragma once

#include "mvx/extract/image.h"

namespace mvx::extract {

// Adds them to the image, whose segments have been read. Throws if the section is damaged.
void read_unwind_tables(Image& image, Range section);

}  // namespace mvx::extract
