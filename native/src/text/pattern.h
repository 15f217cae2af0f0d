// Regular expressions in Python's spelling, on PCRE2.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <pcre2.h>
#include <string>
#include <string_view>
#include <vector>

namespace tickmind {

// Its groups point into the text. The first is the whole match, and one that took no part is empty.
struct Match {
    size_t start;
    size_t end;
    std::vector<std::string_view> groups;
};

// For any thread. Each method throws if the text is not valid UTF-8.
class Pattern {
public:
    explicit Pattern(std::string_view source);

    std::optional<Match> search(std::string_view text) const;
    // At the start of the text.
    std::optional<Match> match(std::string_view text) const;
    bool matches_whole(std::string_view text) const;
    std::vector<Match> find_all(std::string_view text) const;
    std::string replace(std::string_view text, const std::function<std::string(const Match &)> &replacement) const;
    // `replacement` is in PCRE2's extended syntax, so it must not come from a user.
    std::string substitute(std::string_view text, const std::string &replacement) const;

private:
    std::optional<Match> find(std::string_view text, size_t start, uint32_t options) const;

    std::unique_ptr<pcre2_code, void (*)(pcre2_code *)> code_;
};

// It is compiled once, and kept for as long as the process runs.
const Pattern &compiled(const std::string &source);

} // namespace tickmind
