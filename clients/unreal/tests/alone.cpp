// With no server: the conformance cases, and what a baked policy and a writer's lines give.
#include "../Tickmind/Source/Tickmind/Private/Core/json_value.h"
#include "TickmindCore/blend.h"
#include "game.h"

namespace {

std::size_t allocations = 0;

std::string conformance(const std::string& file) { return setting("CONFORMANCE") + "/" + file; }

bool near(double got, Json wanted) { return std::fabs(got - wanted.number().value_or(0)) <= 1e-4; }

std::optional<double> case_number(Json json) {
    if (json["number"].text()) return std::strtod(json["number"].text_or_empty().c_str(), nullptr);
    return json.number();
}

State case_state(Json json) {
    State state;
    for (const auto& [key, value] : json.members()) {
        const std::vector<Json> parts = value.items();
        if (value.absent()) state.set_none(key);
        if (value.flag()) state.set_flag(key, *value.flag());
        if (value.text()) state.set_text(key, *value.text());
        if (case_number(value)) state.set_number(key, *case_number(value));
        if (parts.size() == 2 && case_number(parts[0]) && case_number(parts[1])) {
            state.set_vector(key, *case_number(parts[0]), *case_number(parts[1]));
        }
    }
    return state;
}

struct Cases {
    Document file{read_file(conformance("cases.json"))};
    Client client;
    std::map<std::string, std::string> decisions;

    std::vector<Json> of(const char* kind) const {
        const std::vector<Json> found = file.root()[kind].items();
        CHECK(!found.empty());
        return found;
    }

    Answer decide(Json policy, Json request) {
        std::string& decision = decisions[policy.text_or_empty()];
        if (decision.empty()) decision = load(client, conformance(policy.text_or_empty()));
        Texts allowed;
        for (const Json action : request["allowed"].items()) allowed.push_back(action.text_or_empty());
        std::fprintf(stderr, "%s\n", request.dump().c_str());
        const bool masked = !request["allowed"].absent();
        return client.decide(decision, case_state(request["state"]), masked ? &allowed : nullptr);
    }
};

}  // namespace

void* operator new(std::size_t size) {
    ++allocations;
    return std::malloc(size);
}
void operator delete(void* block) noexcept { std::free(block); }
void operator delete(void* block, std::size_t) noexcept { std::free(block); }

TEST(every_conformance_state_gets_its_answer) {
    Cases cases;
    for (const Json item : cases.of("decide")) {
        const Answer answer = cases.decide(item["policy"], item);
        const Json wanted = item["answer"];
        CHECK(wanted["action"].text() == answer.action());
        CHECK(wanted["source"].text() == source_names[static_cast<int>(answer.source)]);
        CHECK(wanted["reason"].text_or_empty() == answer.why());
        CHECK(wanted["probabilities"].absent() != answer.has_probabilities);
        CHECK(near(answer.confidence(), wanted["confidence"]));
        for (const std::string& action : answer.names->actions) {
            CHECK(near(answer.probability(action), wanted["probabilities"][action]));
        }
        for (const auto& [name, value] : wanted["params"].members()) CHECK(near(answer.param(name), value));
    }
}

TEST(every_conformance_blend_gets_its_weights) {
    Cases cases;
    for (const Json item : cases.of("blend")) {
        Blend blend;
        blend.half_life_s = *item["half_life"].number();
        for (const Json step : item["steps"].items()) {
            blend.update(cases.decide(item["policy"], step), *case_number(step["dt"]));
            for (const auto& [action, weight] : step["weights"].members()) CHECK(near(blend.weight(action), weight));
        }
    }
}

TEST(every_broken_policy_is_refused_with_a_message) {
    Cases cases;
    for (const Json item : cases.of("refused")) {
        std::string error;
        std::fprintf(stderr, "%s\n", item["name"].dump().c_str());
        CHECK(!cases.client.load_policy(item["text"].text_or_empty(), error) && !error.empty());
    }
}

