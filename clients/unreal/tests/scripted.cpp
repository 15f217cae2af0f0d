// With the test as the server and as the clock: timing, limits, and what no real server would send.
#include <functional>
#include <random>

#include "../Tickmind/Source/Tickmind/Private/Core/json_value.h"
#include "game.h"

namespace {

/** Opens no socket. */
struct FakeTransport final : Transport {
    void open(const std::string& to, const Headers& with, Receiver& target) override {
        url = to;
        headers = with;
        receiver = &target;
        ++attempts;
    }
    void send(std::string_view text) override { sent.emplace_back(text); }
    void close() override { receiver = nullptr; }

    std::string url;
    Headers headers;
    Receiver* receiver = nullptr;
    int attempts = 0;
    Texts sent;
};

/** Starts no child, and prints a URL. */
struct FakeProcess final : Process {
    std::uint32_t parent_id() const override { return 1; }
    bool start(const Texts&) override { return ++starts; }
    bool running() override { return true; }
    std::string read_output() override { return "http://scripted\n"; }
    std::string read_errors() override { return ""; }
    void kill() override { ++kills; }
    void stop() override {}

    int starts = 0, kills = 0;
};

const char* const left_row = R"({"type":"cells","decision":"field","table":{"14400":{"action":"left"}}})";

struct ScriptedGame : EventLog {
    FakeTransport& transport = *new FakeTransport;
    FakeProcess& process = *new FakeProcess;
    Client client{std::unique_ptr<Transport>(&transport), std::unique_ptr<Process>(&process)};

    ScriptedGame() {
        load(client, setting("FIELD"));
        client.connect("http://scripted");
        greet();
    }

    void step(double game_dt_s = frame_s, double real_dt_s = frame_s) { client.update(game_dt_s, real_dt_s, *this); }

    void wait(int seconds) {
        while (seconds-- > 0) step(0, 1);
    }

    void receive(std::string frame) {
        transport.receiver->on_frame(std::move(frame));
        step();
    }

    void greet() {
        step(0, 10);
        receive(R"({"type":"hello","protocol":1})");
        receive(R"({"type":"policy","decision":"field","policy":)" + read_file(setting("FIELD")) + "}");
    }

    void lose() {
        transport.receiver->on_closed("gone");
        step();
    }

    long sent(std::string_view part) const { return count_with(transport.sent, part); }
};

std::string message(const std::string& type, Id id, const std::string& rest) {
    return R"({"type":")" + type + R"(","id":")" + std::to_string(id) + "\"," + rest + "}";
}

std::string keys_of(Json object) {
    Texts keys;
    for (const auto& member : object.members()) keys.push_back(json_text(member.first));
    return json_list(keys);
}

std::string answer_for(Id ticket) {
    return message("answer", ticket, R"("status":"ready","answer":{"action":"left","source":"model"})");
}

/** A student that is sure of "right" everywhere. */
std::string student_message() {
    const std::string row = "[0,0,0,0,0,0,0,0,0,0]";
    return R"({"type":"student","decision":"field","threshold":0.7,"student":{"sure":0.9,"ranks":true,"voters":[[)"
           R"({"biases":[0,0,9],"weights":[)" + row + "," + row + "," + row + "]}]]}}";
}

}  // namespace

TEST(the_handshake_names_the_client_and_carries_the_token) {
    ScriptedGame game;
    game.client.connect("https://scripted:9/games/", "secret");
    game.step();
    CHECK(game.transport.url == "wss://scripted:9/games/v1/ws?policy=2");
    CHECK(game.transport.headers ==
          Transport::Headers{{"Tickmind-Client", "unreal"}, {"Authorization", "Bearer secret"}});
    game.client.connect("scripted:9");
    game.client.connect("http://scripted", "two\r\nlines");
    game.step();
    CHECK(game.warnings.size() == 2 && !game.transport.receiver);
}

TEST(every_conformance_definition_is_sent_in_its_order) {
    const Document cases(read_file(setting("CONFORMANCE") + "/cases.json"));
    CHECK(!cases.root()["define"].items().empty());
    for (const Json item : cases.root()["define"].items()) {
        ScriptedGame game;
        load(game.client, setting("CONFORMANCE") + "/" + item["policy"].text_or_empty());
        const Document define(game.transport.sent.back());
        const Json sent = define.root()["definition"], order = item["order"];
        for (const char* part : {"features", "actions", "params"}) CHECK(keys_of(sent[part]) == order[part].dump());
        for (const auto& [key, levels] : order["levels"].members()) {
            CHECK(keys_of(sent["params"][key]["levels"]) == levels.dump());
        }
    }
}

