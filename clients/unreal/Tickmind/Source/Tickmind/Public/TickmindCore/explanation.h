#pragma once

#include <cstdint>
#include <utility>

#include "TickmindCore/answer.h"
#include "TickmindCore/export.h"

namespace tickmind {

/** Why a state gets the answer that it does. */
struct TICKMIND_EXPORT Explanation {
    std::string decision;
    /** -1 for a bad call. */
    std::int64_t cell = -1;
    /** Each feature with the words of its bin. */
    std::string words;
    /** What `Client::decide` would give. */
    Answer answer;
    /** The place, from 1, of the rule that answers, or 0. */
    std::size_t rule = 0;
    /** Each stage with its reason, up to the one that answers. */
    std::vector<std::pair<std::string, std::string>> why;
    /** The model's answer with all actions allowed, and the student's however unsure. Either may be empty. */
    Answer model, student;

    /** All of it, in a few lines. */
    std::string text() const;
};

} // namespace tickmind
