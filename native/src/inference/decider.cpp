#include "inference/decider.h"

#include <numeric>

#include "data_files.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_prompts = 1024;

std::string reply(const std::string &situation) {
    return words("decision/reply", {{"situation", situation}});
}

std::string ending(const std::string &phrase) {
    return words("decision/ending", {{"words", stripped(phrase)}});
}

// A fixed spread of cells, which shows what the model says whatever the state.
Texts probes_of(const Grid &grid) {
    Texts probes;
    for (const uint64_t number : grid.spread(tuned_count("calibration/probes"))) {
        probes.push_back(grid.describe({number, Texts(grid.text_count())}));
    }
    return probes;
}

Texts examples_of(const Decision &decision, size_t action) {
    std::vector<const Cell *> all;
    for (const Decision::Example &example : decision.examples) {
        if (example.action == action) {
            all.push_back(&example.cell);
        }
    }
    const size_t most = tuned_count("calibration/examples_per_action");
    Texts some;
    for (size_t place = 0; place < all.size(); place += (all.size() + most - 1) / most) {
        some.push_back(decision.grid.describe(*all[place]));
    }
    return some;
}

} // namespace

std::vector<ModelAnswer> Decider::answer(const Decision &decision, const std::vector<Cell> &cells) {
    const std::shared_ptr<const Prompt> prompt = prepared(decision);
    const auto shares = [&](const Scores &scores, size_t calibration) {
        return softmax(decision.is_calibrated ? prompt->calibrations[calibration].apply(scores) : scores);
    };
    Texts situations;
    for (const Cell &cell : cells) {
        situations.push_back(decision.grid.describe(cell));
    }
    std::vector<ModelAnswer> answers;
    std::vector<size_t> actions;
    for (const Scores &scores : score_actions(*prompt, situations)) {
        const Allowed allowed = decision.narrowed(cells[answers.size()]);
        answers.push_back({shares(scores, 0), {}});
        actions.push_back(restricted(answers.back(), allowed, "model").action);
    }
    const std::vector<std::vector<Scores>> levels = score_levels(decision, *prompt, situations, actions);
    for (size_t param = 0; param < levels.size(); ++param) {
        const std::vector<double> &values = decision.params[param].values;
        for (size_t row = 0; row < answers.size(); ++row) {
            const Scores weights = shares(levels[param][row], param + 1);
            answers[row].params.push_back(std::inner_product(values.begin(), values.end(), weights.begin(), 0.0));
        }
    }
    return answers;
}

// On the decision alone, never on a live batch: an answer must not depend on who else asked.
std::shared_ptr<const Decider::Prompt> Decider::prepared(const Decision &decision) {
    if (const auto found = prompts_.find(decision.key); found != prompts_.end()) {
        return found->second;
    }
    const auto prompt = std::make_shared<Prompt>();
    const std::string task = words("decision/task", {{"prompt", stripped(decision.prompt)}});
    prompt->prefix = chat_.encode(words("decision/system"), task, "");
    network_.check_length(prompt->prefix.size());
    prompt->actions = options_of(decision.action_words);
    for (const Param &param : decision.params) {
        prompt->levels.push_back(options_of(param.levels));
    }
    if (decision.is_calibrated) {
        const Texts probes = probes_of(decision.grid);
        prompt->calibrations.push_back(calibrate_actions(decision, *prompt, probes));
        std::vector<size_t> actions;
        while (actions.size() < probes.size()) {
            actions.push_back(actions.size() % decision.actions.size());
        }
        for (const std::vector<Scores> &levels : score_levels(decision, *prompt, probes, actions)) {
            prompt->calibrations.emplace_back(bias_of(levels));
        }
    }
    if (prompts_.size() >= max_prompts) {
        prompts_.erase(prompts_.begin());
    }
    return prompts_[decision.key] = prompt;
}

std::vector<Tokens> Decider::options_of(const Texts &phrases) const {
    std::vector<Tokens> options;
    for (const std::string &phrase : phrases) {
        options.push_back(chat_.plain(ending(phrase)));
    }
    return until_distinct(options);
}

Calibration Decider::calibrate_actions(const Decision &decision, const Prompt &prompt, const Texts &probes) {
    Texts situations;
    std::vector<size_t> right;
    for (size_t action = 0; action < decision.actions.size(); ++action) {
        for (const std::string &situation : examples_of(decision, action)) {
            situations.push_back(situation);
            right.push_back(action);
        }
    }
    const std::vector<Scores> scores = score_actions(prompt, situations);
    std::map<size_t, std::vector<Scores>> by_action;
    for (size_t example = 0; example < scores.size(); ++example) {
        by_action[right[example]].push_back(scores[example]);
    }
    std::vector<Scores> means;
    for (const auto &entry : by_action) {
        means.push_back(mean_of(entry.second));
    }
    const bool is_covered = decision.has_examples_of_every_action();
    Calibration calibration(is_covered ? mean_of(means) : bias_of(score_actions(prompt, probes)));
    if (!scores.empty()) {
        calibration.fit(scores, right);
    }
    return calibration;
}

std::vector<Scores> Decider::score_actions(const Prompt &prompt, const Texts &situations) {
    std::vector<Network::Item> items;
    for (const std::string &situation : situations) {
        items.push_back({chat_.plain(reply(situation)), prompt.actions});
    }
    return network_.score(prompt.prefix, items);
}

std::vector<std::vector<Scores>> Decider::score_levels(const Decision &decision, const Prompt &prompt,
                                                       const Texts &situations, const std::vector<size_t> &actions) {
    const size_t params = decision.params.size();
    std::vector<Network::Item> items;
    for (size_t row = 0; row < situations.size(); ++row) {
        const std::string decided = reply(situations[row]) + ending(decision.action_words[actions[row]]);
        for (size_t param = 0; param < params; ++param) {
            const std::string subject = words("decision/param", {{"subject", decision.params[param].subject}});
            items.push_back({chat_.plain(decided + subject), prompt.levels[param]});
        }
    }
    const std::vector<Scores> scores = network_.score(prompt.prefix, items);
    std::vector<std::vector<Scores>> by_param(params);
    for (size_t item = 0; item < scores.size(); ++item) {
        by_param[item % params].push_back(scores[item]);
    }
    return by_param;
}

} // namespace tickmind
