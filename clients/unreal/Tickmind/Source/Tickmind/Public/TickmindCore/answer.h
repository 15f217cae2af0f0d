#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

namespace tickmind {

constexpr std::size_t most_actions = 62;
constexpr std::size_t most_params = 16;

using Texts = std::vector<std::string>;

/** Where an answer came from. `None` marks an empty one. */
enum class Source { None, Fallback, Forced, Cache, Student, Model, Rule, Guess };

/** A decision's actions and params, in the order of its definition. */
struct Names {
    Texts actions, params;
};

/** A value, which stays good whatever becomes of the client. */
struct Answer {
    Source source = Source::None;
    /** Null in an empty answer. */
    std::shared_ptr<const Names> names;
    /** The action's place in `names->actions`. */
    std::size_t index = 0;
    bool has_probabilities = false;
    /** By action. All are 0 unless `has_probabilities`. */
    std::array<float, most_actions> probabilities{};
    std::array<double, most_params> params{};
    /** Only a ticket's answer may have one. */
    std::string reason;
    /** For a rule that was read from the prompt. It is shared, since a copy would make `decide` allocate. */
    std::shared_ptr<const std::string> sentence;

    /** The sentence or the reason; empty if there is neither. */
    std::string_view why() const { return sentence ? *sentence : reason; }
    /** Empty in an empty answer. */
    std::string_view action() const { return names ? std::string_view(names->actions[index]) : ""; }
    /** The action's probability, or 0 if there are none. */
    float confidence() const { return probabilities[index]; }
    /** 0 for an action that is unknown or not allowed. */
    float probability(std::string_view name) const { return names ? named(name, names->actions, probabilities) : 0; }
    /** 0 for an unknown param. */
    double param(std::string_view name) const { return names ? named(name, names->params, params) : 0; }

private:
    template <typename T, std::size_t N>
    static T named(std::string_view name, const Texts& among, const std::array<T, N>& values) {
        const auto found = std::find(among.begin(), among.end(), name);
        return found == among.end() ? T() : values[static_cast<std::size_t>(found - among.begin())];
    }
};

}  // namespace tickmind
