#include "engine/throttle.h"

#include "errors.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t android_levels = 7;
// Android's come first, in the order of their numbers.
constexpr std::pair<const char *, ThrottleStep> levels[] = {
    {"none", ThrottleStep::full},
    {"light", ThrottleStep::no_speculation},
    {"moderate", ThrottleStep::small_batches},
    {"severe", ThrottleStep::rests},
    {"critical", ThrottleStep::long_rests},
    {"emergency", ThrottleStep::stopped},
    {"shutdown", ThrottleStep::stopped},
    {"nominal", ThrottleStep::full},
    {"fair", ThrottleStep::no_speculation},
    {"serious", ThrottleStep::rests},
    {"low_battery", ThrottleStep::rests},
};

} // namespace

ThrottleStep read_throttle_level(const Json &level) {
    const std::string given =
        level.is_string() ? replaced(lowered(level.get<std::string>()), "thermal_status_", "") : "";
    std::vector<std::string> names;
    for (const auto &[name, step] : levels) {
        if (given == name || (names.size() < android_levels && level == names.size())) {
            return step;
        }
        names.emplace_back(name);
    }
    throw Error("level must be one of " + joined(names, ", ") + ", or Android's 0 to 6; got " + shown(level));
}

} // namespace tickmind
