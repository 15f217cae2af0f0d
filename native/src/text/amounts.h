// The numbers that a text states, in digits, English words or ideographs, and whether a reply may state them.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace tickmind {

struct Amount {
    size_t start;
    size_t end;
    std::vector<double> values; // its readings, the likeliest first: 1.200 has two
    bool is_in_digits;
};

std::vector<Amount> amounts_in(std::string_view text);

// Those that a reply may state.
class KnownAmounts {
public:
    explicit KnownAmounts(const std::vector<std::string> &facts);

    // Where it begins. In a text that goes on, the last number may still grow into a known one.
    std::optional<size_t> first_invented(std::string_view text, bool is_whole) const;
    // Of a text that goes on: all before its first number that is invented, or may yet turn out to be.
    std::string_view settled(std::string_view text) const;

private:
    bool has_longer(const Amount &amount, std::string_view text) const;

    std::set<double> values_;
    std::set<double> prices_;
    std::set<std::string> currencies_;
};

} // namespace tickmind