TEST(a_followed_policy_is_put_in_its_order) {
    ScriptedGame game;
    game.client.follow("sorted");
    const std::string policy = read_file(setting("CONFORMANCE") + "/sorted.policy.json");
    game.receive(R"({"type":"policy","decision":"sorted","policy":)" + policy + "}");
    CHECK(game.client.decide("sorted", State()).names->actions == Texts{"run", "hide", "fight", "call"});
}

TEST(a_miss_is_sent_once_a_second_however_many_ask) {
    ScriptedGame game;
    for (int frame = 0; frame < 90; ++frame) {
        for (int agent = 0; agent < 20; ++agent) game.client.decide("field", spot(3));
        game.step();
        CHECK(game.sent(R"("misses":["14400"])") >= 1);
    }
    CHECK(game.sent(R"("misses":["14400"])") == 2 && game.sent("\"report\"") <= 8);
    CHECK(game.sent(R"("calls":20,"sample":[{"cell":"14400"},)") == 1);
}

TEST(the_servers_rules_hold_until_they_are_withdrawn_and_their_cells_are_no_misses) {
    ScriptedGame game;
    const std::string start = R"({"type":"rules","decision":"field","rules":)";
    game.receive(start + R"([{"action":"left","when":{"x":[3]},"sentence":"Go."}]})");
    game.receive(start + R"([{"action":"fly"}]})");
    CHECK(count_with(game.warnings, "rule 1: its action") == 1);
    CHECK(game.client.decide("field", spot(3)).source == Source::Rule);
    game.client.expect("field", spot(3), 9);
    const Id ticket = game.client.ask("field", spot(3), 9);
    game.step();
    CHECK(game.answers[ticket].why() == "Go." && game.sent("14400") == 0);
    game.receive(start + "null}");
    CHECK(game.client.decide("field", spot(3)).source == Source::Fallback);
}

TEST(a_ticket_keeps_the_servers_source) {
    ScriptedGame game;
    for (const auto& [word, source] : {std::pair("rule", Source::Rule), std::pair("guess", Source::Guess)}) {
        const Id ticket = game.client.ask("field", spot(3), 9);
        const std::string answer = Fields().text("action", "left").text("source", word).dump();
        game.receive(message("answer", ticket, R"("status":"ready","answer":)" + answer));
        CHECK(game.answers[ticket].source == source);
    }
}

TEST(a_row_outranks_the_student_and_a_sure_student_is_only_sampled) {
    ScriptedGame game;
    game.receive(student_message());
    game.receive(left_row);
    CHECK(game.client.decide("field", spot(3)).action() == "left");
    CHECK(game.client.decide("field", spot(4)).source == Source::Student);
    game.step();
    CHECK(game.sent(R"("misses":[],"calls":1,"sample":[{"cell":"19200"}])") == 1);
    game.receive(R"({"type":"cells","decision":"field","table":{"14400":null}})");
    CHECK(game.client.decide("field", spot(3)).action() == "right");
    game.receive(R"({"type":"student","decision":"field","student":null})");
    CHECK(game.client.decide("field", spot(3)).source == Source::Fallback && game.warnings.empty());
}

TEST(a_table_agrees_with_a_plain_map_as_rows_come_change_and_go) {
    ScriptedGame game;
    std::map<unsigned, std::string> wanted;
    std::minstd_rand rng;
    for (int round = 0; round < 30; ++round) {
        std::string rows;
        for (int i = 0; i < 100; ++i) {
            const unsigned x = rng() % 20, y = rng() % 20, noise = rng() % 5;
            const unsigned place = (x * 20 + y) * 5 + noise;
            const std::string action = wanted[place] = Texts{"", "left", "right"}[rng() % 3];
            rows += (i ? ",\"" : "\"") + std::to_string(place * 48) + "\":";
            rows += action.empty() ? "null" : R"({"action":")" + action + "\"}";
        }
        game.receive(R"({"type":"cells","decision":"field","table":{)" + rows + "}}");
    }
    for (unsigned place = 0; place < 2000; ++place) {
        const State state = spot(place / 100).set_number("y", place / 5 % 20).set_number("noise", place % 5);
        CHECK(game.client.decide("field", state).action() == (wanted[place].empty() ? "stay" : wanted[place]));
    }
}

