#pragma once

#include <optional>
#include <utility>

#include "TickmindCore/action.h"

namespace tickmind {

/** Who the player talks to. What is left empty gets the server's default. */
struct Character {
    std::string persona, world;
    /** The writer's own, said in turn when no model answers. */
    Texts lines;
    Texts fillers, deflections;
    bool moderation = true, on_device = false;
    std::optional<int> window;
    /** What `Client::memory` gave, to go on from a saved game. */
    std::string memory;
    /** Texts that are searched for each line, and the names of files or folders that the server has as `--lore`. */
    Texts lore, lore_files;
};

/** What the player says, and how the character may reply. What is left empty gets the server's default. */
struct Line {
    std::string text, context;
    /** The character may take one, and then speaks to it. */
    TalkActions actions;
    Texts stop;
    std::optional<int> max_tokens, seed;
    std::optional<double> temperature, top_p, within_s;
    bool hard = false;
};

/** A reply that is over. */
struct Reply {
    /** `Cancelled` is for one that was cut short: by the game, the next line or a lost connection. */
    enum class Status { Done, Cancelled };

    Status status = Status::Done;
    std::string text, action;
    /** "model", "writer" or "moderation". Empty if the reply was cut short. */
    std::string source;
    /** Those of `action`. */
    Arguments arguments;
    /** What the action's `run` returned. */
    std::string result;
    /** The names of the passages of lore that the character was shown. */
    Texts sources;
};

}  // namespace tickmind
