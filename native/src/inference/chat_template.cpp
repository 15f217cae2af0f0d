#include "inference/chat_template.h"

#include <common/jinja/lexer.h>
#include <common/jinja/parser.h>
#include <common/jinja/runtime.h>
#include <common/json.h>
#include <ctime>

namespace tickmind {
namespace {

// For a template that tells the date, since an answer must not change overnight. Python has the same.
std::time_t fixed_day() {
    std::tm day{};
    day.tm_year = 2025 - 1900;
    day.tm_mon = 7 - 1;
    day.tm_mday = 1;
    day.tm_hour = 12;
    return std::mktime(&day);
}

} // namespace

std::string render_template(const std::string &source, const std::string &variables) {
    const jinja::program program = jinja::parse_from_tokens(jinja::lexer().tokenize(source));
    jinja::context context(source);
    context.current_time = fixed_day();
    jinja::global_from_json(context, common_json::parse(variables), false);
    return jinja::runtime::gather_string_parts(jinja::runtime(context).execute(program))->as_string().str();
}

} // namespace tickmind
