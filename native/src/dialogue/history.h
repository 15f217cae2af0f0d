// A conversation's messages: all of them for the save game, and a summary with the last few for the model.
#pragma once

#include <optional>

#include "checks.h"
#include "inference/speech.h"
#include "search/passages.h"

namespace tickmind {

constexpr size_t max_message_chars = 100'000;

class History {
public:
    // `saved` is what `save` gave, or null.
    History(size_t window_tokens, const Json &saved);

    void add(Message message) { recent_.push_back(std::move(message)); }
    // That range of the player's lines, counted from the last, has been blocked.
    void redact(size_t start, size_t end);

    std::vector<Turn> turns() const;
    // What the model no longer sees word for word.
    const std::vector<Message> &past() const { return past_; }
    std::string last_exchange() const;

    // Once the window has been filled that many times: how many of the oldest messages leave half of it.
    // Every token after a cut must be read again, so cuts are large and rare.
    size_t falling(size_t times) const;
    Speech to_sum_up(size_t falling) const;
    // With no summary, one is composed of their beginnings.
    void sum_up(size_t falling, std::optional<std::string> summary);

    Json save() const;

private:
    std::string composed_summary(size_t falling) const;

    size_t window_tokens_;
    std::vector<Message> past_;
    size_t past_bytes_ = 0;
    std::optional<Message> summary_;
    std::vector<Message> recent_;
};

} // namespace tickmind
