// What a model writes, made fit for a speech bubble: spoken words, whole, with no invented number or worn sentence.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "inference/speech.h"
#include "text/amounts.h"
#include "text/narration.h"

namespace tickmind {

using Say = std::function<void(const std::string &)>;

// Passes each part on to `say` as soon as nothing that follows can count against it.
class SpeechFilter {
public:
    SpeechFilter(const Speech &speech, const KnownAmounts &amounts, Say say);

    void add(std::string_view piece);
    // A reply that is cut has run out of tokens, perhaps within a word.
    void finish(bool is_cut);
    bool is_over() const { return narration_.is_over(); }

private:
    void take(std::string_view spoken);
    std::string_view settled() const;
    void end_sentence(size_t end);
    void show(std::string_view text);

    const KnownAmounts &amounts_;
    Say say_;
    NarrationFilter narration_;
    std::vector<std::string> worn_; // the sentences that are in both of the last two replies
    std::string sentence_;          // the one that is under way
    size_t shown_bytes_ = 0;        // of that sentence
    std::string repeated_;
    bool has_spoken_ = false;
};

} // namespace tickmind
