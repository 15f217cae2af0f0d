// Prints the microseconds that a warm decide takes, with the setting of its state. benchmarks/unreal.py builds it.
#include <ctime>
#include <random>

#include "game.h"

namespace {

struct Agent {
    double x, y, noise, east, north;
    const char* side;
    bool lit;
};

/** Enough of them that the rows of a large table are not all in the processor's cache. */
std::vector<Agent> crowd() {
    std::mt19937 rng;
    const auto between = [&](double low, double high) { return std::uniform_real_distribution(low, high)(rng); };
    const char* const sides[] = {"a", "b", "c"};
    std::vector<Agent> agents(100'000);
    for (Agent& agent : agents) {
        agent = {between(0, 20), between(0, 20), between(0, 5), between(-8, 8), between(-8, 8), sides[rng() % 3],
                 rng() % 2 == 0};
    }
    return agents;
}

void see_ball(const Agent& agent, State& state) {
    state.set_number("ball", agent.east / 4).set_number("shooter", agent.x);
    state.set_text("kick", agent.lit ? "a shot" : "a header");
}

void see_field(const Agent& agent, State& state) {
    state.set_number("x", agent.x).set_number("y", agent.y).set_number("noise", agent.noise);
    state.set_text("side", agent.side).set_flag("lit", agent.lit).set_vector("at", agent.east, agent.north);
}

}  // namespace

/** Takes a policy of the keeper or the field, and "table" or "student" for where its answers must come from. */
int main(int count, char** arguments) {
    CHECK(count == 3);
    Client client;
    const std::string decision = load(client, arguments[1]);
    const auto see = decision == "keeper" ? see_ball : see_field;
    const bool student = arguments[2] == std::string("student");
    const std::vector<Agent> agents = crowd();
    State state;
    std::array<double, 7> rounds_us;
    for (double& took_us : rounds_us) {
        const std::clock_t began = std::clock();
        for (const Agent& agent : agents) {
            see(agent, state);
            const Source source = client.decide(decision, state).source;
            CHECK(student ? source == Source::Student : source == Source::Cache || source == Source::Forced);
        }
        took_us = 1e6 * static_cast<double>(std::clock() - began) / CLOCKS_PER_SEC;
    }
    std::sort(rounds_us.begin(), rounds_us.end());
    std::printf("%g\n", rounds_us[rounds_us.size() / 2] / static_cast<double>(agents.size()));
}
