// Reading and writing JSON, within the protocol's limits.
#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <string_view>

namespace tickmind {

using Json = nlohmann::ordered_json;

constexpr size_t max_message_bytes = 4'000'000;

// Whole numbers come out as integers, since Godot writes 8 as 8.0.
Json parse_json(std::string_view source);

// With the keys in the order of the source.
Json parse_toml(std::string_view source);

// Of a message that cannot be read, if one stands near its start; or else null.
Json id_in(std::string_view message);

std::string dumped(const Json &value);

// Short enough for an error's message.
std::string shown(const Json &value);

} // namespace tickmind
