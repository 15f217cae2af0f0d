#include "table.h"

#include <charconv>

namespace tickmind {
namespace {

constexpr std::size_t slots_shed_at_once = 16'384;
// No decision has this many cells.
constexpr Cell vacant_slot = ~Cell{0}, removed_slot = vacant_slot - 1;

std::optional<Cell> read_cell(const Decision& decision, std::string_view key) {
    Cell cell = 0;
    const auto [last, fault] = std::from_chars(key.data(), key.data() + key.size(), cell);
    if (fault != std::errc() || last != key.data() + key.size() || cell >= decision.cell_count) return std::nullopt;
    return cell;
}

std::optional<std::vector<double>> read_row(const Decision& decision, Json json) {
    const auto list = [](Json part) { return part.absent() ? std::vector<double>() : part.numbers(); };
    const auto action = decision.action(json["action"].text().value_or(""));
    const auto shares = list(json["probabilities"]), params = list(json["params"]);
    if (!action || !shares || !params || params->size() != decision.params.size()) return std::nullopt;
    if (!shares->empty() && shares->size() != decision.action_count()) return std::nullopt;
    for (const double share : *shares) {
        if (share < 0 || share > 1.001) return std::nullopt;
    }
    return Row::pack(*action, decision.action_count(), *shares, *params);
}

}  // namespace

Row Table::find(Cell cell) const { return shards_[cell % shard_count].find(cell); }

bool Table::merge(const Decision& decision, Json rows, std::size_t most_rows, std::string& error) {
    error = rows.is_object() ? "" : "the table must be an object";
    for (const auto& [key, json] : rows.members()) {
        const auto cell = read_cell(decision, key);
        if (!cell) {
            error = json_text(key.substr(0, 40)) + " is not one of the decision's cells";
            continue;
        }
        Shard& shard = shards_[*cell % shard_count];
        if (shard.remove(*cell)) --size_;
        if (json.absent()) continue;
        const auto row = read_row(decision, json);
        if (!row) {
            error = "cell " + std::to_string(*cell) + " has an unknown action, or the wrong probabilities or params";
        } else if (size_ >= most_rows) {
            error = "the table is full at " + std::to_string(most_rows) + " rows";
        } else {
            shard.add(*cell, row->data(), row->size());
            ++size_;
        }
    }
    return error.empty();
}

bool Table::free_some() {
    std::size_t freed = 0;
    for (Shard& shard : shards_) {
        if (freed >= slots_shed_at_once) return false;
        freed += std::exchange(shard, {}).slot_count();
    }
    return true;
}

Row Table::Shard::find(Cell cell) const {
    if (cells_.empty()) return Row();
    const std::size_t slot = slot_of(cell);
    return cells_[slot] == cell ? Row(&numbers_[slot * width_]) : Row();
}

void Table::Shard::add(Cell cell, const double* row, std::size_t width) {
    if (vacancies_ <= cells_.size() / 4) make_room(width);
    const std::size_t slot = slot_of(cell);
    cells_[slot] = cell;
    std::copy_n(row, width_, &numbers_[slot * width_]);
    --vacancies_;
}

bool Table::Shard::remove(Cell cell) {
    if (!find(cell)) return false;
    cells_[slot_of(cell)] = removed_slot;  // not vacant, or searches would stop short of the cells after it
    return true;
}

std::size_t Table::Shard::slot_of(Cell cell) const {
    const std::size_t last = cells_.size() - 1;
    auto slot = static_cast<std::size_t>(cell * 0x9E3779B97F4A7C15u >> 32) & last;
    while (cells_[slot] != cell && cells_[slot] != vacant_slot) slot = (slot + 1) & last;
    return slot;
}

void Table::Shard::make_room(std::size_t width) {
    const Shard old = std::exchange(*this, {});
    const auto held = [](Cell cell) { return cell < removed_slot; };
    const auto rows = static_cast<std::size_t>(std::count_if(old.cells_.begin(), old.cells_.end(), held));
    width_ = width;
    vacancies_ = 8;
    while (vacancies_ < 2 * rows) vacancies_ *= 2;
    cells_.assign(vacancies_, vacant_slot);
    numbers_.resize(vacancies_ * width);
    for (std::size_t slot = 0; slot < old.cells_.size(); ++slot) {
        if (held(old.cells_[slot])) add(old.cells_[slot], &old.numbers_[slot * width], width);
    }
}

}  // namespace tickmind
