/* Codes for kernels that keep a key's own bits, and so never need to decode. */
#pragma once

#include "codec.cuh"

namespace rowsort {

/* Gives a lone key's exact codes, or else stable ones, without a branch. The rule has no gap values. */
template <class Key>
class Coder {
  public:
    Key padding; /* a key with the largest code */

    Coder(const key_rule &given, bool is_lone) : padding(exact_bits(given, ALL)), rule(given) {
        if (!is_lone && rule.infinity != 0) {
            magnitude_bits = ALL >> 1;
            largest_number = Key(rule.infinity);
            /* All the NaNs share the code of the last of them. */
            nan_code = Key(rule.nan_count - rule.nan_shift - 1);
        }
    }

    DEVICE_INLINE Key exact(Key key) const {
        return exact_code(rule, key);
    }
    DEVICE_INLINE Key bits(Key code) const {
        return exact_bits(rule, code);
    }
    DEVICE_INLINE Key operator()(Key key) const {
        const Key magnitude = key & magnitude_bits;
        const Key code = exact(magnitude == 0 ? magnitude : key);
        return magnitude > largest_number ? nan_code : code;
    }

  private:
    static constexpr Key ALL = Key(~Key(0));
    key_rule rule;
    Key magnitude_bits = ALL, largest_number = ALL, nan_code = ALL;
};

/* The type that holds a key's code in a register. */
template <class Key>
using CodeWord = std::conditional_t<sizeof(Key) == 8, uint64_t, uint32_t>;

} // namespace rowsort