TEST(pushed_rows_outlast_the_connection_until_the_next_policy) {
    ScriptedGame game;
    game.receive(left_row);
    game.client.throttle("serious");
    game.client.prepare("field", 5);
    game.client.expect("field", spot(4), 2, 0.5);
    CHECK(game.sent(R"("cell":"19200","within":2.0,"likelihood":0.5,"type":"expect")") == 1);
    game.lose();
    CHECK(game.client.decide("field", spot(3)).source == Source::Cache);
    game.greet();
    CHECK(game.client.decide("field", spot(3)).source == Source::Fallback);
    CHECK(game.sent("\"define\"") == 2 && game.sent("\"throttle\"") == 2 && game.sent("\"prepare\"") == 2);
    CHECK(game.connections == std::vector<bool>{true, false, true});
}

TEST(a_ticket_ages_by_game_time_and_its_late_answer_is_dropped) {
    ScriptedGame game;
    const Id ticket = game.client.ask("field", spot(3), 1);
    game.step(0, 60);
    CHECK(game.statuses.empty());
    game.transport.receiver->on_frame(answer_for(ticket));
    game.step(1.1);
    CHECK(game.ended(ticket, TicketStatus::Stale) && game.answers[ticket].action().empty());
    CHECK(game.sent("\"cancel\"") == 1);
}

TEST(an_agent_keeps_its_ticket_until_it_asks_about_another_cell) {
    ScriptedGame game;
    const Id first = game.client.ask("field", spot(3.1), 9, 7), other = game.client.ask("field", spot(3.1), 9, 8);
    CHECK(game.client.ask("field", spot(3.9), 9, 7) == first && other != first);
    const Id second = game.client.ask("field", spot(4), 9, 7);
    game.client.cancel(other);
    for (const Id ticket : {first, other, second}) game.receive(answer_for(ticket));
    CHECK(game.ended(first, TicketStatus::Stale) && game.ended(second, TicketStatus::Ready));
    CHECK(!game.statuses.count(other) && game.sent("\"cancel\"") == 2);
}

TEST(a_lost_connection_ends_tickets_and_replies_and_notes_wait) {
    ScriptedGame game;
    const Id talk = game.client.talk(smith()), reply = game.client.say(talk, line_of("Hello."));
    const Id ticket = game.client.ask("field", spot(3), 9);
    game.receive(message("filler", reply, R"("text":"Hm.")"));
    game.receive(message("token", reply, R"("text":"Good ")"));
    game.receive(R"({"type":"memory","talk":")" + std::to_string(talk) + R"(","memory":{"turns":1}})");
    game.lose();
    CHECK(game.ended(ticket, TicketStatus::Failed) && game.fillers[reply] == "Hm.");
    CHECK(game.replies[reply].status == Reply::Status::Cancelled && game.replies[reply].text == "Good ");
    game.client.note(talk, "It rains.");
    game.greet();
    CHECK(game.sent(R"("memory":{"turns":1})") == 1 && game.sent("It rains.") == 1);
}

TEST(a_call_runs_once_and_never_for_a_cancelled_reply) {
    ScriptedGame game;
    int calls = 0;
    const Id talk = game.client.talk(smith());
    const Line line = two_ropes([&](const Arguments&) {
        ++calls;
        game.client.end(talk);
        return ActionResult{"Sold."};
    });
    const Id cancelled = game.client.say(talk, line), reply = game.client.say(talk, line);
    for (const Id id : {cancelled, reply, reply}) game.receive(message("call", id, R"("action":"sell")"));
    CHECK(calls == 1 && game.sent("Sold.") == 1 && game.sent(R"("chat":"chat")") == 2);
    CHECK(game.replies[cancelled].action.empty() && game.replies[reply].action == "sell");
}

