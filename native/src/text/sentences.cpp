#include "text/sentences.h"

#include "data_files.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t longest_word = 40;

bool goes_on(std::string_view text, const Match &end) {
    const std::string_view stops = end.groups[1];
    const bool has_closers = !end.groups[2].empty();
    const std::string_view next = end.groups[3];
    if (stops != "." || has_closers) {
        return starts_with_lower_case(next) && (has_closers || stops[0] == '.' || starts_with(stops, "…"));
    }
    const std::string_view before = last_chars(text.substr(0, end.start), 8);
    if (starts_with_lower_case(next) && pattern("sentences/abbreviation_before_lower_case").search(before)) {
        return true;
    }
    return pattern("sentences/abbreviation").search(before) ||
           (ends_with(before, "No") && compiled(R"(\d)").matches_whole(next));
}

} // namespace

std::vector<size_t> sentence_ends(std::string_view text) {
    std::vector<size_t> ends;
    for (const Match &end : pattern("sentences/end").find_all(text)) {
        if (end.groups[1].empty() || !goes_on(text, end)) {
            ends.push_back(end.end);
        }
    }
    return ends;
}

std::vector<std::string> sentences(std::string_view text) {
    std::vector<size_t> ends = sentence_ends(text);
    ends.push_back(text.size());
    std::vector<std::string> found;
    size_t start = 0;
    for (const size_t end : ends) {
        if (const std::string_view sentence = stripped(text.substr(start, end - start)); !sentence.empty()) {
            found.emplace_back(sentence);
        }
        start = end;
    }
    return found;
}

std::string_view whole_words(std::string_view text) {
    const std::string_view word = pattern("sentences/last_word").find_all(last_chars(text, longest_word))[0].groups[0];
    return char_count(word) == longest_word ? text : text.substr(0, text.size() - word.size());
}

std::string shortened(std::string_view text, size_t most_chars) {
    const std::string_view start = first_chars(text, most_chars);
    if (start.size() == text.size()) {
        return std::string(text);
    }
    const std::string_view whole = whole_words(start);
    return std::string(right_stripped(whole.empty() ? start : whole)) + "...";
}

std::string quotable(std::string_view text) {
    return on_one_line(pattern("sentences/quote").substitute(text, "'"));
}

bool is_question(std::string_view line) {
    return pattern("sentences/question").search(line).has_value();
}

bool is_about_speaker(std::string_view line) {
    return pattern("sentences/about_speaker").search(line).has_value();
}

bool asks_to_recall(std::string_view line) {
    const bool is_asked = pattern("sentences/of_recall").search(line) ||
                          (is_question(line) && !pattern("sentences/of_what_to_do").search(line));
    return is_asked && is_about_speaker(line);
}

} // namespace tickmind
