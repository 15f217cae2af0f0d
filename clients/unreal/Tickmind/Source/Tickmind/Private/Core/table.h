#pragma once

#include "decision.h"

namespace tickmind {

/** Rows by cell. It is kept in shards, so that no frame has to rehash or free all of a large one. */
class Table {
public:
    /** The row is good until the table changes. */
    Row find(Cell cell) const;
    std::size_t size() const { return size_; }
    /** Adds rows, and removes those that are null. Skips bad ones and those past `most_rows`, and says so. */
    bool merge(const Decision& decision, Json rows, std::size_t most_rows, std::string& error);
    /** Frees some of the memory of a table that is no longer used. Returns whether that was the last. */
    bool free_some();

private:
    /** Open addressing. With std::unordered_map, a large table's look-up waited for memory four times in a row. */
    class Shard {
    public:
        Row find(Cell cell) const;
        /** For a cell that it does not have. All rows are equally long. */
        void add(Cell cell, const double* row, std::size_t width);
        bool remove(Cell cell);
        std::size_t slot_count() const { return cells_.size(); }

    private:
        /** The cell's slot, or else the vacant one at which the search ends. */
        std::size_t slot_of(Cell cell) const;
        void make_room(std::size_t width);

        std::vector<Cell> cells_;
        /** `width_` for each slot. */
        std::vector<double> numbers_;
        std::size_t width_ = 0, vacancies_ = 0;
    };

    static constexpr std::size_t shard_count = 61;  // a prime, since cells come in strides

    std::array<Shard, shard_count> shards_;
    std::size_t size_ = 0;
};

}  // namespace tickmind
