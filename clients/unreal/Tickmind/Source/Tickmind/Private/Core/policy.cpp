#include "policy.h"

namespace tickmind {
namespace {

constexpr std::size_t most_live_rows = 1'000'000;
constexpr std::size_t most_baked_rows = 20'000'000;  // more than a file can hold

}  // namespace

std::unique_ptr<Policy> Policy::read(Json file, std::string& error) {
    if (file["format"].text() != "tickmind-policy") {
        error = "the file is not a policy; `tickmind bake` makes one";
        return nullptr;
    }
    if (file["version"].number() != 1.0 && file["version"].number() != 2.0) {
        error = "the file has version " + file["version"].dump() + ", and this plugin reads 1 and 2; upgrade it";
        return nullptr;
    }
    auto definition = Decision::read(file, error);
    if (!definition) return nullptr;
    auto rules = Rules::read(*definition, file["rules"], error);
    if (!rules) return nullptr;
    auto policy = std::make_unique<Policy>(std::move(*definition), std::move(*rules));
    if (!policy->baked_.table->merge(policy->decision, file["table"], most_baked_rows, error)) return nullptr;
    error = policy->read_student(policy->baked_, file["student"], file["threshold"]);
    return error.empty() ? std::move(policy) : nullptr;
}

Request Policy::request(const State& state, const Texts* allowed) const {
    Request asked = decision.request(state, allowed);
    if (asked.good()) rules().apply(decision, asked);
    return asked;
}

void Policy::decide(const Request& request, std::optional<double> now_s, Answer& answer) {
    if (answer_by_rule(request, answer)) return;
    if (request.good() && !decision.has_text) {
        if (decision.force_only(request.mask, answer)) return;
        const auto [row, source] = trusted_row(request.cell);
        if (row ? decision.recall(row, request.mask, source, answer) : answer_open(request, now_s, answer)) return;
    }
    decision.fall_back(request.mask, answer);
}

bool Policy::answer_by_rule(const Request& request, Answer& answer) const {
    if (!request.rule) return false;
    decision.force(Source::Rule, request.rule->action, answer);
    answer.sentence = request.rule->sentence;
    return true;
}

bool Policy::answer_open(const Request& request, std::optional<double> now_s, Answer& answer) {
    const Student::Guess guess = live_.student ? live_.student->guess(decision, request, answer) : Student::Guess();
    if (now_s) report.add(request, !guess.sure, *now_s);
    if (guess.answered) return true;
    if (const Row row = baked_.table->find(request.cell)) {
        return decision.recall(row, request.mask, Source::Cache, answer);
    }
    return baked_.student && baked_.student->guess(decision, request, answer).answered;
}

bool Policy::settle(const Request& request, Answer& answer) const {
    if (answer_by_rule(request, answer) || decision.force_only(request.mask, answer)) return true;
    const auto [row, source] = trusted_row(request.cell);
    return row && !decision.has_text && decision.recall(row, request.mask, source, answer);
}

bool Policy::recall_baked(const Request& request, Answer& answer) const {
    const Row row = baked_.table->find(request.cell);
    return row && !decision.has_text && decision.recall(row, request.mask, Source::Cache, answer);
}

bool Policy::recall_model(Cell cell, Answer& answer) const {
    const Row row = live_.table->find(cell) ? live_.table->find(cell) : baked_.table->find(cell);
    return row && decision.recall(row, decision.all(), Source::Cache, answer);
}

const Student* Policy::consult(const Request& request, Answer& opinion) {
    for (std::optional<Student>* student : {&live_.student, &baked_.student}) {
        if (*student && (*student)->guess(decision, request, opinion).answered) return &**student;
    }
    std::optional<Student>& unsure = live_.student ? live_.student : baked_.student;
    if (!unsure) return nullptr;
    unsure->guess(decision, request, opinion, true);
    return &*unsure;
}

std::pair<Row, Source> Policy::trusted_row(Cell cell) const {
    if (const Row example = decision.example(cell)) return {example, Source::Forced};
    return {live_.table->find(cell), Source::Cache};
}

std::string Policy::learn_rows(Json rows) {
    std::string error;
    live_.table->merge(decision, rows, most_live_rows, error);
    return error;
}

std::string Policy::learn_student(Json student, Json threshold) { return read_student(live_, student, threshold); }

std::string Policy::learn_rules(Json rules) {
    std::string error;
    auto learned = rules.absent() ? std::nullopt : Rules::read(decision, rules, error);
    if (error.empty()) live_rules_ = std::move(learned);
    return error;
}

std::unique_ptr<Table> Policy::drop_live_layer() {
    live_rules_.reset();
    return std::exchange(live_, Layer()).table;
}

std::string Policy::read_student(Layer& layer, Json student, Json threshold) const {
    layer.student = student.absent() ? std::nullopt : Student::read(decision, student, threshold);
    return layer.student || student.absent() ? "" : "the student's weights do not fit the decision";
}

}  // namespace tickmind
