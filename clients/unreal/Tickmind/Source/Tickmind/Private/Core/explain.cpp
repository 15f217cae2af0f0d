#include "explain.h"

#include <cmath>

namespace tickmind {
namespace {

/** Not by printf, whose decimal point depends on the player's locale. */
std::string three_places(double share) {
    const long thousandths = share > 0 ? std::lround(1000 * std::fmin(share, 1e6)) : 0;
    return std::to_string(thousandths / 1000) + "." + std::to_string(1000 + thousandths % 1000).substr(1);
}

std::string joined(const Texts &parts, const char *between) {
    std::string whole;
    for (const std::string &part : parts)
        whole.append(whole.empty() ? "" : between).append(part);
    return whole;
}

std::string cell_in_words(const Decision &decision, Cell cell) {
    Texts parts;
    Cell stride = decision.cell_count;
    for (const Feature &feature : decision.features) {
        stride /= feature.bins;
        const auto bin = static_cast<std::size_t>(cell / stride % feature.bins);
        if (feature.kind != Feature::Kind::Text)
            parts.push_back(feature.describe(bin));
    }
    return joined(parts, "; ");
}

void explain_rules(const Policy &policy, const Request &request, Explanation &told) {
    if (request.mask != request.given) {
        const std::string forbidden = joined(policy.decision.actions(request.given & ~request.mask), ", ");
        told.why.emplace_back("never", "the rules forbid " + forbidden + " here");
    }
    if (const Rule *rule = request.rule) {
        told.rule = policy.rules().number_of(*rule);
        const std::string origin = rule->sentence ? "read from \"" + *rule->sentence + "\"" : "which is written";
        told.why.emplace_back("rule", "rule " + std::to_string(told.rule) + ", " + origin);
    } else if (!policy.rules().empty()) {
        told.why.emplace_back("rule", "none answers here");
    }
}

const char *cache_in_words(Source source, bool has_row) {
    if (source == Source::Cache)
        return "the model has answered this cell";
    if (!has_row)
        return "no model has answered this cell";
    if (source == Source::Student)
        return "the live student comes before a baked row";
    return "the model's answer is not allowed here";
}

std::string student_in_words(const Student *student, const Answer &opinion) {
    if (!student)
        return "there is none";
    return "its confidence is " + three_places(opinion.confidence()) + ", and it answers from " +
           three_places(student->threshold());
}

void explain_stages(Policy &policy, const Request &request, Explanation &told) {
    const bool has_row = policy.decision.example(request.cell) || policy.recall_model(request.cell, told.model);
    const Student *student = policy.consult(request, told.student);
    const Source source = told.answer.source;
    if (source == Source::Rule)
        return;
    if (source == Source::Forced) {
        const bool has_choice = (request.mask & (request.mask - 1)) != 0;
        told.why.emplace_back("forced", has_choice ? "an example lies in this cell" : "it is the only action allowed");
        return;
    }
    told.why.emplace_back("cache", cache_in_words(source, has_row));
    if (source == Source::Student || !has_row)
        told.why.emplace_back("student", student_in_words(student, told.student));
    if (source == Source::Fallback)
        told.why.emplace_back("fallback", "nothing else answers");
}

std::string scores_in_words(const std::string &who, const Answer &scored) {
    if (!scored.has_probabilities)
        return "";
    Texts scores;
    for (const std::string &action : scored.names->actions) {
        scores.push_back(action + " " + three_places(scored.probability(action)));
    }
    return "\nscores of the " + who + ": " + joined(scores, ", ");
}

} // namespace

Explanation explain_request(Policy &policy, const Request &request) {
    Explanation told;
    told.decision = policy.decision.name;
    policy.decide(request, std::nullopt, told.answer);
    if (!request.good()) {
        told.why.emplace_back("fallback", request.fault());
        return told;
    }
    told.cell = static_cast<std::int64_t>(request.cell);
    told.words = cell_in_words(policy.decision, request.cell);
    explain_rules(policy, request, told);
    if (!policy.decision.has_text) {
        explain_stages(policy, request, told);
    } else if (!request.rule) {
        told.why.emplace_back("fallback", "a decision with a Text feature is for ask");
    }
    return told;
}

std::string Explanation::text() const {
    std::string lines =
        decision + ", cell " + std::to_string(cell) + ": " + words + "\n" + std::string(answer.action());
    for (const auto &[stage, reason] : why)
        lines += "\n  " + stage + ": " + reason;
    return lines + scores_in_words("model", model) + scores_in_words("student", student);
}

} // namespace tickmind
