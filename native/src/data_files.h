// The wordings, patterns and thresholds that are shared with Python. A path is such as "call/nothing".
#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <utility>

#include "json.h"
#include "text/pattern.h"

namespace tickmind {

using Placeholders = std::initializer_list<std::pair<std::string_view, std::string_view>>;

// Of wording.toml, with each name in braces replaced by its value.
std::string words(const std::string &path, Placeholders values = {});
const Json &wording(const std::string &path);

// Of patterns.toml.
const Pattern &pattern(const std::string &path);
const Json &marks(const std::string &path);

// Of thresholds.toml.
double tuned(const std::string &path);
size_t tuned_count(const std::string &path);
const Json &thresholds(const std::string &path);

} // namespace tickmind
