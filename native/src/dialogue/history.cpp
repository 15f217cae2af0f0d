#include "dialogue/history.h"

#include "data_files.h"
#include "errors.h"
#include "text/sentences.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr int version = 1;
constexpr size_t max_messages = 10'000;
constexpr size_t max_past_bytes = 3'500'000; // so that the save fits in a `talk` message
constexpr size_t summary_chars = 600;
constexpr size_t summary_tokens = 96;
constexpr size_t quoted_chars = 100;
constexpr const char *roles[] = {"user", "assistant", "note", "summary"};

size_t saved_bytes(const Message &message) {
    return dumped(message.content).size() + message.action.size() + 48;
}

size_t guess_tokens(const Message &message) {
    return message.content.size() / 4 + 5;
}

std::string quoted_message(const std::string &role, std::string_view text) {
    return words("summary/message/" + role, {{"text", quotable(text)}});
}

std::vector<Message> messages_in(const Json &saved) {
    const Fields fields(saved, "a saved conversation");
    if (checks::number(fields["version"], "the conversation's version") > version) {
        throw Error("the conversation has version " + shown(fields["version"]) +
                    ", and this tickmind reads 1; upgrade it");
    }
    std::vector<Message> messages;
    for (const Json &entry : checks::items(fields["messages"], "messages", 2 * max_messages)) {
        const Fields message(entry, "a message");
        if (!is_among(message["role"], roles)) {
            throw Error("a message's role must be user, assistant, note or summary; got " + shown(message["role"]));
        }
        messages.push_back({message["role"], checks::any_text(message["content"], "a message's content"),
                            checks::any_text(message.get("action", ""), "a message's action")});
        if (char_count(messages.back().content) > max_message_chars) {
            throw Error("a message of the conversation is over the limit of 100,000 characters");
        }
    }
    return messages;
}

} // namespace

History::History(size_t window_tokens, const Json &saved) : window_tokens_(window_tokens) {
    for (Message &message : saved.empty() ? std::vector<Message>() : messages_in(saved)) {
        if (message.role == "summary") {
            sum_up(recent_.size(), message.content);
        } else {
            add(std::move(message));
        }
    }
}

void History::redact(size_t start, size_t end) {
    size_t line = 0;
    for (std::vector<Message> *messages : {&recent_, &past_}) {
        for (auto message = messages->rbegin(); message != messages->rend() && line < end; ++message) {
            if (message->role == "user" && line++ >= start) {
                message->content = words("scene/redacted");
            }
        }
    }
}

// Notes are the game's word.
std::vector<Turn> History::turns() const {
    std::vector<Turn> turns;
    if (summary_) {
        turns.push_back({"system", words("summary/turn", {{"summary", summary_->content}}), Turn::Kind::summary});
    }
    for (const Message &message : recent_) {
        if (!message.content.empty()) {
            turns.push_back({message.role == "note" ? "system" : message.role, message.content});
        }
    }
    return turns;
}

std::string History::last_exchange() const {
    Texts texts;
    for (size_t at = recent_.size() - std::min<size_t>(recent_.size(), 2); at < recent_.size(); ++at) {
        texts.emplace_back(first_chars(recent_[at].content, summary_chars));
    }
    return joined(texts, " ");
}

size_t History::falling(size_t times) const {
    size_t left = 0;
    for (const Message &message : recent_) {
        left += guess_tokens(message);
    }
    size_t count = 0;
    if (left > times * window_tokens_) {
        while (2 * left > window_tokens_) {
            left -= guess_tokens(recent_[count++]);
        }
    }
    return count;
}

Speech History::to_sum_up(size_t falling) const {
    std::string task = summary_ ? quoted_message("summary", summary_->content) + "\n" : "";
    for (size_t place = 0; place < falling; ++place) {
        task += quoted_message(recent_[place].role, recent_[place].content) + "\n";
    }
    task += "\n" + words("summary/task");
    return {{{"system", words("summary/system")}, {"user", task}}, Sampling{summary_tokens, 0, 1, 0}, "", false, true};
}

void History::sum_up(size_t falling, std::optional<std::string> summary) {
    const std::string text = summary ? *summary : composed_summary(falling);
    const auto known = static_cast<ptrdiff_t>(past_.size());
    if (summary_) {
        past_.push_back(*summary_);
    }
    const auto cut = recent_.begin() + static_cast<ptrdiff_t>(falling);
    past_.insert(past_.end(), recent_.begin(), cut);
    recent_.erase(recent_.begin(), cut);
    summary_ = {"summary", text};

    std::for_each(past_.begin() + known, past_.end(), [&](const Message &each) { past_bytes_ += saved_bytes(each); });
    auto oldest = past_.begin();
    for (; oldest != past_.end() && (past_.end() - oldest > ptrdiff_t{max_messages} || past_bytes_ > max_past_bytes);
         ++oldest) {
        past_bytes_ -= std::min(past_bytes_, saved_bytes(*oldest));
    }
    past_.erase(past_.begin(), oldest);
}

std::string History::composed_summary(size_t falling) const {
    std::string text = summary_ ? summary_->content : "";
    for (size_t place = falling - std::min(falling, summary_chars / 10); place < falling; ++place) {
        const std::string beginning = quotable(first_chars(recent_[place].content, 2 * quoted_chars));
        text += " " + quoted_message(recent_[place].role, shortened(beginning, quoted_chars));
    }
    const size_t cut = text.size() - last_chars(text, summary_chars).size();
    if (cut > 0) {
        text = "... " + text.substr(whole_words(std::string_view(text).substr(0, cut)).size());
    }
    return std::string(stripped(text));
}

Json History::save() const {
    Json messages = Json::array();
    const auto add_to_saved = [&](const Message &message) {
        messages.push_back({{"role", message.role}, {"content", message.content}});
        if (!message.action.empty()) {
            messages.back()["action"] = message.action;
        }
    };
    std::for_each(past_.begin(), past_.end(), add_to_saved);
    if (summary_) {
        add_to_saved(*summary_);
    }
    std::for_each(recent_.begin(), recent_.end(), add_to_saved);
    return {{"version", version}, {"messages", messages}};
}

} // namespace tickmind
