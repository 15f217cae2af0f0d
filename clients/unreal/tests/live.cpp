// Against a real server, over a real WebSocket.
#include <chrono>

#include "child.h"
#include "game.h"
#include "websocket.h"

namespace {

struct Game : EventLog {
    WebSocket& socket = *new WebSocket;
    Child& child = *new Child;
    Client client{std::unique_ptr<Transport>(&socket), std::unique_ptr<Process>(&child)};

    /** Plays frames until `done`, and says whether that came in time. */
    template <typename Done>
    bool until(Done done) {
        using Clock = std::chrono::steady_clock;
        const auto began = Clock::now();
        for (auto last = began; !done();) {
            usleep(4000);
            const auto now = Clock::now();
            if (now - began > std::chrono::seconds(60)) return false;
            const double dt_s = std::chrono::duration<double>(now - std::exchange(last, now)).count();
            socket.poll();
            client.update(dt_s, dt_s, *this);
        }
        return true;
    }

    void join() {
        client.connect(setting("URL"));
        CHECK(until([&] { return model.status == "ready"; }));
    }

    bool learns(const char* decision, const State& state, const char* action) {
        return until([&] {
            const Answer answer = client.decide(decision, state);
            return answer.source == Source::Cache && answer.action() == action;
        });
    }

    const Answer& answer_to(Id ticket) {
        CHECK(until([&] { return statuses.count(ticket); }) && ended(ticket, TicketStatus::Ready));
        return answers[ticket];
    }

    const Reply& reply_to(Id talk, const Line& line) {
        const int before = memories;
        const Id reply = client.say(talk, line);
        CHECK(until([&] { return replies.count(reply); }) && memories > before);
        return replies[reply];
    }
};

/** Its prompt is its name, so that no two tests share what is learned. */
std::string toml_for(const std::string& name, const std::string& more_features = "") {
    return "prompt = '" + name + "'\nfallback = 'stay'\n" +
           "[actions]\nleft = 'go left'\nstay = 'stay'\nright = 'go right'\n" +
           "[features]\nball = { edges = [-0.9, 0.9] }\n" + more_features;
}

}  // namespace

TEST(a_followed_decision_is_learned_from_its_misses) {
    Game game;
    game.client.follow("keeper");
    CHECK(game.client.decide("keeper", header(2)).source == Source::None);
    game.join();
    CHECK(game.learns("keeper", header(2), "right") && game.model.model == "stand-in");
}

TEST(rules_hold_with_a_server) {
    Game game;
    load(game.client, setting("CONFORMANCE") + "/ruled.policy.json");
    game.join();
    State must_not_run;
    must_not_run.set_number("wounds", 1.5).set_text("kind", "elf").set_flag("armed", true).set_vector("foe", -9, 0);
    game.client.expect("ruled", must_not_run, 5);
    const Answer answer = game.answer_to(game.client.ask("ruled", must_not_run, 999));
    CHECK(answer.action() == "hide" && answer.probability("run") == 0 && game.warnings.empty());
    game.client.define("written", toml_for("written", "[[rules]]\naction = 'left'\nwhen = { ball = { from = 0.9 } }"));
    CHECK(game.until([&] { return game.client.decide("written", header(2)).source == Source::Rule; }));
}

TEST(a_loaded_policy_is_defined_and_its_cells_are_the_servers) {
    Game game;
    load(game.client, setting("FIELD"));
    game.join();
    CHECK(game.learns("field", spot(6.9), "left") && game.learns("field", spot(7), "right") && game.warnings.empty());
}

TEST(a_ticket_gets_the_models_answer_within_its_mask) {
    Game game;
    game.join();
    game.client.define("asked", toml_for("asked"));
    CHECK(game.until([&] { return game.client.explain("asked", header(-2)).has_value(); }));
    game.warnings.clear();
    const Answer plain = game.answer_to(game.client.ask("asked", header(-2), 30));
    CHECK(plain.action() == "left" && plain.source == Source::Model && plain.confidence() > 0.9);
    const Texts allowed{"stay", "left"};
    const Answer masked = game.answer_to(game.client.ask("asked", header(2), 30, 0, &allowed));
    CHECK(masked.action() != "right" && masked.probability("right") == 0 && game.warnings.empty());
}

TEST(a_text_feature_is_for_tickets) {
    Game game;
    game.client.define("heard", toml_for("heard", "shout = { type = 'text' }"));
    game.join();
    const State state = header(2).set_text("shout", "à \"droite\" ⚽");
    CHECK(game.until([&] { return game.client.decide("heard", state).source == Source::Fallback; }));
    CHECK(game.answer_to(game.client.ask("heard", state, 30)).action() == "right");
}

TEST(expect_prepare_and_throttle_are_taken) {
    Game game;
    game.client.define("ahead", toml_for("ahead"));
    game.join();
    game.client.throttle("nominal");
    game.client.expect("ahead", header(-2), 30, 0.5);
    game.client.prepare("ahead");
    CHECK(game.learns("ahead", header(-2), "left") && count_with(game.warnings, "refused") == 0);
}

TEST(a_refusal_is_logged_and_keeps_the_connection) {
    Game game;
    game.join();
    game.client.follow("nobody");
    CHECK(game.until([&] { return count_with(game.warnings, "refused: there is no decision") > 0; }));
    CHECK(game.client.connected());
}

