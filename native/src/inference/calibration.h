// Correcting a small model's bias towards certain phrases, as inference/local/calibration.py explains.
#pragma once

#include <vector>

#include "inference/network.h"

namespace tickmind {

Scores mean_of(const std::vector<Scores> &rows);
// How much of each action's gap to the model's favourite is put down to its wording.
Scores bias_of(const std::vector<Scores> &probes);

class Calibration {
public:
    explicit Calibration(Scores centre);

    Scores apply(const Scores &scores) const;
    // By logistic loss on the examples' scores, and the place of the right action in each.
    void fit(const std::vector<Scores> &scores, const std::vector<size_t> &right);

private:
    Scores inputs_of(const Scores &scores) const;
    Scores corrected(const Scores &inputs, const Scores &correction) const;

    Scores centre_;
    Scores correction_; // actions by actions, and then one more row with the offsets
};

} // namespace tickmind
