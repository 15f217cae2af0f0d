// Telling what a character says aloud from what a model writes around it: labels, stage directions and other turns.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tickmind {

// Takes a reply piece by piece, and returns the spoken words.
class NarrationFilter {
public:
    // `lines` are the player's, where they may have given their name.
    NarrationFilter(std::string_view persona, const std::vector<std::string> &lines);

    std::string add(std::string_view piece, bool is_last);
    // Another's turn has begun.
    bool is_over() const { return is_over_; }
    bool is_between_words() const { return !gap_.empty(); }

private:
    struct Label {
        std::string text;
        bool is_own;
    };
    using Labels = std::vector<Label>;

    static void add_labels(Labels &labels, const std::vector<std::string> &speakers, bool with_says, bool is_own);

    // Each takes something from the start of what is unread, and returns false if that needs more text.
    // An optional result is empty if the text is not of that kind.
    bool read(bool is_last);
    std::optional<bool> read_label(bool is_last);
    std::optional<bool> read_opening(bool is_last);
    bool read_brackets(bool is_last);
    bool skip_own_label(std::string_view label, bool is_last);
    bool skip_others_turn();
    bool skip_narration();

    bool is_at_start_of_sentence() const;
    bool is_direction(std::string_view opening, std::string_view inside, std::string_view after) const;
    void speak(std::string_view text, size_t skipped_bytes);

    std::vector<std::string> names_;
    Labels labels_of_reply_;
    Labels labels_of_line_;
    Labels labels_of_sentence_;
    std::string unread_;
    std::string spoken_;
    std::string gap_;
    std::string last_letter_;
    std::string closing_quote_;
    bool follows_direction_ = false;
    bool is_narrating_ = false; // the reply has put its speech in quotation marks, and is outside of them
    bool is_over_ = false;
};

} // namespace tickmind
