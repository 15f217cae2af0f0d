#include "inference/candidates.h"

#include <cmath>

#include "data_files.h"
#include "text/amounts.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr double largest_number = 1e15;
constexpr int64_t first_legal_numbers = 10;

std::vector<Argument::Choice> numbers_for(const Argument &argument, const Texts &texts) {
    std::vector<Argument::Choice> numbers;
    const auto add = [&](int64_t number) {
        if (std::none_of(numbers.begin(), numbers.end(), [&](const auto &each) { return each.value == number; })) {
            numbers.push_back({number, std::to_string(number)});
        }
    };
    for (const Amount &amount : amounts_in(joined(texts, "\n"))) {
        const double said = amount.values[0];
        if (said == std::trunc(said) && said < largest_number && numbers.size() < tuned_count("call/most_numbers")) {
            add(static_cast<int64_t>(said));
        }
    }
    for (const Json &usual : thresholds("call/usual_numbers")) {
        add(usual);
    }
    for (int64_t legal = argument.least; legal < std::min(argument.most, argument.least + first_legal_numbers);
         ++legal) {
        add(legal);
    }
    add(argument.most);
    return numbers;
}

// By the longest run of letters that both have.
double likeness(const std::string &choice, const std::string &talk) {
    size_t longest = 0;
    for (size_t start = 0; start + longest < choice.size(); ++start) {
        while (start + longest < choice.size() && contains(talk, std::string_view(choice).substr(start, longest + 1))) {
            ++longest;
        }
    }
    return static_cast<double>(longest * longest) / static_cast<double>(choice.size());
}

} // namespace

std::vector<Argument::Choice> candidates_for(const Argument &argument, const std::string &talk, const Texts &texts) {
    if (argument.choices.empty()) {
        return numbers_for(argument, texts);
    }
    const size_t most = tuned_count("call/most_choices");
    if (argument.choices.size() <= most) {
        return argument.choices;
    }
    std::multimap<double, const Argument::Choice *, std::greater<>> ranked;
    for (const Argument::Choice &choice : argument.choices) {
        ranked.emplace(likeness(lowered(choice.words), talk), &choice);
    }
    std::vector<Argument::Choice> likest;
    for (auto next = ranked.begin(); likest.size() < most; ++next) {
        likest.push_back(*next->second);
    }
    return likest;
}

} // namespace tickmind
