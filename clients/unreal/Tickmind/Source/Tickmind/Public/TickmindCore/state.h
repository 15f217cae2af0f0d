#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tickmind {

/** What an agent sees. Keep one and set it anew in each frame: only a new feature or a longer text allocates. */
class State {
public:
    enum class Kind { None, Number, Flag, Text, Vector };

    struct Value {
        std::string feature;
        Kind kind = Kind::None;
        double x = 0, y = 0;
        std::string text;
    };

    /** For a number, or a category of whole numbers. */
    State& set_number(std::string_view feature, double number) { return set(feature, Kind::Number, number); }
    State& set_flag(std::string_view feature, bool flag) { return set(feature, Kind::Flag, flag ? 1 : 0); }
    /** For a category of texts, or a Text feature. In UTF-8. */
    State& set_text(std::string_view feature, std::string_view text) { return set(feature, Kind::Text, 0, 0, text); }
    State& set_vector(std::string_view feature, double east, double north) {
        return set(feature, Kind::Vector, east, north);
    }
    /** For a category that has Python's None among its values. */
    State& set_none(std::string_view feature) { return set(feature, Kind::None); }

    /** Sets all that `other` has. */
    State& merge(const State& other) {
        for (const Value& value : other.values_) set(value.feature, value.kind, value.x, value.y, value.text);
        return *this;
    }

    const std::vector<Value>& values() const { return values_; }

private:
    State& set(std::string_view feature, Kind kind, double x = 0, double y = 0, std::string_view text = "") {
        Value& value = slot(feature);
        value.kind = kind;
        value.x = x;
        value.y = y;
        if (value.text != text) value.text = text;
        return *this;
    }

    /** A game sets its features in the same order in each frame, so the search goes on from the last one. */
    Value& slot(std::string_view feature) {
        for (std::size_t left = values_.size(); left > 0; --left) {
            last_ = last_ + 1 < values_.size() ? last_ + 1 : 0;
            if (values_[last_].feature == feature) return values_[last_];
        }
        last_ = values_.size();
        values_.emplace_back().feature = feature;
        return values_.back();
    }

    std::vector<Value> values_;
    std::size_t last_ = 0;
};

}  // namespace tickmind
