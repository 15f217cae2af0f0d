// A number that goes with the action, such as a force or an angle.
#pragma once

#include <string>
#include <vector>

#include "checks.h"

namespace tickmind {

struct Param {
    Param(std::string key, const Json &table);

    // A level's words or a number, as a number within the range.
    double read(const Json &value) const;
    // In the form of a decision file.
    Json table() const;

    std::string key;
    double low;
    double high;
    double default_value;
    Texts levels;
    std::vector<double> values; // of the levels
    Json label;
    std::string subject;
};

} // namespace tickmind
