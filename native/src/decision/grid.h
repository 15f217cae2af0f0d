// The cells of a decision: from a state to its cell, and from a cell to words.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "decision/feature.h"

namespace tickmind {

struct Cell {
    uint64_t number = 0; // with the first feature as its most significant digit
    Texts texts;         // the values of the Text features

    // It holds no text, so a store keeps nothing that a player typed.
    std::string key() const;
};

class Grid {
public:
    explicit Grid(const Json &features);

    const std::vector<Feature> &features() const { return features_; }
    uint64_t size() const { return size_; }
    size_t text_count() const;
    // That of a Text feature is 0.
    std::vector<size_t> bins_of(const Cell &cell) const;

    // Both throw for what is not valid.
    Cell locate(const Json &state) const;
    Cell read_cell(const Json &number, const Json &texts) const;

    // As the model reads it.
    std::string describe(const Cell &cell) const;
    // At most that many cells, the same as Python takes, in which each feature's bins come up equally often.
    std::vector<uint64_t> spread(size_t count) const;

private:
    std::vector<Feature> features_;
    uint64_t size_ = 1;
};

} // namespace tickmind
