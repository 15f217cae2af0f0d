// One character's conversation with the player. For the session's thread.
#pragma once

#include <random>

#include "dialogue/exchange.h"
#include "dialogue/history.h"

namespace tickmind {

class Conversation {
public:
    // From a `talk` message.
    Conversation(const Services &services, const Fields &message);
    Conversation(const Conversation &) = delete;
    Conversation &operator=(const Conversation &) = delete;
    ~Conversation();

    void say(const Fields &message);
    void note(const std::string &event);
    void warm(const Fields &message);
    // Each is ignored unless the id is that of one of this conversation's replies.
    void cancel(const std::string &id);
    void take_result(const Fields &message);

    // Cancels the reply, and sends no more memory: the id may now be a successor's, which takes the results that are
    // due.
    void end(Conversation *successor);
    // Ends a reply that is over, and uses the pause after it.
    void advance();

private:
    // The writer's lines for one occasion, in turns, so that none comes twice in a row.
    struct Lines {
        std::string next() { return texts.empty() ? "..." : texts[++said % texts.size()]; }

        Texts texts;
        size_t said = 0;
    };

    Exchange::Input read_input(const Fields &message);
    Scene scene(const std::string &line) const;
    std::optional<Query> query(const std::string &line) const;
    void cancel_reply();
    void redact_last_line();
    void add_note(const std::string &event);
    void end_reply(const std::string &status, const Json &source, const std::string &last_words);
    void send_memory(const Json &settled = nullptr) const;
    void make_room();
    void sum_up_in_background(size_t falling);
    void read_ahead();
    void index_past();

    Services services_;
    std::string id_;
    std::string character_;
    std::string persona_; // with the world
    std::shared_ptr<const Lore> lore_;
    Lines lines_;
    Lines deflections_;
    bool is_moderated_;
    bool has_ended_ = false;
    History history_;
    std::mt19937 random_;
    // These two are the last that were given, and the guess for the next line.
    std::string context_;
    std::vector<Action> actions_;
    Texts unchecked_; // the player's last lines, which the model has yet to pass
    Texts called_;    // the ids of replies whose result is due; one may cross a cancellation
    std::unique_ptr<Exchange> exchange_;
    Cancellation reading_ahead_;
    std::optional<Cancellation> summarising_;
};

} // namespace tickmind
