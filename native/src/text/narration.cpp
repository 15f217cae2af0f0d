#include "text/narration.h"

#include <utility>

#include "checks.h"
#include "data_files.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t role_chars = 120;
constexpr size_t most_names = 16;
constexpr size_t longest_label = 64;
constexpr size_t longest_direction = 300;

Texts names_in(std::string_view persona) {
    const std::optional<Match> found = pattern("narration/name").search(persona);
    if (!found) {
        return {};
    }
    Texts names = split(lowered(found->groups[1]), ' ');
    names.push_back(lowered(found->groups[1]));
    names.erase(std::remove(names.begin(), names.end(), "the"), names.end());
    return names;
}

Texts all_in_lower_case(const Pattern &wanted, std::string_view text) {
    Texts found;
    for (const Match &each : wanted.find_all(text)) {
        found.push_back(lowered(each.groups[0]));
    }
    return found;
}

bool starts_with_quote(std::string_view text) {
    return marks("narration/quotes").contains(std::string(first_chars(text, 1)));
}

} // namespace

NarrationFilter::NarrationFilter(std::string_view persona, const Texts &lines) : names_(names_in(persona)) {
    Texts roles = all_in_lower_case(pattern("narration/role"), lowered(first_chars(persona, role_chars)));
    roles.insert(roles.end(), {"you", "assistant"});
    Texts heard = all_in_lower_case(pattern("narration/name_in_a_line"), joined(lines, "\n"));
    heard.resize(std::min(heard.size(), most_names));
    heard.emplace_back("you");

    add_labels(labels_of_sentence_, marks("narration/others"), true, false);
    labels_of_reply_ = labels_of_line_ = labels_of_sentence_;
    add_labels(labels_of_line_, heard, false, false);
    for (Labels *labels : {&labels_of_reply_, &labels_of_line_}) {
        add_labels(*labels, names_, true, true);
        labels->push_back({"you say, \"", true});
    }
    add_labels(labels_of_reply_, roles, false, true);
}

// A later label replaces an equal one.
void NarrationFilter::add_labels(Labels &labels, const Texts &speakers, bool with_says, bool is_own) {
    Texts ends = marks("narration/colons");
    if (with_says) {
        ends.insert(ends.end(), marks("narration/says").begin(), marks("narration/says").end());
    }
    for (const std::string &speaker : speakers) {
        for (const std::string &end : ends) {
            const Label label{speaker + end, is_own};
            const auto same =
                std::find_if(labels.begin(), labels.end(), [&](const Label &each) { return each.text == label.text; });
            if (same == labels.end()) {
                labels.push_back(label);
            } else {
                *same = label;
            }
        }
    }
}

std::string NarrationFilter::add(std::string_view piece, bool is_last) {
    unread_ += piece;
    while (!unread_.empty() && !is_over_ && read(is_last)) {
    }
    return std::exchange(spoken_, "");
}

bool NarrationFilter::is_at_start_of_sentence() const {
    return last_letter_.empty() || pattern("narration/stop").match(last_letter_) || gap_ == "\n";
}

bool NarrationFilter::read(bool is_last) {
    const std::string first(first_chars(unread_, 1));
    if (is_narrating_) {
        return skip_narration();
    }
    if (stripped(first).empty()) {
        gap_ = first == "\n" || gap_.empty() ? first : gap_;
        unread_.erase(0, first.size());
        return true;
    }
    if (first == closing_quote_) {
        closing_quote_.clear();
        is_narrating_ = !ends_with_letter_or_digit(last_letter_);
        unread_.erase(0, first.size());
        return true;
    }
    if (is_at_start_of_sentence() && closing_quote_.empty()) {
        std::optional<bool> has_read = read_label(is_last);
        if (!has_read && last_letter_.empty()) {
            has_read = read_opening(is_last);
        }
        if (has_read) {
            return *has_read;
        }
    }
    if (marks("narration/brackets").contains(first) && (first != "_" || is_at_start_of_sentence())) {
        return read_brackets(is_last);
    }
    const std::optional<Match> plain = pattern("narration/plain").match(unread_);
    const std::string_view text = plain ? plain->groups[0] : first;
    speak(text, text.size());
    return true;
}

std::optional<bool> NarrationFilter::read_label(bool is_last) {
    const Labels &later = gap_ == "\n" ? labels_of_line_ : labels_of_sentence_;
    const std::string bare = lowered(replaced(first_chars(unread_, longest_label), "*", ""));
    for (const Label &label : last_letter_.empty() ? labels_of_reply_ : later) {
        if (starts_with(bare, label.text)) {
            return label.is_own ? skip_own_label(replaced(label.text, "\"", ""), is_last) : skip_others_turn();
        }
        if (starts_with(label.text, bare) && !is_last) {
            return false;
        }
    }
    return std::nullopt;
}

bool NarrationFilter::skip_own_label(std::string_view label, bool is_last) {
    std::string_view rest = unread_;
    for (size_t left = char_count(label); left > 0 && !rest.empty();) {
        left -= rest[0] == '*' ? 0 : 1;
        rest.remove_prefix(first_chars(rest, 1).size());
    }
    rest = left_stripped(rest.substr(starts_with(rest, "**") ? 2 : 0));
    if ((rest.empty() || rest == "*") && !is_last) {
        return false;
    }
    unread_ = std::string(rest);
    is_narrating_ = starts_with_quote(unread_);
    return true;
}

