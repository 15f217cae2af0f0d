// One line of the player's and its answer: moderated, understood and acted on, and then put into words.
#pragma once

#include "dialogue/reply.h"
#include "dialogue/scene.h"
#include "engine/model_client.h"
#include "engine/search_client.h"

namespace tickmind {

// What all conversations work with.
struct Services {
    Outbox &outbox;
    Worker &session;
    ModelClient &model;
    SearchClient &search;
};

// For the session's thread. It calls off its jobs when it is destroyed.
class Exchange {
public:
    struct Input {
        Scene scene;
        Sampling sampling;
        bool has_temperature; // the game has set it
        Texts stops;
        bool is_moderated;
        std::string unchecked; // the line, after any that were interrupted before their check ended
    };

    // How the exchange has gone. From `no_reply` on, the writer has the last word.
    enum class Stage { under_way, spoken, no_reply, listed_line, blocked_line, blocked_reply };

    Exchange(const Services &services, const std::string &id, Input input);
    Exchange(const Exchange &) = delete;
    Exchange &operator=(const Exchange &) = delete;
    ~Exchange() { cancellation_.cancel(); }

    // There may be nothing to search.
    void begin(std::optional<Query> query);
    // Of the `call` that the client has been sent.
    void take_outcome(const Scene::Outcome &outcome);

    bool awaits_verdict_on_listed_word() const;

    Stage stage = Stage::under_way;
    bool has_passed_check = false;
    bool is_result_due = false;
    Reply reply;

private:
    void take_call(const Call &call);
    void speak_if_ready();
    void take_words(bool is_whole);
    void fail(const Error &error);

    Services services_;
    std::shared_ptr<const Input> input_;
    Cancellation cancellation_;
    std::optional<Call> call_;
    std::optional<Found> found_;
    std::optional<Scene::Outcome> outcome_;
    std::string generated_;
};

} // namespace tickmind
