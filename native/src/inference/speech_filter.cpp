#include "inference/speech_filter.h"

#include "text/sentences.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t longest_held_chars = 400; // of a sentence that has no end

std::vector<std::string> worn_sentences(const std::vector<std::string> &replies) {
    std::vector<std::string> worn;
    if (replies.size() >= 2) {
        const std::vector<std::string> earlier = sentences(replies[replies.size() - 2]);
        for (const std::string &sentence : sentences(replies.back())) {
            if (is_among(sentence, earlier)) {
                worn.push_back(sentence);
            }
        }
    }
    return worn;
}

} // namespace

SpeechFilter::SpeechFilter(const Speech &speech, const KnownAmounts &amounts, Say say)
    : amounts_(amounts), say_(std::move(say)), narration_(speech.character, speech.texts_of("user")),
      worn_(worn_sentences(speech.texts_of("assistant"))) {}

void SpeechFilter::add(std::string_view piece) {
    take(narration_.add(piece, false));
    const size_t settled_bytes = right_stripped(settled()).size();
    const auto may_become = [&](const std::string &worn) { return starts_with(worn, stripped(sentence_)); };
    if (char_count(sentence_) > longest_held_chars) {
        end_sentence(settled_bytes > 0 ? settled_bytes : sentence_.size());
    } else if (settled_bytes > shown_bytes_ && std::none_of(worn_.begin(), worn_.end(), may_become)) {
        show(std::string_view(sentence_).substr(shown_bytes_, settled_bytes - shown_bytes_));
        shown_bytes_ = settled_bytes;
    }
}

void SpeechFilter::finish(bool is_cut) {
    take(narration_.add("", true));
    if (is_cut && !is_over() && ends_with_letter_or_digit(sentence_) && !narration_.is_between_words()) {
        const size_t whole_bytes = right_stripped(whole_words(sentence_)).size();
        if (whole_bytes > 0 || has_spoken_) {
            sentence_.resize(whole_bytes);
        }
    }
    end_sentence(sentence_.size());
    if (!has_spoken_) {
        show(repeated_);
    }
}

void SpeechFilter::take(std::string_view spoken) {
    sentence_ += spoken;
    for (auto ends = sentence_ends(sentence_); !ends.empty(); ends = sentence_ends(sentence_)) {
        end_sentence(ends[0]);
    }
}

std::string_view SpeechFilter::settled() const {
    return amounts_.settled(narration_.is_between_words() ? std::string_view(sentence_) : whole_words(sentence_));
}

void SpeechFilter::end_sentence(size_t end) {
    const std::string sentence = sentence_.substr(0, end);
    const size_t shown = std::min(shown_bytes_, end);
    sentence_.erase(0, end);
    shown_bytes_ -= shown;
    if (amounts_.first_invented(sentence, true)) {
        show(shown > 0 ? "..." : "");
    } else if (shown == 0 && is_among(stripped(sentence), worn_)) {
        repeated_ += sentence;
    } else {
        show(std::string_view(sentence).substr(shown));
    }
}

void SpeechFilter::show(std::string_view text) {
    text = has_spoken_ ? text : left_stripped(text);
    if (!text.empty()) {
        has_spoken_ = true;
        say_(std::string(text));
    }
}

} // namespace tickmind
