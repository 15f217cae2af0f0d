#include "variation.h"

namespace tickmind {
namespace {

std::uint32_t mix(std::uint32_t state, std::uint64_t part) {
    std::uint32_t bits = state ^ static_cast<std::uint32_t>(part);
    bits = (bits >> 16 ^ bits) * 0x45d9f3bu;
    bits = (bits >> 16 ^ bits) * 0x45d9f3bu;
    return bits >> 16 ^ bits;
}

} // namespace

void Variation::vary(std::string_view decision, Id agent, Cell cell, Answer &answer) {
    if (!answer.has_probabilities)
        return;
    std::uint32_t seed = 5381;
    for (const char letter : decision)
        seed = seed * 33 + static_cast<unsigned char>(letter);
    const std::uint64_t number = agent ? static_cast<std::uint64_t>(agent) : ~++draws_;
    double left = mix(mix(mix(mix(seed, number), number >> 32), cell), cell >> 32) / 4294967296.0;
    for (std::size_t action = 0; action < answer.names->actions.size(); ++action) {
        left -= answer.probabilities[action];
        if (left >= 0)
            continue;
        answer.index = action;
        return;
    }
}

} // namespace tickmind
