#include "decision/grid.h"

#include <numeric>

#include "decision/python_random.h"
#include "errors.h"
#include "text/pattern.h"
#include "text/text.h"

namespace tickmind {
namespace {

constexpr size_t max_features = 64;
constexpr uint64_t max_cells = uint64_t{1} << 62U;

std::string place_of(const std::string &key) {
    return "feature " + shown(key);
}

} // namespace

std::string Cell::key() const {
    return std::to_string(number) + (texts.empty() ? "" : " " + digest(dumped(texts)));
}

Grid::Grid(const Json &features) {
    for (const auto &entry : checks::table(features, "features", 1, max_features).items()) {
        features_.push_back(within(place_of(entry.key()), [&] { return Feature(entry.key(), entry.value()); }));
        if (size_ > max_cells / features_.back().bins()) {
            throw Error("features make more than 4.6e+18 cells, which is the limit");
        }
        size_ *= features_.back().bins();
    }
}

size_t Grid::text_count() const {
    return std::count_if(features_.begin(), features_.end(), [](const Feature &each) { return each.is_text(); });
}

std::vector<size_t> Grid::bins_of(const Cell &cell) const {
    std::vector<size_t> bins(features_.size());
    uint64_t rest = cell.number;
    for (size_t place = bins.size(); place-- > 0;) {
        bins[place] = rest % features_[place].bins();
        rest /= features_[place].bins();
    }
    return bins;
}

Cell Grid::locate(const Json &state) const {
    Cell cell;
    for (const Feature &feature : features_) {
        if (!state.contains(feature.key())) {
            throw Error("the state lacks " + place_of(feature.key()));
        }
        const Json &value = state[feature.key()];
        within(place_of(feature.key()), [&] {
            if (feature.is_text()) {
                cell.texts.push_back(feature.text_of(value));
            } else {
                cell.number = cell.number * feature.bins() + feature.bin_of(value);
            }
        });
    }
    return cell;
}

Cell Grid::read_cell(const Json &number, const Json &texts) const {
    const std::string digits = checks::any_text(number, "a cell");
    if (!compiled("[0-9]{1,19}").matches_whole(digits) || std::stoull(digits) >= size_) {
        throw Error("the decision has " + std::to_string(size_) + " cells, so there is no cell " + shown(number));
    }
    if (!texts.is_array() || texts.size() != text_count()) {
        throw Error("the decision has " + std::to_string(text_count()) + " Text features; got " + shown(texts));
    }
    Cell cell{std::stoull(digits), {}};
    for (const Feature &feature : features_) {
        if (feature.is_text()) {
            cell.texts.push_back(feature.text_of(texts[cell.texts.size()]));
        }
    }
    return cell;
}

std::string Grid::describe(const Cell &cell) const {
    const std::vector<size_t> bins = bins_of(cell);
    Texts sentences;
    auto text = cell.texts.begin();
    for (size_t place = 0; place < bins.size(); ++place) {
        const Feature &feature = features_[place];
        sentences.push_back(feature.sentence(bins[place], feature.is_text() ? *text++ : ""));
    }
    return joined(sentences, " ");
}

std::vector<uint64_t> Grid::spread(size_t count) const {
    std::vector<uint64_t> cells(std::min<uint64_t>(count, size_));
    if (size_ <= count) {
        std::iota(cells.begin(), cells.end(), 0);
        return cells;
    }
    PythonRandom random;
    for (const Feature &feature : features_) {
        if (!feature.is_text()) {
            const std::vector<uint64_t> rows = random.permutation(count);
            for (size_t place = 0; place < count; ++place) {
                cells[place] = cells[place] * feature.bins() + rows[place] * feature.bins() / count;
            }
        }
    }
    std::sort(cells.begin(), cells.end());
    cells.erase(std::unique(cells.begin(), cells.end()), cells.end());
    return cells;
}

} // namespace tickmind
