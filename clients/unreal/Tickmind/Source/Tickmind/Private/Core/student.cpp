#include "student.h"

#include <cmath>

namespace tickmind {
namespace {

constexpr double least_confidence = 0.7;
constexpr double least_allowed_share = 0.02;  // below it, the order among the allowed actions is noise

}  // namespace

std::optional<Student> Student::read(const Decision& decision, Json json, Json threshold) {
    Student student;
    for (const Feature& feature : decision.features) student.width_ += feature.input_count();
    student.inputs_.resize(student.width_ + decision.action_count());
    for (const Json layers : json["voters"].items()) {
        auto voter = Network::read(layers, student.width_, decision.action_count());
        if (!voter) return std::nullopt;
        student.voters_.push_back(std::move(*voter));
    }
    if (!decision.params.empty()) {
        student.params_ = Network::read(json["params"], student.inputs_.size(), decision.params.size());
        if (!student.params_) return std::nullopt;
    }
    const auto sure = json["sure"].number();
    const auto ranks = json["ranks"].flag();
    if (student.voters_.empty() || !sure || !ranks || !(threshold.absent() || threshold.number())) return std::nullopt;
    student.sure_ = *sure;
    student.ranks_ = *ranks;
    student.threshold_ = std::fmax(threshold.number().value_or(0), least_confidence);
    return student;
}

Student::Guess Student::guess(const Decision& decision, const Request& request, Answer& answer, bool even_unsure) {
    const std::size_t count = decision.action_count();
    encode(decision, request.cell);
    Shares shares = vote(count);
    const auto likeliest = [&] {
        return static_cast<std::size_t>(std::max_element(shares.data(), shares.data() + count) - shares.data());
    };

    const bool favourite_allowed = allows(request.mask, likeliest());
    double left = 0;
    for (std::size_t i = 0; i < count; ++i) {
        if (!allows(request.mask, i)) shares[i] = 0;
        left += shares[i];
    }
    if (!favourite_allowed && !(ranks_ && left >= least_allowed_share)) return {};

    const std::size_t chosen = likeliest();
    const double confidence = shares[chosen] / left;  // NaN, from weights that overflow, reaches no limit
    const Guess result{confidence >= threshold_, confidence >= sure_};
    if (!result.answered && !even_unsure) return result;
    decision.begin(Source::Student, chosen, answer);
    answer.has_probabilities = true;
    for (std::size_t i = 0; i < count; ++i) answer.probabilities[i] = static_cast<float>(shares[i] / left);
    if (params_) choose_params(decision, answer);
    return result;
}

void Student::encode(const Decision& decision, Cell cell) {
    float* inputs = inputs_.data() + width_;
    for (auto feature = decision.features.rbegin(); feature != decision.features.rend(); ++feature) {
        inputs -= feature->input_count();
        feature->encode(static_cast<std::size_t>(cell % feature->bins), inputs);
        cell /= feature->bins;
    }
}

Student::Shares Student::vote(std::size_t action_count) {
    Shares shares{}, odds{};
    for (Network& voter : voters_) {
        const float* scores = voter.forward(inputs_.data());
        const float top = *std::max_element(scores, scores + action_count);
        double total = 0;
        for (std::size_t i = 0; i < action_count; ++i) total += odds[i] = std::exp(scores[i] - top);
        total *= static_cast<double>(voters_.size());
        for (std::size_t i = 0; i < action_count; ++i) shares[i] += odds[i] / total;
    }
    return shares;
}

void Student::choose_params(const Decision& decision, Answer& answer) {
    std::fill_n(&inputs_[width_], decision.action_count(), 0.0f);
    inputs_[width_ + answer.index] = 1;
    const float* parts = params_->forward(inputs_.data());
    for (std::size_t i = 0; i < decision.params.size(); ++i) {
        const Param& param = decision.params[i];
        answer.params[i] = param.low + (param.high - param.low) * std::fmin(std::fmax(parts[i], 0.0f), 1.0f);
    }
}

}  // namespace tickmind
