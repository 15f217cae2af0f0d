// What may be said: a list of words, and then the model's judgement.
#pragma once

#include <string>

#include "inference/model.h"

namespace tickmind {

// It also catches accents, digits for letters, and letters that are spaced or drawn out.
// An ambiguous word has an innocent sense too.
bool is_listed(std::string_view text, bool counts_ambiguous);

// For the model's thread.
bool is_offensive(Model &model, const std::string &line);
void prepare_moderation(Model &model);

} // namespace tickmind
