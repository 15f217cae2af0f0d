// The parts that Python has too must give Python's results. tests/native/test_sanitizers.py writes the cases into the
// file that TICKMIND_CASES names.
#include <cstdlib>
#include <doctest/doctest.h>
#include <fstream>

#include "decision/decision.h"
#include "dialogue/history.h"
#include "dialogue/moderation.h"
#include "dialogue/scene.h"
#include "inference/calibration.h"
#include "inference/dialogue_prompt.h"
#include "text/sentences.h"
#include "text/text.h"

using namespace tickmind;

namespace {

void check_cases(const std::string &kind, const std::function<Json(const Json &)> &result_of) {
    REQUIRE(std::getenv("TICKMIND_CASES") != nullptr);
    static const Json cases = Json::parse(std::ifstream(std::getenv("TICKMIND_CASES")));
    REQUIRE(!cases.at(kind).empty());
    for (const Json &each : cases.at(kind)) {
        const Json result = result_of(each[0]);
        CHECK_MESSAGE(result == each[1], shown(each[0]), "\n  gave ", result.dump(), "\n  not  ", each[1].dump());
    }
}

Json listed(const std::vector<Passage> &passages) {
    Json list = Json::array();
    for (const Passage &passage : passages) {
        list.push_back({passage.text, passage.source, passage.heading, passage.weight});
    }
    return list;
}

Offer offer_in(const Json &given) {
    return {given["persona"], read_actions(given["actions"]), given["context"], History(768, given["memory"]).turns()};
}

} // namespace

TEST_CASE("sentences") {
    check_cases("sentences", [](const Json &given) {
        const std::string text = given;
        return Json{sentences(text), whole_words(text), shortened(text, 12), quotable(text), asks_to_recall(text)};
    });
}

TEST_CASE("speech") {
    check_cases("speech", [](const Json &given) {
        Speech speech{{{"system", given["persona"]}, {"user", given["line"]}}, std::nullopt, given["persona"]};
        for (const Json &reply : given["replies"]) {
            speech.turns.push_back({"assistant", reply});
        }
        const KnownAmounts amounts(speech.facts());
        Texts said;
        SpeechFilter filter(speech, amounts, [&](const std::string &text) { said.push_back(text); });
        std::string text;
        std::vector<bool> is_allowed;
        for (const std::string piece : given["pieces"]) {
            filter.add(piece);
            is_allowed.push_back(!amounts.first_invented(text += piece, false));
        }
        filter.finish(given["is_cut"]);
        return Json::array({said, is_allowed});
    });
}

TEST_CASE("passages") {
    check_cases("passages", [](const Json &text) { return listed(passages_of("lore.md", text.get<std::string>())); });
}

TEST_CASE("search by words") {
    check_cases("search", [](const Json &given) {
        const auto lore = std::make_shared<const Lore>(given["lore"], Json::array(), "");
        Query query{lore, "", History(768, given["memory"]).past(), "", given["before"]};
        Searcher searcher(nullptr, [](const Error &error) { throw error; });
        Json all = Json::array();
        for (const Json &line : given["lines"]) {
            query.line = line;
            const Found found = searcher.search(query);
            all.push_back(Json::array({listed(found.lore), listed(found.memories)}));
        }
        return all;
    });
}

TEST_CASE("word lists") {
    check_cases("listed", [](const Json &text) { return is_listed(text.get<std::string>(), true); });
}

TEST_CASE("cells") {
    check_cases("cells", [](const Json &definition) {
        const Decision decision(definition, "decision");
        Json cells = Json::array();
        for (const uint64_t number : decision.grid.spread(16)) {
            cells.push_back({number, decision.grid.describe({number, Texts(decision.grid.text_count())})});
        }
        for (const Decision::Example &example : decision.examples) {
            cells.push_back(example.cell.number);
        }
        return cells;
    });
}

TEST_CASE("calibration") {
    check_cases("calibration", [](const Json &given) {
        const std::vector<Scores> scores = given["scores"];
        Calibration calibration(mean_of(scores));
        calibration.fit(scores, given["right"]);
        const Scores shares = softmax(calibration.apply(given["other"]));
        return std::equal(shares.begin(), shares.end(), given["shares"].begin(),
                          [](double own, const Json &pythons) { return std::abs(own - pythons.get<double>()) < 2e-3; });
    });
}

TEST_CASE("bias") {
    check_cases("bias", [](const Json &given) {
        const Scores bias = bias_of(given["probes"]);
        return std::equal(bias.begin(), bias.end(), given["bias"].begin(),
                          [](double own, const Json &pythons) { return std::abs(own - pythons.get<double>()) < 1e-9; });
    });
}

// The scores are Python's random ones, so both must ask the same questions in the same order.
TEST_CASE("understanding") {
    check_cases("understanding", [](const Json &given) {
        const Offer offer = offer_in(given);
        Json asked = Json::array();
        const Call call = understand(offer, given["line"], [&](const Form &form, const Texts &options, bool are_whole) {
            asked.push_back({form.task, form.pieces, options, are_whole});
            return given["scores"].at(asked.size() - 1).get<Scores>();
        });
        const Scene scene{offer.character, false, offer, given["line"]};
        return Json{asked, call.arguments, scene.to_speak({}, {}, call, {}).turns.back().text};
    });
}

TEST_CASE("prompts") {
    REQUIRE(std::getenv("TICKMIND_MODEL") != nullptr);
    const ModelFile file(std::getenv("TICKMIND_MODEL"), false, [](float) { return true; });
    const Chat chat(file);
    check_cases("prompts", [&](const Json &given) {
        const Scene scene{given["persona"], true, offer_in(given), given["line"]};
        const Found found{passages_of("lore.md", given["lore"].get<std::string>()),
                          memories_of({"user", given["told"]})};
        const Speech speech = scene.to_speak({}, found, {}, {given["result"]});
        History history(64, given["memory"]);
        const Speech summary = history.to_sum_up(history.falling(1));
        history.sum_up(history.falling(1), std::nullopt);
        return Json{dialogue_prompt(chat, speech), dialogue_prompt(chat, summary), history.save()};
    });
}
