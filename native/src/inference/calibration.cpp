#include "inference/calibration.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <set>

#include "data_files.h"

namespace tickmind {
namespace {

constexpr size_t most_operations = 500'000'000;
constexpr size_t most_steps = 20'000;
constexpr double flat_enough = 1e-10; // the squared length of a slope

double squared_length(const Scores &vector) {
    return std::inner_product(vector.begin(), vector.end(), vector.begin(), 0.0);
}

} // namespace

Scores mean_of(const std::vector<Scores> &rows) {
    Scores mean(rows.at(0).size());
    for (const Scores &row : rows) {
        for (size_t column = 0; column < mean.size(); ++column) {
            mean[column] += row[column] / static_cast<double>(rows.size());
        }
    }
    return mean;
}

Scores bias_of(const std::vector<Scores> &probes) {
    const Scores mean = mean_of(probes);
    const auto favourite = static_cast<size_t>(std::max_element(mean.begin(), mean.end()) - mean.begin());
    Scores bias;
    for (size_t action = 0; action < mean.size(); ++action) {
        Scores gaps;
        double variance = 0;
        for (const Scores &probe : probes) {
            const double gap = gaps.emplace_back(probe[action] - probe[favourite]);
            variance += std::pow(gap - (mean[action] - mean[favourite]), 2) / static_cast<double>(probes.size());
        }
        const auto [least, most] = std::minmax_element(gaps.begin(), gaps.end());
        const double middle = (*least + *most) / 2;
        const double reach = tuned("bias/reach") * (std::sqrt(variance) - tuned("bias/noise"));
        // Not std::clamp, whose bounds must be in order even if a damaged model's scores are not numbers.
        bias.push_back(std::copysign(std::min(std::max(reach - std::abs(middle), 0.0), std::abs(middle)), middle));
    }
    return bias;
}

Calibration::Calibration(Scores centre)
    : centre_(std::move(centre)), correction_((centre_.size() + 1) * centre_.size()) {}

Scores Calibration::apply(const Scores &scores) const {
    return corrected(inputs_of(scores), correction_);
}

Scores Calibration::inputs_of(const Scores &scores) const {
    Scores inputs(scores.size());
    std::transform(scores.begin(), scores.end(), centre_.begin(), inputs.begin(), std::minus<>());
    const double mean = std::accumulate(inputs.begin(), inputs.end(), 0.0) / static_cast<double>(inputs.size());
    for (double &input : inputs) {
        input -= mean;
    }
    inputs.push_back(1);
    return inputs;
}

Scores Calibration::corrected(const Scores &inputs, const Scores &correction) const {
    Scores scores(inputs.begin(), inputs.end() - 1);
    for (size_t at = 0; at < correction.size(); ++at) {
        scores[at % scores.size()] += inputs[at / scores.size()] * correction[at];
    }
    return scores;
}

// The loss is strongly convex, so Nesterov's descent ends at the same minimum as SciPy's method does in Python.
void Calibration::fit(const std::vector<Scores> &scores, const std::vector<size_t> &right) {
    const size_t actions = centre_.size();
    const bool has_gaps = std::set(right.begin(), right.end()).size() < actions;
    const double penalty = tuned(has_gaps ? "calibration/penalty_with_gaps" : "calibration/penalty");
    std::vector<Scores> inputs;
    double most_curvature = penalty;
    for (const Scores &row : scores) {
        most_curvature += squared_length(inputs.emplace_back(inputs_of(row))) / 2;
    }
    const double root = std::sqrt(penalty / most_curvature);
    const double momentum = (1 - root) / (1 + root);

    Scores ahead = correction_;
    const size_t steps = std::min(most_steps, most_operations / (inputs.size() * ahead.size()));
    for (size_t step = 0; step < steps; ++step) {
        Scores slope(ahead.size());
        for (size_t example = 0; example < inputs.size(); ++example) {
            Scores errors = softmax(corrected(inputs[example], ahead));
            errors[right[example]] -= 1;
            for (size_t at = 0; at < slope.size(); ++at) {
                slope[at] += inputs[example][at / actions] * errors[at % actions];
            }
        }
        for (size_t at = 0; at < slope.size(); ++at) {
            slope[at] += penalty * ahead[at];
            const double next = ahead[at] - slope[at] / most_curvature;
            ahead[at] = next + momentum * (next - correction_[at]);
            correction_[at] = next;
        }
        if (squared_length(slope) < flat_enough) {
            return;
        }
    }
}

} // namespace tickmind
