#pragma once

#include "decision.h"
#include "network.h"

namespace tickmind {

/** Small networks that imitate the model. */
class Student {
public:
    struct Guess {
        bool answered = false;
        /** Whether there is no need to ask the model. */
        bool sure = false;
    };

    /** Nothing unless the weights fit the decision. */
    static std::optional<Student> read(const Decision& decision, Json json, Json threshold);

    /** Fills in an empty answer if its confidence reaches the threshold, or if `even_unsure`. Does not allocate. */
    Guess guess(const Decision& decision, const Request& request, Answer& answer, bool even_unsure = false);
    double threshold() const { return threshold_; }

private:
    using Shares = std::array<double, most_actions>;

    void encode(const Decision& decision, Cell cell);
    Shares vote(std::size_t action_count);
    void choose_params(const Decision& decision, Answer& answer);

    std::vector<Network> voters_;
    std::optional<Network> params_;
    double threshold_ = 1, sure_ = 1;
    bool ranks_ = false;
    /** The features' inputs, and then the action, one-hot, which only `params_` reads. */
    std::vector<float> inputs_;
    std::size_t width_ = 0;
};

}  // namespace tickmind