TEST(a_reply_streams_and_its_memory_goes_on_in_another_game) {
    Character character = smith();
    for (const char* wanted : {"Line 1. You said: Grüß dich ⚒", "Line 2. You said: Grüß dich ⚒"}) {
        Game game;
        game.join();
        const Id talk = game.client.talk(character);
        game.client.warm(talk, "It is night.");
        Line line = line_of("Grüß dich ⚒");
        line.max_tokens = 50;
        line.seed = 1;
        line.temperature = line.top_p = 0.5;
        line.within_s = 30;
        line.stop = {"END"};
        const Reply& reply = game.reply_to(talk, line);
        std::string streamed;
        for (const std::string& token : game.tokens.begin()->second) streamed += token;
        CHECK(reply.text == wanted && streamed == wanted && reply.source == "model" && game.warnings.empty());
        character.memory = game.client.memory(talk);
    }
}

TEST(a_cancelled_reply_stops_and_the_conversation_goes_on) {
    Game game;
    game.join();
    const Id talk = game.client.talk(smith()), endless = game.client.say(talk, line_of("Go on."));
    CHECK(game.until([&] { return game.tokens.count(endless); }));
    game.client.cancel(endless);
    CHECK(has(game.reply_to(talk, line_of("Stop.")).text, "You said: Stop."));
    CHECK(game.replies[endless].status == Reply::Status::Cancelled);
}

TEST(an_action_runs_once_before_the_first_word_and_sentences_come_whole) {
    Game game;
    game.join();
    int calls = 0;
    const Line line = two_ropes([&](const Arguments& given) -> ActionResult {
        CHECK(++calls == 1 && game.tokens.empty() && given.values().at(0).name == "wrapped");
        return {"You sold " + std::to_string(given.whole("count")) + " " + given.text("item") + "s."};
    });
    const Id talk = game.client.talk(smith());
    game.client.warm(talk, "It is noon.", line.actions);
    const Reply& reply = game.reply_to(talk, line);
    CHECK(reply.action == "sell" && reply.arguments.flag("wrapped") && reply.result == "You sold 2 ropes.");
    CHECK(game.sentences.begin()->second == Texts{"Dr. Ash made these.", "Mind the knots!", "Anything else?"});
    CHECK(has(game.client.memory(talk), reply.result) && game.warnings.empty());
}

TEST(a_failed_result_leaves_no_action) {
    Game game;
    game.join();
    const Line line = two_ropes([](const Arguments&) { return ActionResult::failure(); });
    const Reply& reply = game.reply_to(game.client.talk(smith()), line);
    CHECK(reply.source == "model" && reply.action.empty() && reply.arguments.values().empty() && reply.result.empty());
}

TEST(a_result_is_remembered_once_if_its_function_cancels_or_disconnects) {
    for (const bool disconnects : {false, true}) {
        Game game;
        game.join();
        const Id talk = game.client.talk(smith());
        const auto remembers = [&](const char* text) { return has(game.client.memory(talk), text); };
        Id reply = 0;
        reply = game.client.say(talk, two_ropes([&](const Arguments&) -> ActionResult {
            disconnects ? game.client.disconnect() : game.client.cancel(reply);
            return {"Sold."};
        }));
        CHECK(game.until([&] { return game.replies.count(reply) && (disconnects || remembers("Sold.")); }));
        const Reply& whole = game.replies[reply];
        CHECK(whole.status == Reply::Status::Cancelled && whole.action == "sell" && whole.result == "Sold.");
        game.client.connect(setting("URL"));
        game.client.note(talk, "It rains.");
        CHECK(game.until([&] { return remembers("It rains."); }) && remembers("Sold."));
        CHECK(game.client.memory(talk).find("Sold.") == game.client.memory(talk).rfind("Sold."));
    }
}

TEST(lore_comes_as_texts_and_as_the_servers_files) {
    Game game;
    game.join();
    Character character = smith();
    character.lore = {"The mill burned down."};
    character.lore_files = {"town.txt"};
    const Id talk = game.client.talk(character);
    CHECK(count_with(game.reply_to(talk, line_of("What of the mill?")).sources, "lore[0]") == 1);
    CHECK(count_with(game.reply_to(talk, line_of("When does the ferry leave?")).sources, "town.txt") == 1);
}

TEST(a_started_server_takes_its_token_is_started_again_when_killed_and_is_stopped) {
    Game game;
    load(game.client, setting("FIELD"));
    setenv("TICKMIND_TOKEN", "for-tests", 1);
    game.client.start_server({{setting("PYTHON"), setting("STAND_IN")}, {"--max-rate", "1000"}, "for-tests"});
    CHECK(game.learns("field", spot(3), "left"));
    kill(game.child.pid, SIGKILL);
    CHECK(game.until([&] { return !game.client.connected(); }));
    CHECK(game.client.decide("field", spot(3)).source == Source::Cache);
    CHECK(game.learns("field", spot(12), "right"));
    game.client.disconnect();
    CHECK(!game.child.running() && game.connections == std::vector<bool>{true, false, true});
}

TEST(a_command_that_is_no_server_is_logged_and_makes_the_model_unavailable) {
    const std::pair<Texts, const char*> commands[] = {
        {{setting("FIELD") + ".missing"}, "could not be started"},
        {{}, "must begin with an executable"},
        {{"sh", "-c", "exit 1"}, "has ended"},
        {{"sh", "-c", "echo loading >&2; echo out of memory >&2"}, "has ended (out of memory)"},
        {{"sh", "-c", "echo hello; exec sleep 60"}, "printed \"hello\""},
    };
    for (const auto& [command, warning] : commands) {
        Game game;
        game.client.start_server({command, {}, ""});
        CHECK(game.until([&] { return !game.warnings.empty(); }) && has(game.warnings[0], warning));
        CHECK(game.model.status == "unavailable" && has(game.model.error, warning));
    }
}
