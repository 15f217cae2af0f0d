#include "text/pattern.h"

#include <array>
#include <map>
#include <mutex>
#include <stdexcept>

#include "text/text.h"

namespace tickmind {
namespace {

PCRE2_SPTR bytes_of(std::string_view text) {
    return reinterpret_cast<PCRE2_SPTR>(text.empty() ? "" : text.data());
}

[[noreturn]] void fail(int code) {
    std::array<PCRE2_UCHAR, 128> message{};
    pcre2_get_error_message(code, message.data(), message.size());
    throw std::runtime_error(std::string("a text cannot be searched: ") + reinterpret_cast<char *>(message.data()));
}

} // namespace

Pattern::Pattern(std::string_view source) : code_(nullptr, pcre2_code_free) {
    const std::string own = replaced(source, R"(\Z)", R"(\z)");
    int error = 0;
    size_t place = 0;
    code_.reset(
        pcre2_compile(bytes_of(own), own.size(), PCRE2_UTF | PCRE2_UCP | PCRE2_ALT_BSUX, &error, &place, nullptr));
    if (!code_) {
        fail(error);
    }
}

std::optional<Match> Pattern::search(std::string_view text) const {
    return find(text, 0, 0);
}

std::optional<Match> Pattern::match(std::string_view text) const {
    return find(text, 0, PCRE2_ANCHORED);
}

bool Pattern::matches_whole(std::string_view text) const {
    return find(text, 0, PCRE2_ANCHORED | PCRE2_ENDANCHORED).has_value();
}

std::vector<Match> Pattern::find_all(std::string_view text) const {
    std::vector<Match> all;
    for (std::optional<Match> next = search(text); next;) {
        all.push_back(*next);
        // The first search has checked the whole text.
        next = find(text, next->end, PCRE2_NO_UTF_CHECK | (next->start == next->end ? PCRE2_NOTEMPTY_ATSTART : 0));
    }
    return all;
}

std::string Pattern::replace(std::string_view text,
                             const std::function<std::string(const Match &)> &replacement) const {
    std::string result;
    size_t done = 0;
    for (const Match &found : find_all(text)) {
        result.append(text.substr(done, found.start - done)).append(replacement(found));
        done = found.end;
    }
    return result.append(text.substr(done));
}

std::string Pattern::substitute(std::string_view text, const std::string &replacement) const {
    constexpr uint32_t options = PCRE2_SUBSTITUTE_GLOBAL | PCRE2_SUBSTITUTE_EXTENDED | PCRE2_SUBSTITUTE_OVERFLOW_LENGTH;
    std::string result;
    size_t size = text.size() + 1;
    int outcome = PCRE2_ERROR_NOMEMORY;
    for (int attempt = 0; attempt < 2 && outcome == PCRE2_ERROR_NOMEMORY; ++attempt) {
        result.resize(size);
        outcome = pcre2_substitute(code_.get(), bytes_of(text), text.size(), 0, options, nullptr, nullptr,
                                   bytes_of(replacement), replacement.size(),
                                   reinterpret_cast<PCRE2_UCHAR *>(result.data()), &size);
    }
    if (outcome < 0) {
        fail(outcome);
    }
    result.resize(size);
    return result;
}

std::optional<Match> Pattern::find(std::string_view text, size_t start, uint32_t options) const {
    const std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data *)> data(
        pcre2_match_data_create_from_pattern(code_.get(), nullptr), pcre2_match_data_free);
    const int count = pcre2_match(code_.get(), bytes_of(text), text.size(), start, options, data.get(), nullptr);
    if (count == PCRE2_ERROR_NOMATCH) {
        return std::nullopt;
    }
    if (count < 0) {
        fail(count);
    }
    const size_t *ends = pcre2_get_ovector_pointer(data.get());
    Match found{ends[0], ends[1], std::vector<std::string_view>(pcre2_get_ovector_count(data.get()))};
    for (size_t group = 0; group < static_cast<size_t>(count); ++group) {
        if (ends[2 * group] != PCRE2_UNSET) {
            found.groups[group] = text.substr(ends[2 * group], ends[2 * group + 1] - ends[2 * group]);
        }
    }
    return found;
}

const Pattern &compiled(const std::string &source) {
    struct Cache {
        std::mutex lock;
        std::map<std::string, Pattern> patterns;
    };
    static Cache &cache = *new Cache;
    const std::lock_guard guard(cache.lock);
    return cache.patterns.try_emplace(source, source).first->second;
}

} // namespace tickmind
