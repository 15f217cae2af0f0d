#pragma once

#include <cstdint>
#include <unordered_map>

#include "TickmindCore/answer.h"
#include "feature.h"
#include "row.h"

namespace tickmind {

using Cell = std::uint64_t;

/** A bit for each allowed action. */
using Mask = std::uint64_t;

inline bool allows(Mask mask, std::size_t action) { return (mask >> action & 1) != 0; }

struct Param {
    double low = 0, high = 0, usual = 0;
};

struct Rule;

/** A state and its allowed actions, in a decision's terms. */
struct Request {
    Cell cell = 0;
    /** Never empty, even when `bad_allowed`: the fallback keeps to it. */
    Mask mask = 0;
    /** The mask before the rules narrowed it. */
    Mask given = 0;
    bool bad_allowed = false;
    const Feature* bad_feature = nullptr;
    /** The one that answers, if any. It is good until the rules change. */
    const Rule* rule = nullptr;

    bool good() const { return !bad_allowed && !bad_feature; }
    std::string fault() const;
};

/** A definition: which cell a state is in, and the answers that need no model. */
class Decision {
public:
    std::string name;
    std::shared_ptr<const Names> names;
    std::vector<Feature> features;
    std::vector<Param> params;
    Cell cell_count = 1;
    bool has_text = false;
    /** A policy lists them again, with their bins by number. */
    std::size_t written_rule_count = 0;
    /** In its baked order, prompt and all, for the server. */
    std::string definition_json;

    /** From the whole of a policy.json. */
    static std::optional<Decision> read(Json policy, std::string& error);

    Request request(const State& state, const Texts* allowed) const;
    /** The values of a good state's Text features. */
    Texts texts(const State& state) const;
    /** Whether rows and students for the one fit the other. */
    bool same_cells(const Decision& other) const;

    std::size_t action_count() const { return names->actions.size(); }
    Mask all() const { return (Mask{1} << action_count()) - 1; }
    std::optional<std::size_t> action(std::string_view action_name) const;
    Texts actions(Mask mask) const;
    Row example(Cell cell) const;

    /** These fill in an empty answer. Those that return false leave it empty. */
    void fall_back(Mask mask, Answer& answer) const;
    void force(Source source, std::size_t chosen, Answer& answer) const;
    bool force_only(Mask mask, Answer& answer) const;
    bool recall(Row row, Mask mask, Source source, Answer& answer) const;
    bool read_answer(Json json, Answer& answer) const;
    void begin(Source source, std::size_t chosen, Answer& answer) const;

private:
    bool read_parts(Json json, std::string& error);
    bool read_examples(Json json, std::string& error);

    std::size_t fallback_ = 0;
    std::unordered_map<Cell, std::vector<double>> examples_;
};

}  // namespace tickmind
