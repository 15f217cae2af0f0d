#include "text/amounts.h"

#include <cmath>
#include <map>

#include "data_files.h"
#include "text/text.h"

namespace tickmind {
namespace {

using Values = std::map<std::string, double>;

constexpr size_t look_ahead_chars = 24;

const Values &values_of_words() {
    static const Values &values = *new Values([] {
        Values found = marks("amounts/scales");
        double value = 0;
        for (const Json &word : marks("amounts/small")) {
            found[word] = value++;
        }
        for (const Json &word : marks("amounts/tens")) {
            found[word] = value;
            value += 10;
        }
        return found;
    }());
    return values;
}

std::string_view after(const Amount &amount, std::string_view text) {
    return first_chars(text.substr(amount.end), look_ahead_chars);
}

std::string currency_after(const Amount &amount, std::string_view text) {
    const std::optional<Match> money = pattern("amounts/money").match(after(amount, text));
    return money ? lowered(money->groups[1]) : "";
}

bool is_open(const Amount &amount, std::string_view text) {
    const char *path = amount.is_in_digits ? "amounts/after_open_digits" : "amounts/after_open_words";
    return pattern(path).matches_whole(after(amount, text));
}

// Each script has its ten digits in a row.
std::string plain_digits(std::string_view text) {
    const Pattern &digit = compiled(R"(\d)");
    return digit.replace(text, [&](const Match &found) {
        std::u32string before = code_points(found.groups[0]);
        int place = 0;
        for (--before[0]; digit.matches_whole(utf8(before)); --before[0]) {
            ++place;
        }
        return std::to_string(place % 10);
    });
}

double value_of_digits(std::string_view digits) {
    double value = 0;
    for (const char digit : digits) {
        value = 10 * value + (digit - '0');
    }
    return value;
}

double value_of_ideographs(std::string_view written) {
    double total = 0;
    double digit = 0;
    for (const char32_t letter : code_points(written)) {
        const double value = marks("amounts/ideographs").at(utf8({&letter, 1}));
        if (value < 10) {
            digit = 10 * digit + value;
        } else {
            total = value > total ? std::max(total + digit, 1.0) * value : total + std::max(digit, 1.0) * value;
            digit = 0;
        }
    }
    return total + digit;
}

std::vector<double> readings(std::string_view written) {
    if (!compiled(R"(\d)").match(written)) {
        return {value_of_ideographs(written)};
    }
    const std::string digits = plain_digits(written);
    const std::vector<std::string> parts = split(replaced(digits, ",", "."), '.');
    const Pattern &thousands = pattern("amounts/thousands");
    const double whole = value_of_digits(joined(parts, ""));
    const size_t decimals = parts.back().size();
    std::vector<double> values;
    if (parts.size() == 1 || thousands.matches_whole(digits)) {
        values.push_back(whole);
    }
    if (parts.size() == 2 ||
        (parts.size() > 2 && thousands.matches_whole(digits.substr(0, digits.size() - decimals - 1)))) {
        values.push_back(whole / std::pow(10.0, static_cast<double>(std::min<size_t>(decimals, 300))));
    }
    if (values.empty()) {
        std::transform(parts.begin(), parts.end(), std::back_inserter(values), value_of_digits);
    }
    return values;
}

// Twenty may be followed by less than ten, and two hundred by less than a hundred.
double room_after(double value) {
    for (const double size : {1e6, 1e3, 100.0, 10.0}) {
        if (value >= 20 && std::fmod(value, size) == 0) {
            return size;
        }
    }
    return 1;
}

// The value of both together, if that word goes on with the last number.
std::optional<double> continued(const Amount &last, std::string_view between, double value) {
    if (!pattern("amounts/between_words").matches_whole(between)) {
        return std::nullopt;
    }
    const double so_far = last.values[0];
    if (is_among(value, marks("amounts/scales")) && between == " " && (value != 12 || so_far < 10)) {
        const double lower = std::fmod(so_far, value == 100 ? 1000 : 1000 * value);
        return so_far - lower + lower * value;
    }
    const double room = last.is_in_digits ? 1 : room_after(so_far);
    if (0 < value && value < room && (between.size() == 1 || room >= 100)) {
        return so_far + value;
    }
    return std::nullopt;
}

} // namespace

std::vector<Amount> amounts_in(std::string_view text) {
    std::vector<Amount> amounts;
    for (const Match &found : pattern("amounts/number").find_all(text)) {
        const auto word = values_of_words().find(lowered(found.groups[0]));
        if (word == values_of_words().end()) {
            // PCRE2 also takes a word that has a long s or the Kelvin sign.
            if (!compiled("[a-zA-Z]").search(found.groups[0])) {
                amounts.push_back({found.start, found.end, readings(found.groups[0]), true});
            }
            continue;
        }
        if (!amounts.empty()) {
            Amount &last = amounts.back();
            if (const auto longer = continued(last, text.substr(last.end, found.start - last.end), word->second)) {
                last = {last.start, found.end, {*longer}, last.is_in_digits};
                continue;
            }
        }
        amounts.push_back({found.start, found.end, {word->second}, false});
    }
    return amounts;
}

KnownAmounts::KnownAmounts(const std::vector<std::string> &facts) {
    for (const std::string &text : facts) {
        for (const Amount &amount : amounts_in(text)) {
            const std::string currency = currency_after(amount, text);
            values_.insert(amount.values.begin(), amount.values.end());
            if (!currency.empty() || !pattern("amounts/noun").match(after(amount, text))) {
                prices_.insert(amount.values.begin(), amount.values.end());
            }
            if (!currency.empty()) {
                currencies_.insert(currency);
            }
        }
    }
}

std::optional<size_t> KnownAmounts::first_invented(std::string_view text, bool is_whole) const {
    const std::string masked = pattern("amounts/markup").replace(text, [](const Match &markup) {
        return std::string(markup.groups[0].size(), '_');
    });
    for (const Amount &amount : amounts_in(masked)) {
        const std::string currency = currency_after(amount, text);
        const std::set<double> &known = currencies_.count(currency) > 0 ? prices_ : values_;
        const bool is_known =
            std::any_of(amount.values.begin(), amount.values.end(), [&](double value) { return known.count(value); });
        const bool is_pronoun = lowered(text.substr(amount.start, amount.end - amount.start)) == "one";
        if (is_known || (is_pronoun && currency.empty()) ||
            pattern("amounts/figure_of_speech").match(after(amount, text))) {
            continue;
        }
        if (is_whole || !is_open(amount, text) || !has_longer(amount, text)) {
            return amount.start;
        }
    }
    return std::nullopt;
}

std::string_view KnownAmounts::settled(std::string_view text) const {
    size_t end = first_invented(text, true).value_or(text.size());
    for (const Amount &amount : amounts_in(text)) {
        if (is_open(amount, text)) {
            end = std::min(end, amount.start);
        }
    }
    return text.substr(0, end);
}

bool KnownAmounts::has_longer(const Amount &amount, std::string_view text) const {
    if (amount.is_in_digits) {
        const std::string begun = plain_digits(text.substr(amount.start));
        const Pattern &before_thousands = compiled(R"(\G\d{1,3}?(?=(\d{3})+(\.|$)))");
        return std::any_of(values_.begin(), values_.end(), [&](double known) {
            const std::string digits = number_in_digits(known);
            return starts_with(digits, begun) || starts_with(before_thousands.substitute(digits, "$0,"), begun);
        });
    }
    const double value = amount.values[0];
    std::vector<double> scales = {1};
    for (const Json &scale : marks("amounts/scales")) {
        scales.push_back(scale);
    }
    return std::any_of(scales.begin(), scales.end(), [&](double scale) {
        const auto known = values_.lower_bound(value * scale);
        return known != values_.end() && *known < (value + room_after(value)) * scale;
    });
}

} // namespace tickmind
