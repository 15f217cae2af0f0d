// Plain operations on UTF-8. A "char" in a name is a code point, as in Python.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace tickmind {

size_t char_count(std::string_view text);
std::string_view first_chars(std::string_view text, size_t count);
std::string_view last_chars(std::string_view text, size_t count);
std::u32string code_points(std::string_view text);
std::string utf8(std::u32string_view points);
// With U+FFFD in place of what is not.
std::string valid_utf8(std::string_view bytes);

bool starts_with(std::string_view text, std::string_view start);
bool ends_with(std::string_view text, std::string_view end);
bool contains(std::string_view text, std::string_view part);
bool is_ascii(std::string_view text);
bool starts_with_lower_case(std::string_view text);
bool ends_with_letter_or_digit(std::string_view text);

std::string_view left_stripped(std::string_view text);
std::string_view right_stripped(std::string_view text);
std::string_view stripped(std::string_view text);
// With each run of white space as one space, and none at the ends.
std::string on_one_line(std::string_view text);
std::string lowered(std::string_view text);
std::string capitalised(std::string_view text);
std::string replaced(std::string_view text, std::string_view old_part, std::string_view new_part);
std::string joined(const std::vector<std::string> &parts, std::string_view separator);
std::vector<std::string> split(std::string_view text, char separator);

// As Python's "%.12g", whatever locale the game has set.
std::string number_in_digits(double number);

// FNV-1a, as a decimal number. Stores are keyed by it, so it must never change.
std::string digest(std::string_view bytes);

template <typename Value, typename Range>
bool is_among(const Value &value, const Range &range) {
    return std::find(std::begin(range), std::end(range), value) != std::end(range);
}

} // namespace tickmind
