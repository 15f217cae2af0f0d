// A model's own Jinja template, on llama.cpp's interpreter.
#pragma once

#include <string>

namespace tickmind {

// `variables` is a JSON object. Throws if the template is not valid, or refuses them.
std::string render_template(const std::string &source, const std::string &variables);

} // namespace tickmind
