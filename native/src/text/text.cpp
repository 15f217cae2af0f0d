#include "text/text.h"

#include <locale>
#include <sstream>

#include "json.h"
#include "text/pattern.h"

namespace tickmind {
namespace {

bool is_continuation(char byte) {
    return (static_cast<unsigned char>(byte) & 0xC0U) == 0x80U;
}

bool is_space(std::string_view letter) {
    static const Pattern &space = compiled(R"(\s)");
    return !letter.empty() && space.matches_whole(letter);
}

} // namespace

size_t char_count(std::string_view text) {
    return text.size() - static_cast<size_t>(std::count_if(text.begin(), text.end(), is_continuation));
}

std::string_view first_chars(std::string_view text, size_t count) {
    size_t end = 0;
    for (; end < text.size() && count > 0; --count) {
        do {
            ++end;
        } while (end < text.size() && is_continuation(text[end]));
    }
    return text.substr(0, end);
}

std::string_view last_chars(std::string_view text, size_t count) {
    size_t start = text.size();
    for (; start > 0 && count > 0; --count) {
        do {
            --start;
        } while (start > 0 && is_continuation(text[start]));
    }
    return text.substr(start);
}

std::u32string code_points(std::string_view text) {
    std::u32string points;
    for (const char each : text) {
        const unsigned byte = static_cast<unsigned char>(each);
        if (is_continuation(each) && !points.empty()) {
            points.back() = points.back() << 6U | (byte & 0x3FU);
        } else {
            points.push_back(byte & (byte < 0x80U ? 0x7FU : byte < 0xE0U ? 0x1FU : byte < 0xF0U ? 0x0FU : 0x07U));
        }
    }
    return points;
}

std::string utf8(std::u32string_view points) {
    constexpr unsigned leads[] = {0x00, 0xC0, 0xE0, 0xF0};
    std::string text;
    for (const char32_t point : points) {
        unsigned more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
        text += static_cast<char>(leads[more] | point >> 6 * more);
        while (more-- > 0) {
            text += static_cast<char>(0x80U | (point >> 6 * more & 0x3FU));
        }
    }
    return text;
}

std::string valid_utf8(std::string_view bytes) {
    return is_ascii(bytes) ? std::string(bytes) : Json::parse(dumped(bytes)).get<std::string>();
}

bool starts_with(std::string_view text, std::string_view start) {
    return text.substr(0, start.size()) == start;
}

bool ends_with(std::string_view text, std::string_view end) {
    return text.size() >= end.size() && text.substr(text.size() - end.size()) == end;
}

bool contains(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

bool is_ascii(std::string_view text) {
    return std::all_of(text.begin(), text.end(), [](unsigned char byte) { return byte < 0x80U; });
}

bool starts_with_lower_case(std::string_view text) {
    return compiled(R"(\p{Ll})").matches_whole(first_chars(text, 1));
}

bool ends_with_letter_or_digit(std::string_view text) {
    return compiled(R"([\p{L}\p{N}])").matches_whole(last_chars(text, 1));
}

std::string_view left_stripped(std::string_view text) {
    while (is_space(first_chars(text, 1))) {
        text.remove_prefix(first_chars(text, 1).size());
    }
    return text;
}

std::string_view right_stripped(std::string_view text) {
    while (is_space(last_chars(text, 1))) {
        text.remove_suffix(last_chars(text, 1).size());
    }
    return text;
}

std::string_view stripped(std::string_view text) {
    return left_stripped(right_stripped(text));
}

std::string on_one_line(std::string_view text) {
    return compiled(R"(\s+)").substitute(stripped(text), " ");
}

std::string lowered(std::string_view text) {
    return compiled(R"(\p{Lu}+)").substitute(text, R"(\L$0)");
}

std::string capitalised(std::string_view text) {
    return compiled(R"(\A\p{Ll})").substitute(text, R"(\U$0)");
}

std::string replaced(std::string_view text, std::string_view old_part, std::string_view new_part) {
    std::string result;
    for (size_t at = text.find(old_part); at != std::string_view::npos; at = text.find(old_part)) {
        result.append(text.substr(0, at)).append(new_part);
        text.remove_prefix(at + old_part.size());
    }
    return result.append(text);
}

std::string joined(const std::vector<std::string> &parts, std::string_view separator) {
    std::string text;
    for (size_t place = 0; place < parts.size(); ++place) {
        text.append(place > 0 ? separator : "").append(parts[place]);
    }
    return text;
}

std::vector<std::string> split(std::string_view text, char separator) {
    std::vector<std::string> parts;
    for (size_t at = text.find(separator); at != std::string_view::npos; at = text.find(separator)) {
        parts.emplace_back(text.substr(0, at));
        text.remove_prefix(at + 1);
    }
    parts.emplace_back(text);
    return parts;
}

std::string number_in_digits(double number) {
    std::ostringstream digits;
    digits.imbue(std::locale::classic());
    digits.precision(12);
    digits << number;
    return digits.str();
}

std::string digest(std::string_view bytes) {
    uint64_t hash = 14695981039346656037U;
    for (const char byte : bytes) {
        hash = (hash ^ static_cast<unsigned char>(byte)) * 1099511628211U;
    }
    return std::to_string(hash);
}

} // namespace tickmind
