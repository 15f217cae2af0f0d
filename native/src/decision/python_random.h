// The numbers of Python's `random.Random(0)`, so that both hosts calibrate a decision on the same cells.
#pragma once

#include <cstdint>
#include <numeric>
#include <random>
#include <vector>

namespace tickmind {

class PythonRandom {
public:
    PythonRandom() {
        Seed seed;
        generator_.seed(seed);
    }

    // As `sample(range(count), count)`.
    std::vector<uint64_t> permutation(size_t count) {
        std::vector<uint64_t> pool(count);
        std::iota(pool.begin(), pool.end(), 0);
        std::vector<uint64_t> drawn;
        for (; !pool.empty(); pool.pop_back()) {
            uint64_t &picked = pool[below(pool.size())];
            drawn.push_back(picked);
            picked = pool.back();
        }
        return drawn;
    }

private:
    // The Mersenne Twister's seeding by an array, for the array {0}.
    struct Seed {
        using result_type = uint32_t;

        template <typename Iterator>
        void generate(Iterator state, Iterator end) const {
            const auto size = static_cast<uint32_t>(end - state);
            const auto mixed = [&](uint32_t at) { return static_cast<uint32_t>(state[at - 1] ^ state[at - 1] >> 30U); };
            state[0] = 19650218U;
            for (uint32_t at = 1; at < size; ++at) {
                state[at] = 1812433253U * mixed(at) + at;
            }
            for (uint32_t step = 0, at = 1; step < 2 * size - 1; ++step) {
                const auto old = static_cast<uint32_t>(state[at]);
                state[at] = step < size ? old ^ mixed(at) * 1664525U : (old ^ mixed(at) * 1566083941U) - at;
                if (++at == size) {
                    state[0] = state[size - 1];
                    at = 1;
                }
            }
            state[0] = 0x80000000U;
        }
    };

    size_t below(size_t limit) {
        unsigned bits = 1;
        while (limit >> bits != 0) {
            ++bits;
        }
        size_t value = limit;
        while (value >= limit) {
            value = generator_() >> (32 - bits);
        }
        return value;
    }

    std::mt19937 generator_;
};

} // namespace tickmind
