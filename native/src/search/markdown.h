// A text or Markdown document as plain blocks: each paragraph, item of a list and row of a table.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tickmind {

struct Block {
    std::string heading; // the two nearest
    std::string text;
};

std::vector<Block> blocks_of_markdown(std::string_view text);

} // namespace tickmind
