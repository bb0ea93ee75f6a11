// Numbers as text. Doubles get the fewest digits that read back the same, laid out as Arrow does.
#pragma once

#include <charconv>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <initializer_list>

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

struct PowersOfFive {
    uint64_t values[24] = {1};
    constexpr PowersOfFive() {
        for (int power = 1; power < 24; power++) values[power] = 5 * values[power - 1];
    }
};

// For a fraction from 1e-6 to 1e10 that is no power of two. In that range 128 bits make every step exact.
static inline char *print_fraction(char *out, double value, uint64_t bits) {
    static constexpr PowersOfFive fives;
    // With so many decimals, the numbers that read back as the value span from 1 to 10 steps of the last.
    int halvings = 1075 - int(bits >> 52), decimals = (halvings * 78913 >> 18) + 1;
    int shift = halvings + 1 - decimals;
    uint64_t five = fives.values[decimals], mantissa = (bits & ((uint64_t(1) << 52) - 1)) | uint64_t(1) << 52;
    unsigned __int128 exact = static_cast<unsigned __int128>(2 * mantissa) * five;
    uint64_t below = (exact - five) >> shift, shorter = uint64_t((exact + five) >> shift) / 10 * 10;
    uint64_t nearest = (exact + (uint64_t(1) << (shift - 1)) - 1 + (uint64_t(exact >> shift) & 1)) >> shift;
    uint64_t scaled = shorter > below ? shorter : nearest;
    char digits[48], *at = digits;
    for (uint64_t eight : {scaled / 10000000000000000, scaled / 100000000 % 100000000, scaled % 100000000}) {
        at = put_digits(at, eight_digits(eight), 8);
    }
    out = print_unsigned(out, uint64_t(value));
    *out++ = '.';
    memcpy(out, digits + 24 - decimals, 24);
    for (out += decimals; out[-1] == '0';) out--;
    return out;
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
        uint64_t bits;
        memcpy(&bits, &value, 8);
        if (bits << 12 && double(int64_t(value)) != value) return print_fraction(out, value, bits);
        return std::to_chars(out, out + NUMBER_BYTES, value, std::chars_format::fixed).ptr;
    }
    out = std::to_chars(out, out + NUMBER_BYTES, value, std::chars_format::scientific).ptr;
    // An exponent has no zero in front.
    if (std::isfinite(value) && out[-3] == '-' && out[-2] == '0') out[-2] = out[-1], out--;
    return out;
}
