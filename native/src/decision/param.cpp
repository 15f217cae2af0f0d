#include "decision/param.h"

#include <set>

#include "decision/feature.h"
#include "errors.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_levels = 32;
constexpr double largest = 1e300; // so that a span or a middle is finite too

} // namespace

Param::Param(std::string key, const Json &table) : key(std::move(key)) {
    const Fields fields(table, "it", {"low", "high", "levels", "default", "label"});
    low = checks::number(fields["low"], "low", -largest, largest);
    high = checks::number(fields["high"], "high", -largest, largest);
    if (low >= high) {
        throw Error("low must be below high; got " + number_in_digits(low) + " and " + number_in_digits(high));
    }
    if (fields["levels"].is_object()) {
        for (const auto &level : checks::table(fields["levels"], "levels", 0, max_levels).items()) {
            levels.push_back(level.key());
            values.push_back(checks::number(level.value(), "level " + shown(level.key()), low, high));
        }
    } else {
        levels = checks::texts(fields["levels"], "levels", max_levels);
    }
    if (std::set(levels.begin(), levels.end()).size() < std::max<size_t>(levels.size(), 2)) {
        throw Error("levels must be two or more different words; got " + shown(levels));
    }
    while (values.size() < levels.size()) {
        const double rise = (high - low) * static_cast<double>(values.size()) / static_cast<double>(levels.size() - 1);
        values.push_back(std::min(low + rise, high));
    }
    default_value = checks::number(fields.get("default", (low + high) / 2), "default", low, high);
    label = fields.get("label", nullptr);
    subject = subject_of(this->key, label);
}

double Param::read(const Json &value) const {
    const auto level = std::find(levels.begin(), levels.end(), value);
    if (level != levels.end()) {
        return values[level - levels.begin()];
    }
    return std::clamp(checks::number(value, "param " + shown(key)), low, high);
}

Json Param::table() const {
    Json by_words = Json::object();
    for (size_t level = 0; level < levels.size(); ++level) {
        by_words[levels[level]] = values[level];
    }
    return {{"low", low}, {"high", high}, {"levels", by_words}, {"default", default_value}, {"label", label}};
}

} // namespace tickmind
