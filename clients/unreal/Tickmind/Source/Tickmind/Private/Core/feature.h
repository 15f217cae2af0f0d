#pragma once

#include "TickmindCore/state.h"
#include "json_value.h"

namespace tickmind {

/** Sorts values into bins, and turns a bin into the student's inputs. */
struct Feature {
    enum class Kind { Number, Category, Flag, Vector, Text };

    std::string name;
    Kind kind = Kind::Text;
    std::vector<double> edges;
    std::vector<State::Value> values;
    /** For each bin, or for each ring of a vector. */
    std::vector<std::string> words;
    std::size_t sectors = 1;
    /** A Text feature has one, so it leaves the cell as it is. */
    std::size_t bins = 1;

    static std::optional<Feature> read(std::string_view key, Json json, std::string& error);

    /** Nothing for a bad value. */
    std::optional<std::size_t> bin(const State::Value& value) const;
    std::string describe(std::size_t index) const;
    std::size_t input_count() const;
    void encode(std::size_t index, float* inputs) const;
    bool operator==(const Feature& other) const;
};

/** Leaves out what a state cannot hold. */
State read_state(Json json);

}  // namespace tickmind
