// Numbers as text. Doubles get the fewest digits that read back the same, laid out as Arrow does.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>

// The most that a number takes, and more than that to scribble on.
enum { NUMBER_BYTES = 25, SPARE_BYTES = 32 };

// Eight digits with zeros in front, as values from 0 to 9 in the order in which they are written.
static inline uint64_t eight_digits(uint64_t number) {
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t high = fours * 10486 >> 20 & 0x0000007F0000007F;
    uint64_t twos = high | (fours - 100 * high) << 16;
    high = twos * 103 >> 10 & 0x000F000F000F000F;
    return high | (twos - 10 * high) << 8;
}

static inline char *put_digits(char *out, uint64_t digits, int count) {
    digits |= 0x3030303030303030;
    memcpy(out, &digits, 8);
    return out + count;
}

static inline char *print_unsigned(char *out, uint64_t number) {
    if (number >= 100000000) {
        return put_digits(print_unsigned(out, number / 100000000), eight_digits(number % 100000000), 8);
    }
    uint64_t digits = eight_digits(number);
    int zeros = __builtin_ctzll(digits | uint64_t(1) << 56) / 8;
    return put_digits(out, digits >> 8 * zeros, 8 - zeros);
}

static inline char *print_integer(char *out, int64_t number) {
    *out = '-';
    return print_unsigned(out + (number < 0), number < 0 ? 0 - uint64_t(number) : number);
}

static inline char *print_double(char *out, double value) {
    if (std::isnan(value)) return static_cast<char *>(memcpy(out, "nan", 3)) + 3;
    *out = '-';
    out += std::signbit(value);
    value = std::fabs(value);
    if (value >= 1e-6 && value < 1e7) {
        // A catalog's numbers mostly have few decimals, and no two numbers of 15 digits are the same double.
        int64_t scaled = int64_t(value * 1e8 + 0.5);
        if (double(scaled) / 1e8 == value) {
            out = print_unsigned(out, scaled / 100000000);
            uint64_t decimals = eight_digits(scaled % 100000000);
            *out = '.';
            return decimals ? put_digits(out + 1, decimals, 8 - __builtin_clzll(decimals) / 8) : out;
        }
    }
    if (value == 0 || (value >= 1e-6 && value < 1e10)) {
        return std::to_chars(out, out + NUMBER_BYTES, value, std::chars_format::fixed).ptr;
    }
    out = std::to_chars(out, out + NUMBER_BYTES, value, std::chars_format::scientific).ptr;
    // An exponent has no zero in front.
    if (std::isfinite(value) && out[-3] == '-' && out[-2] == '0') out[-2] = out[-1], out--;
    return out;
}