TEST(what_no_server_has_split_is_one_last_sentence) {
    ScriptedGame game;
    const Id talk = game.client.talk(smith()), old = game.client.say(talk, line_of("Hello."));
    game.receive(message("said", old, R"("status":"done","text":"Well. Met.")"));
    const Id lost = game.client.say(talk, line_of("Hello."));
    game.receive(message("token", lost, R"("text":"Go. Go on ","sentences":["Go."])"));
    game.lose();
    const Id written = game.client.say(talk, line_of("Hello."));
    game.step();
    CHECK(game.sentences[old] == Texts{"Well. Met."} && game.sentences[lost] == Texts{"Go.", "Go on"});
    CHECK(game.sentences[written] == Texts{"Busy."});
}

TEST(the_models_status_comes_with_its_notice) {
    ScriptedGame game;
    game.receive(R"({"type":"status","status":"loading","progress":0.5,"error":null,"notice":"Please wait."})");
    CHECK(game.model.status == "loading" && game.model.progress == 0.5 && game.model.notice == "Please wait.");
}

TEST(the_model_is_unavailable_while_nobody_answers_and_until_the_game_stops_trying) {
    ScriptedGame game;
    game.lose();
    CHECK(game.model.status == "unavailable" && has(game.model.error, "gone"));
    game.step(0, 10);
    game.wait(11);
    CHECK(game.model.status == "unavailable" && has(game.model.error, "did not say hello"));
    game.client.disconnect();
    game.step();
    CHECK(game.model.status.empty());
}

TEST(a_repeated_status_is_no_change_except_on_a_new_connection) {
    ScriptedGame game;
    const std::string ready = R"({"type":"status","status":"ready"})";
    game.receive(ready);
    game.model = {};
    game.receive(ready);
    CHECK(game.model.status.empty());
    game.lose();
    game.greet();
    game.receive(ready);
    CHECK(game.model.status == "ready");
}

TEST(a_crowd_expects_a_cell_four_times_a_second_and_a_known_one_never) {
    ScriptedGame game;
    game.receive(left_row);
    for (int frame = 0; frame < 60; ++frame) {
        for (int agent = 0; agent < 20; ++agent) game.client.expect("field", spot(3 + agent % 2), 1);
        game.step();
    }
    CHECK(game.sent("\"expect\"") >= 4 && game.sent("\"expect\"") <= 5 && game.sent("14400") == 0);
}

TEST(the_baked_row_stands_in_for_a_model_that_cannot_answer) {
    ScriptedGame game;
    load(game.client, setting("KEEPER"));
    const auto ask = [&] { return game.client.ask("keeper", header(-2), 9); };
    const Id failed = ask(), refused = ask(), early = ask(), unbaked = game.client.ask("field", spot(3), 9);
    game.receive(message("answer", failed, R"("status":"failed","answer":null)"));
    game.receive(message("error", refused, R"("status":429)"));
    CHECK(game.statuses.size() == 2);
    game.receive(R"({"type":"status","status":"loading"})");
    const Id prompt = ask();
    game.step();
    for (const Id ticket : {failed, refused, early, prompt}) CHECK(game.answers[ticket].action() == "left");
    CHECK(!game.statuses.count(unbaked) && game.sent("\"cancel\"") == 1 && game.sent("\"expect\"") == 1);
    game.receive(R"({"type":"status","status":"ready"})");
    ask();
    CHECK(game.sent("\"ask\"") == 5);
}

TEST(a_refused_line_gets_the_writers) {
    ScriptedGame game;
    const Id reply = game.client.say(game.client.talk(smith()), line_of("Hello."));
    game.receive(message("error", reply, R"("status":404)"));
    CHECK(game.replies[reply].text == "Busy." && game.replies[reply].source == "writer");
}

TEST(a_server_that_falls_silent_is_left_but_a_stall_of_the_game_does_not_count) {
    ScriptedGame game;
    game.step(0, 600);
    for (int second = 0; second < 10; ++second) game.step(0, 1);
    game.receive(R"({"type":"status","status":"ready"})");
    for (int second = 0; second < 14; ++second) game.step(0, 1);
    CHECK(game.client.connected());
    game.step(0, 0.5);
    game.step(0, 1);
    CHECK(!game.client.connected() && count_with(game.warnings, "fallen silent") == 1);
    game.greet();
    CHECK(game.connections == std::vector<bool>{true, false, true});
}

