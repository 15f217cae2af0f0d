// What differs between operating systems.
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace tickmind {

void lower_this_threads_priority();

// In bytes, where the system would grant more than it has, and end the game later.
std::optional<uint64_t> available_memory();

// Keeps this library loaded for good, since its threads may outlive `tickmind_close`. Returns its folder.
std::filesystem::path pin_library();

} // namespace tickmind
