// The model's decisions: from a batch of cells to their answers.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "decision/decision.h"
#include "inference/calibration.h"
#include "inference/chat.h"

namespace tickmind {

class Decider {
public:
    Decider(Network &network, const Chat &chat) : network_(network), chat_(chat) {}

    // Does the work that all of a decision's requests share, unless it is done already.
    void prepare(const Decision &decision) { prepared(decision); }
    std::vector<ModelAnswer> answer(const Decision &decision, const std::vector<Cell> &cells);

private:
    struct Prompt {
        Tokens prefix;
        std::vector<Tokens> actions;
        std::vector<std::vector<Tokens>> levels; // of each param
        std::vector<Calibration> calibrations;   // for the actions, and then for each param; or none
    };

    std::shared_ptr<const Prompt> prepared(const Decision &decision);
    std::vector<Tokens> options_of(const Texts &phrases) const;
    Calibration calibrate_actions(const Decision &decision, const Prompt &prompt, const Texts &probes);
    std::vector<Scores> score_actions(const Prompt &prompt, const Texts &situations);
    // For each param, its levels' scores after each situation and the action taken in it.
    std::vector<std::vector<Scores>> score_levels(const Decision &decision, const Prompt &prompt,
                                                  const Texts &situations, const std::vector<size_t> &actions);

    Network &network_;
    const Chat &chat_;
    std::map<std::string, std::shared_ptr<const Prompt>> prompts_; // by the decision's key
};

} // namespace tickmind
