// The parts of the scan kernel that need vector instructions or the standard library's number parser.
#pragma once

#include <charconv>
#include <cstdint>
#include <cstring>

#include "kernels.h"

#if defined(__x86_64__)
#include <smmintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#error "skyjoin builds for x86-64 and 64-bit ARM"
#endif

// A bit for each of 64 bytes that is `a` or `b`. Every x86-64 has SSE2, and every 64-bit ARM has NEON.
static inline uint64_t bytes_among(const uint8_t *bytes, uint8_t a, uint8_t b) {
    uint64_t bits = 0;
#pragma GCC unroll 4
    for (int at = 0; at < 64; at += 16) {
#if defined(__x86_64__)
        __m128i some = _mm_loadu_si128(reinterpret_cast<const __m128i *>(bytes + at));
        __m128i hits = _mm_cmpeq_epi8(some, _mm_set1_epi8(a)) | _mm_cmpeq_epi8(some, _mm_set1_epi8(b));
        bits |= uint64_t(_mm_movemask_epi8(hits)) << at;
#else
        const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
        uint8x16_t some = vld1q_u8(bytes + at);
        uint8x16_t hits = (vceqq_u8(some, vdupq_n_u8(a)) | vceqq_u8(some, vdupq_n_u8(b))) & weights;
        bits |= uint64_t(vaddv_u8(vget_low_u8(hits)) | vaddv_u8(vget_high_u8(hits)) << 8) << at;
#endif
    }
    return bits;
}

// Appends a run of digits to `whole`, which wraps around past 19 of them. Returns the end of the run.
static inline const uint8_t *read_digits(const uint8_t *at, const uint8_t *end, uint64_t *whole) {
    static const uint64_t tens[] = {1, 10, 100, 1000, 10000, 100000, 1000000, 10000000, 100000000};
    for (; end - at >= 8; at += 8) {
        uint64_t word;
        memcpy(&word, at, 8);
        word ^= 0x3030303030303030;
        uint64_t others = (word | (word + 0x7676767676767676)) & 0x8080808080808080;
        int count = others ? __builtin_ctzll(others) / 8 : 8;
        if (count == 0) return at;
        // Neighbouring digits merge into pairs, then fours, then all eight.
        word <<= 64 - 8 * count;
        word = (word * 10 + (word >> 8)) & 0x00FF00FF00FF00FF;
        word = (word * 100 + (word >> 16)) & 0x0000FFFF0000FFFF;
        *whole = *whole * tens[count] + uint32_t(word * 10000 + (word >> 32));
        if (count < 8) return at + count;
    }
    for (; at < end && unsigned(*at - '0') < 10; at++) *whole = *whole * 10 + (*at - '0');
    return at;
}

static const double TENS[] = {1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,  1e7,  1e8,  1e9,
                              1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18, 1e19};

#if defined(__x86_64__)
// Reads up to 15 digits and a point from 16 bytes at once. Returns their length, or 0.
__attribute__((target("sse4.1"))) static inline int read_short_decimal(const uint8_t *at, double *value) {
    __m128i bytes = _mm_loadu_si128(reinterpret_cast<const __m128i *>(at));
    __m128i digits = _mm_sub_epi8(bytes, _mm_set1_epi8('0'));
    unsigned others = ~_mm_movemask_epi8(_mm_cmpeq_epi8(_mm_min_epu8(digits, _mm_set1_epi8(9)), digits));
    unsigned point = others & -others & _mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_set1_epi8('.')));
    int before = __builtin_ctz(others), length = __builtin_ctz(others ^ point), count = length - (point != 0);
    if (length > 15 || count == 0 || (at[length] | 0x20) == 'e') return 0;
    // The digits move to the right, without the point. A negative place gives a zero.
    __m128i places = _mm_setr_epi8(-16, -15, -14, -13, -12, -11, -10, -9, -8, -7, -6, -5, -4, -3, -2, -1);
    places = _mm_add_epi8(places, _mm_set1_epi8(count));
    places = _mm_sub_epi8(places, _mm_cmpgt_epi8(places, _mm_set1_epi8(before - 1)));
    __m128i twos = _mm_maddubs_epi16(_mm_shuffle_epi8(digits, places), _mm_set1_epi16(1 << 8 | 10));
    __m128i fours = _mm_madd_epi16(twos, _mm_set1_epi32(1 << 16 | 100));
    fours = _mm_packus_epi32(fours, fours);
    uint64_t eights = _mm_cvtsi128_si64(_mm_madd_epi16(fours, _mm_set1_epi32(1 << 16 | 10000)));
    *value = double(int64_t(uint32_t(eights) * uint64_t(100000000) + (eights >> 32))) / TENS[count - before];
    return length;
}
#endif

__attribute__((noinline))
static const uint8_t *read_any_decimal(const uint8_t *first, const uint8_t *end, double *value) {
    uint64_t whole = 0;
    const uint8_t *at = read_digits(first, end, &whole);
    int64_t digits = at - first, decimals = 0;
    if (at < end && *at == '.') {
        const uint8_t *point = at;
        at = read_digits(point + 1, end, &whole);
        digits += decimals = at - point - 1;
    }
    if (digits == 0) return nullptr;
    if (digits <= 19 && whole <= uint64_t(1) << 53 && (at == end || (*at | 0x20) != 'e')) {
        // Both numbers are exact, so the quotient is rounded once.
        *value = double(int64_t(whole)) / TENS[decimals];
        return at;
    }
    auto text = reinterpret_cast<const char *>(first);
    auto read = std::from_chars(text, reinterpret_cast<const char *>(end), *value);
    return read.ec == std::errc() ? reinterpret_cast<const uint8_t *>(read.ptr) : nullptr;
}

// Reads the finite decimal number at `at`, correctly rounded. Returns its end, or null if there is none.
static inline const uint8_t *read_double(const uint8_t *at, const uint8_t *end, double *value) {
    static const double signs[] = {1, -1};
    if (at == end) return nullptr;
    bool is_negative = *at == '-';
    at += is_negative | (*at == '+');
    int length = 0;
#if defined(__x86_64__)
    if (HAS_AVX2 && end - at >= 16) length = read_short_decimal(at, value);
#endif
    at = length ? at + length : read_any_decimal(at, end, value);
    if (at) *value *= signs[is_negative];
    return at;
}
