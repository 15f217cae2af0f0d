// A conversation as the model is shown it: a scene that it is writing. inference/local/dialogue_prompt.py says why.
#pragma once

#include <optional>

#include "inference/chat.h"
#include "inference/speech.h"

namespace tickmind {

// Up to where the reply goes on or, if none is wanted, to where the player's next line will.
Tokens dialogue_prompt(const Chat &chat, const Speech &speech);

// The probability from which a reply is made to begin with "I don't know". None unless the line asks about the world.
std::optional<double> share_of_not_knowing(const Speech &speech);

} // namespace tickmind