TEST(a_started_server_that_hangs_is_killed_and_a_new_one_gets_longer_for_its_first_word) {
    ScriptedGame game;
    game.client.start_server();
    game.step();
    game.greet();
    game.step(0, 600);
    game.wait(28);
    CHECK(game.process.kills == 0);
    game.wait(2);
    CHECK(game.process.kills == 1 && game.model.status == "unavailable" && has(game.model.error, "hangs"));
    game.wait(115);
    CHECK(game.process.kills == 1 && game.process.starts == 2);
    game.wait(10);
    CHECK(game.process.kills == 2 && game.process.starts == 3);
}

TEST(nonsense_from_the_server_changes_nothing) {
    ScriptedGame game;
    const Id ticket = game.client.ask("field", spot(3), 9);
    const Texts frames{
        "", "[]", "{", "\xff", std::string(100'000, '['), R"({"type":7})", R"({"type":"new"})",
        R"({"type":"status","progress":1e999})", R"({"type":"status","progress":0.1e-400})",
        R"({"type":"cells","decision":"field","table":[]})",
        R"({"type":"cells","decision":"field","table":{"96000":{"action":"left"},"14400":{"action":"fly"}}})",
        R"({"type":"student","decision":"field","student":{"voters":[[{"weights":[[1]],"biases":[1]}]]}})",
        R"({"type":"policy","decision":"field","policy":3})", R"({"type":"answer","id":"99999999999999999999"})",
        R"({"type":"said"})", R"({"type":"memory","talk":[]})", R"({"type":"error"})",
    };
    for (const std::string& frame : frames) game.receive(frame);
    CHECK(game.client.connected() && game.client.decide("field", spot(3)).source == Source::Fallback);
    CHECK(game.statuses.empty());
    game.receive(message("answer", ticket, R"("status":"ready","answer":{"action":"fly"})"));
    CHECK(game.ended(ticket, TicketStatus::Failed));
}

TEST(a_flood_is_read_over_several_frames) {
    ScriptedGame game;
    const Id reply = game.client.say(game.client.talk(smith()), line_of("Hello."));
    for (int i = 0; i < 1000; ++i) game.transport.receiver->on_frame(message("token", reply, R"("text":"a")"));
    game.step();
    CHECK(game.tokens[reply].size() < 500);
    for (int frame = 0; frame < 3; ++frame) game.step();
    CHECK(game.tokens[reply].size() == 1000);
}

TEST(retries_slow_down_and_are_logged_once) {
    ScriptedGame game;
    for (int tenth = 0; tenth < 300; ++tenth) {
        if (game.transport.receiver) game.transport.receiver->on_closed("gone");
        game.step(0, 0.1);
    }
    CHECK(game.transport.attempts >= 6 && game.transport.attempts <= 12 && game.warnings.size() == 1);
}

TEST(a_silent_server_and_another_protocol_are_given_up) {
    ScriptedGame game;
    game.lose();
    game.step(0, 10);
    game.receive(R"({"type":"hello","protocol":2})");
    game.step(0, 10);
    game.wait(11);
    CHECK(count_with(game.warnings, "protocol 2") == 1 && count_with(game.warnings, "did not say hello") == 1);
    CHECK(!game.client.connected());
}

TEST(an_agent_that_leaves_in_mid_update_hears_no_more_and_its_work_is_cancelled) {
    struct DyingAgent : EventLog {
        void on_token(Id, const std::string&, const std::string&) override { die(); }
        std::function<void()> die;
    };
    ScriptedGame game;
    Router router(game.client, game);
    EventLog survivor;
    auto dying = std::make_unique<DyingAgent>();
    dying->die = [&] {
        router.drop_all(*dying);
        dying.reset();
    };
    const Id talk = router.route(game.client.talk(smith()), *dying);
    const Id reply = router.route(game.client.say(talk, line_of("Hello.")), *dying);
    const Id answered = router.route(game.client.ask("field", spot(3), 9), *dying);
    router.route(game.client.ask("field", spot(4), 9), *dying);
    const Id kept = router.route(game.client.ask("field", spot(5), 9), survivor);
    const std::string token = message("token", reply, R"("text":"a")");
    for (const auto& text : {token, token, answer_for(answered), answer_for(kept)}) {
        game.transport.receiver->on_frame(text);
    }
    for (int frame = 0; frame < 2; ++frame) game.client.update(frame_s, frame_s, router);
    CHECK(!dying && survivor.statuses.size() == 1 && survivor.ended(kept, TicketStatus::Ready));
    CHECK(game.sent("\"cancel\"") == 2 && game.sent("\"end\"") == 1);
}
