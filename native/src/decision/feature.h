// The five kinds of feature. Each but Text sorts values into bins, and has words for every bin.
#pragma once

#include <string>
#include <vector>

#include "checks.h"

namespace tickmind {

// How a sentence about that feature or param begins. `label` may be null.
std::string subject_of(const std::string &key, const Json &label);

class Feature {
public:
    enum class Type { number, category, flag, vector, text };

    Feature(std::string key, const Json &table);

    const std::string &key() const { return key_; }
    bool is_text() const { return type_ == Type::text; }
    size_t bins() const { return is_text() ? 1 : words_.size() * sectors_; }
    // In the form of a decision file, with all defaults filled in.
    const Json &table() const { return table_; }

    // Both throw for a value that is not valid.
    size_t bin_of(const Json &value) const;
    std::string text_of(const Json &value) const;

    std::string sentence(size_t bin, const std::string &text) const;
    // For a name, a range or a list of those, as a rule has them.
    std::vector<size_t> bins_named(const Json &given) const;

private:
    void read_edges_and_words(const Fields &fields);
    void read_category(const Fields &fields);
    size_t bin_of_length(double length) const;
    std::string direction(size_t sector) const;
    std::string phrase(size_t bin) const;
    std::vector<Json> names_of(size_t bin) const;
    std::vector<size_t> bins_of_name(const Json &name) const;
    std::vector<size_t> bins_of_range(const Json &range) const;

    std::string key_;
    Type type_;
    Json table_;
    std::string subject_;
    std::vector<double> edges_;
    std::vector<Json> values_; // of a category or a flag
    Texts words_;
    size_t sectors_ = 1;
};

} // namespace tickmind
