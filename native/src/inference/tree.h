// Texts that begin alike, with each shared token once.
#pragma once

#include <map>
#include <vector>

#include "inference/model_file.h"

namespace tickmind {

class Tree {
public:
    static constexpr int no_node = -1;

    struct Node {
        Token token;
        int parent;
        size_t depth;
        bool is_leaf;
    };

    // Returns the child with that token, which is new unless the parent has one.
    int add(int parent, Token token) {
        const auto [child, is_new] = children_.emplace(std::pair(parent, token), static_cast<int>(nodes_.size()));
        if (is_new && parent == no_node) {
            nodes_.push_back({token, parent, 0, true});
        } else if (is_new) {
            nodes_[parent].is_leaf = false;
            nodes_.push_back({token, parent, nodes_[parent].depth + 1, true});
        }
        return child->second;
    }

    // Returns the last node.
    int add(int parent, const Tokens &tokens) {
        for (const Token token : tokens) {
            parent = add(parent, token);
        }
        return parent;
    }

    // Parents come before their children.
    const std::vector<Node> &nodes() const { return nodes_; }

private:
    std::vector<Node> nodes_;
    std::map<std::pair<int, Token>, int> children_;
};

} // namespace tickmind
