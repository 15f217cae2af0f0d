#pragma once

#include "report.h"
#include "rules.h"
#include "student.h"
#include "table.h"

namespace tickmind {

/** One decision's two layers of answers: baked, from a file, and live, from the server. */
class Policy {
public:
    Policy(Decision definition, Rules rules) : decision(std::move(definition)), rules_(std::move(rules)) {}

    /** From the whole of a policy.json. */
    static std::unique_ptr<Policy> read(Json file, std::string& error);

    const Decision decision;
    Report report;

    /** With the mask that the rules leave, and the rule that answers. Does not allocate. */
    Request request(const State& state, const Texts* allowed) const;
    const Rules& rules() const { return live_rules_ ? *live_rules_ : rules_; }
    /** Does not allocate. With no time, an open call is not reported. */
    void decide(const Request& request, std::optional<double> now_s, Answer& answer);
    /** Whether the answer to a good request is as good as the server's. If not, it stays empty. */
    bool settle(const Request& request, Answer& answer) const;
    /** Whether the baked table has the answer to a good request. If not, it stays empty. */
    bool recall_baked(const Request& request, Answer& answer) const;
    /** The cell's live row, or else its baked one, with all actions allowed. False if it has neither. */
    bool recall_model(Cell cell, Answer& answer) const;
    /** The live student, unless only the baked one is confident, with its opinion. Null if there is none. */
    const Student* consult(const Request& request, Answer& opinion);
    std::size_t live_rows() const { return live_.table->size(); }
    std::size_t baked_rows() const { return baked_.table->size(); }

    /** These take what the server pushes, and return what was wrong with it. */
    std::string learn_rows(Json rows);
    std::string learn_student(Json student, Json threshold);
    std::string learn_rules(Json rules);
    /** Drops the live layer and the server's rules, and hands over the table, to be freed at leisure. */
    std::unique_ptr<Table> drop_live_layer();

private:
    struct Layer {
        std::unique_ptr<Table> table = std::make_unique<Table>();
        std::optional<Student> student;
    };

    /** An example or a live row, with its source. */
    std::pair<Row, Source> trusted_row(Cell cell) const;
    bool answer_by_rule(const Request& request, Answer& answer) const;
    bool answer_open(const Request& request, std::optional<double> now_s, Answer& answer);
    std::string read_student(Layer& layer, Json student, Json threshold) const;

    Layer baked_, live_;
    Rules rules_;
    /** Those of a server that has read the prompt. They replace the policy's. */
    std::optional<Rules> live_rules_;
};

}  // namespace tickmind
