// Where sentences and words end, in a text that may still be growing, and what a line asks.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tickmind {

// Of the sentences that no further text can make longer.
std::vector<size_t> sentence_ends(std::string_view text);
// Of a whole text.
std::vector<std::string> sentences(std::string_view text);
// Without a last word that may be unfinished.
std::string_view whole_words(std::string_view text);
std::string shortened(std::string_view text, size_t most_chars);
// On one line, and with nothing in it that would close a quotation.
std::string quotable(std::string_view text);

bool is_question(std::string_view line);
bool is_about_speaker(std::string_view line);
// As "Where do I come from?" does, and "Where can I sleep?" does not.
bool asks_to_recall(std::string_view line);

} // namespace tickmind
