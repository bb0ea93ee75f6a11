// Reading a double with the C library alone, for macOS, whose C++ library has no from_chars for one.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

// No midpoint of two doubles has more significant digits than this, so later ones matter only if not all 0.
enum { MOST_SIGNIFICANT_DIGITS = 768 };

// Reads an exponent such as `e-5`, if there is one at `at`, and returns its end.
static inline const uint8_t *read_exponent(const uint8_t *at, const uint8_t *end, int64_t *exponent) {
    if (end - at < 2 || (*at | 0x20) != 'e') return at;
    const bool is_negative = at[1] == '-';
    const uint8_t *first = at + 1 + (is_negative || at[1] == '+'), *digit = first;
    int64_t size = 0;
    for (; digit < end && unsigned(*digit - '0') < 10; digit++) {
        // No text is long enough for its digits to make up for a larger one.
        if (size < int64_t(1) << 50) size = size * 10 + (*digit - '0');
    }
    *exponent += is_negative ? -size : size;
    return digit == first ? at : digit;
}

// As from_chars, for a number with no sign that has a digit. Returns its end, or null if it is out of range.
// strtod needs a NUL at the end, and the locale's decimal mark, so it gets a copy that has no mark at all.
static inline const uint8_t *read_with_strtod(const uint8_t *at, const uint8_t *end, double *value) {
    char text[MOST_SIGNIFICANT_DIGITS + 32];
    int count = 0;
    int64_t exponent = 0;
    bool is_past_point = false, has_more = false;
    for (; at < end; at++) {
        if (*at == '.' && !is_past_point) {
            is_past_point = true;
            continue;
        }
        if (unsigned(*at - '0') >= 10) break;
        if (is_past_point) exponent--;
        if (count == MOST_SIGNIFICANT_DIGITS) {
            has_more |= *at != '0';
            exponent++;
        } else if (count > 0 || *at != '0') {
            text[count++] = *at;
        }
    }
    at = read_exponent(at, end, &exponent);
    if (count == 0) {
        *value = 0;
        return at;
    }
    if (has_more) {
        text[count++] = '1';
        exponent--;
    }
    snprintf(text + count, sizeof text - count, "e%lld", static_cast<long long>(exponent));
    const double read = strtod(text, nullptr);
    if (read == 0 || std::isinf(read)) return nullptr;
    *value = read;
    return at;
}
