// The meaning of a text as a vector of length 1, from a small model.
#pragma once

#include <string>
#include <vector>

#include "inference/context.h"

namespace tickmind {

using Vector = std::vector<float>;

double likeness(const Vector &one, const Vector &other);

class Embedder {
public:
    Embedder(const std::filesystem::path &path, const std::atomic<bool> &is_stopping);

    // It knows only Latin letters, and finds all texts in another script alike.
    static bool knows(const std::string &text);
    Vector embed(const std::string &text);

private:
    ModelFile file_;
    Context context_;
};

} // namespace tickmind
