// The prefix cache must change no score. TICKMIND_MODEL names the model.
#include <cstdlib>
#include <doctest/doctest.h>

#include "inference/network.h"

using namespace tickmind;

TEST_CASE("a score is the same after its prefix has been shared, cut and dropped") {
    REQUIRE(std::getenv("TICKMIND_MODEL") != nullptr);
    const ModelFile file(std::getenv("TICKMIND_MODEL"), false, [](float) { return true; });
    const std::atomic<bool> is_stopping = false;
    Network network(file, 1, is_stopping, [] {}, 512);
    const Tokens colours = file.encode("The list goes: red, green, blue, red, green, blue, red, green, blue, red,");
    const std::vector<Network::Item> items = {{file.encode(" green,"), {file.encode(" blue"), file.encode(" red")}},
                                              {{}, {file.encode(" blue"), file.encode(" green, blue")}}};
    const auto check_scores = [&] {
        const std::vector<Scores> scores = network.score(colours, items);
        CHECK(scores[0][0] > scores[0][1] + 1);
        CHECK(scores[1][1] > scores[1][0] + 1);
    };
    check_scores();
    network.read(colours + Tokens(200, 100));
    check_scores();
    for (Token filler = 101; filler < 105; ++filler) {
        network.read(Tokens(250, filler));
    }
    check_scores();
    CHECK_THROWS_AS(network.read(Tokens(600, 100)), Error);
    check_scores();
}