// It ends the reply, unless it is an echo of the player's line that comes before the reply.
bool NarrationFilter::skip_others_turn() {
    is_over_ = !last_letter_.empty();
    const size_t line_break = unread_.find('\n');
    if (line_break != std::string::npos) {
        unread_.erase(0, line_break + 1);
    }
    return line_break != std::string::npos;
}

// For a reply that begins as a story does, with a quotation or with a deed.
std::optional<bool> NarrationFilter::read_opening(bool is_last) {
    if (starts_with_quote(unread_)) {
        is_narrating_ = true;
        return true;
    }
    Texts subjects = names_;
    subjects.insert(subjects.end(), {"he", "she"});
    std::string subject;
    for (std::string &each : subjects) {
        each += ' ';
        if (starts_with(each, lowered(first_chars(unread_, char_count(each))))) {
            subject = std::max(subject, each);
        }
    }
    if (subject.empty()) {
        return std::nullopt;
    }
    const size_t subject_bytes = first_chars(unread_, char_count(subject)).size();
    const std::string rest = unread_.substr(subject_bytes);
    if (!is_last && !pattern("narration/whole_word").search(rest)) {
        return false;
    }
    if ((subject == "he " || subject == "she ") && !pattern("narration/gesture").match(rest)) {
        return std::nullopt;
    }
    if (const std::optional<Match> label = pattern("narration/aside_in_label").match(rest)) {
        unread_.erase(0, subject_bytes + label->end);
        return true;
    }
    is_narrating_ = pattern("narration/quote_after_narration").match(unread_).has_value();
    if (is_narrating_ || !is_last) {
        return is_narrating_;
    }
    return std::nullopt;
}

bool NarrationFilter::skip_narration() {
    const std::optional<Match> quote = pattern("narration/opening_quote").search(unread_);
    if (!quote) {
        return false;
    }
    const std::string narration = replaced(lowered(unread_.substr(0, quote->start)), "*", "");
    const auto ends_narration = [&](const Label &label) { return ends_with(right_stripped(narration), label.text); };
    is_over_ =
        !last_letter_.empty() && std::any_of(labels_of_sentence_.begin(), labels_of_sentence_.end(), ends_narration);
    is_narrating_ = false;
    closing_quote_ = marks("narration/quotes").at(std::string(quote->groups[0]));
    if (gap_.empty() && !narration.empty()) {
        gap_ = " ";
    }
    unread_.erase(0, quote->end);
    return true;
}

bool NarrationFilter::read_brackets(bool is_last) {
    const std::string unread = unread_;
    const std::string opening(starts_with(unread, "**") ? "**" : first_chars(unread, 1));
    const std::string closing = marks("narration/brackets").at(opening);
    const size_t end = first_chars(unread, longest_direction).find(closing, opening.size());
    if (end == std::string::npos) {
        const bool is_short = char_count(unread) < longest_direction;
        if (is_short && !is_last) {
            return false;
        }
        unread_.erase(0, is_at_start_of_sentence() && is_short ? unread.size() : opening.size());
        return true;
    }
    const std::string whole = unread.substr(0, end + closing.size());
    const std::string inside = unread.substr(opening.size(), end - opening.size());
    const std::string_view after = first_chars(std::string_view(unread).substr(whole.size()), 2);
    if (char_count(after) < 2 && !is_last) {
        return false;
    }
    if (opening == "[" && pattern("narration/markup").matches_whole(inside)) {
        const std::string before = last_letter_;
        speak(whole, whole.size());
        last_letter_ = before.empty() ? "]" : before;
    } else if (is_direction(opening, inside, after)) {
        follows_direction_ = true;
        unread_.erase(0, whole.size());
    } else {
        speak(opening == closing ? inside : whole, whole.size());
    }
    return true;
}

// The same marks also stress a word, or put in an aside.
bool NarrationFilter::is_direction(std::string_view opening, std::string_view inside, std::string_view after) const {
    const bool is_about_self = std::any_of(names_.begin(), names_.end(), [&](const std::string &name) {
        return starts_with(lowered(inside), name + ' ');
    });
    if (is_about_self || pattern("narration/description").match(inside)) {
        return true;
    }
    if (opening == "**") {
        return false;
    }
    if (pattern("narration/gesture").match(inside)) {
        return true;
    }
    if (is_at_start_of_sentence()) {
        const bool is_in_sentence = starts_with_lower_case(stripped(after)) || after.find_first_of(",?!") == 0;
        return contains(inside, " ") || !is_in_sentence;
    }
    return opening == "*" && !is_ascii(inside);
}

void NarrationFilter::speak(std::string_view text, size_t skipped_bytes) {
    if (!text.empty()) {
        const bool is_attached = last_letter_.empty() || (follows_direction_ && text.find_first_of(",.!?") == 0);
        spoken_.append(is_attached ? "" : gap_).append(text);
        gap_.clear();
        last_letter_ = last_chars(text, 1);
        follows_direction_ = false;
    }
    unread_.erase(0, skipped_bytes);
}

} // namespace tickmind