TEST(a_policy_with_any_byte_changed_is_refused_or_still_answers) {
    const std::string whole = read_file(conformance("unranked.policy.json"));
    Cases cases;
    State state;
    for (const Json item : cases.of("decide")) {
        if (item["policy"].text() != "unranked.policy.json") continue;
        state = case_state(item["state"]);
        break;
    }
    for (std::size_t place = 0; place < whole.size(); place += 17) {
        std::string text = whole, error;
        text[place] = "e9-\"[}\xff"[place % 7];
        const auto name = cases.client.load_policy(text, error);
        CHECK(name ? !cases.client.decide(*name, state).action().empty() : !error.empty());
    }
}

TEST(a_warm_decide_allocates_nothing_at_any_stage) {
    Client client;
    load(client, conformance("mixed.policy.json"));
    const Texts allowed{"run", "hide"};
    State state;
    std::map<Source, int> sources{{Source::Fallback, 0}, {Source::Cache, 0}, {Source::Student, 0}};
    const auto decide = [&](int i) {
        state.set_number("speed", i % 5 - 1).set_text("kind", i % 2 ? "orc" : "2026-01-01T00:00:00");
        state.set_flag("armed", i % 3 == 0).set_number("rank", 3).set_vector("foe", i % 23 - 11, i % 19 - 9);
        return client.decide("mixed", state, i % 7 ? nullptr : &allowed, 1, i % 2 ? 0 : 1e-12, true).source;
    };
    ++sources[Source::Forced];
    decide(0);
    const std::size_t before = allocations;
    for (int i = 0; i < 2000; ++i) ++sources[decide(i)];
    CHECK(before > 0 && allocations == before);
    for (const auto& entry : sources) CHECK(entry.second > 0);
}

TEST(a_rule_and_its_sentence_allocate_nothing) {
    Client client;
    load(client, conformance("read.policy.json"));
    State state;
    state.set_number("wounds", 0).set_number("kind", 7).set_flag("armed", false).set_vector("foe", 0, 1);
    const std::size_t before = allocations;
    CHECK(client.decide("read", state).why() == "Fight a 7 that is near." && allocations == before);
}

TEST(a_policy_that_has_lost_its_written_rules_is_refused) {
    const std::string whole = read_file(conformance("forbidding.policy.json"));
    std::string error;
    CHECK(!Client().load_policy(whole.substr(0, whole.rfind(R"(, "rules")")) + "}", error));
    CHECK(has(error, "3 written rules; got 0"));
}

TEST(a_bad_state_and_an_unknown_decision_are_logged_once_each) {
    Client client;
    EventLog events;
    load(client, setting("KEEPER"));
    for (int frame = 0; frame < 3; ++frame) {
        CHECK(client.decide("keeper", State()).source == Source::Fallback);
        CHECK(client.decide("striker", header(0)).action().empty());
        client.update(frame_s, frame_s, events);
    }
    CHECK(events.warnings.size() == 2 && has(events.warnings[0], "\"ball\"") && has(events.warnings[1], "\"striker\""));
}

TEST(alone_a_ticket_gets_the_baked_row_or_fails_and_only_in_update) {
    Client client;
    EventLog events;
    load(client, setting("KEEPER"));
    load(client, setting("FIELD"));
    const Id baked = client.ask("keeper", header(-2), 1), unknown = client.ask("field", spot(3), 1);
    const Id bad = client.ask("keeper", State(), 1);
    CHECK(events.statuses.empty());
    client.update(frame_s, frame_s, events);
    CHECK(events.ended(baked, TicketStatus::Ready) && events.answers[baked].source == Source::Cache);
    for (const Id ticket : {unknown, bad}) CHECK(events.ended(ticket, TicketStatus::Failed));
}

TEST(alone_a_character_says_the_writers_lines_in_turn) {
    Client client;
    EventLog events;
    const Id talk = client.talk(smith());
    for (const char* wanted : {"Busy.", "Later.", "Busy."}) {
        const Id reply = client.say(talk, line_of("Hello."));
        client.update(0, frame_s, events);
        CHECK(events.tokens[reply] == Texts{wanted} && events.replies[reply].text == wanted);
        CHECK(events.replies[reply].source == "writer");
    }
    CHECK(client.say(0, line_of("Hello.")) == 0);
}

TEST(a_platform_without_sockets_or_children_says_so) {
    Client client;
    EventLog events;
    client.connect("http://unused");
    client.start_server();
    client.update(frame_s, frame_s, events);
    CHECK(count_with(events.warnings, "this platform") == 2 && !client.connected());
}
