// The parts of the scan kernel that need vector instructions or the standard library's number parser.
#pragma once

#include <charconv>
#include <cstdint>
#include <cstring>

#include "decimals.h"
#include "kernels.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#else
#error "skyjoin builds for x86-64 and 64-bit ARM"
#endif

#if defined(__x86_64__)
__attribute__((target("avx2"))) static inline uint64_t among_32(const uint8_t *bytes, uint8_t a, uint8_t b) {
    __m256i some = _mm256_loadu_si256(reinterpret_cast<const __m256i *>(bytes));
    __m256i are_a = _mm256_cmpeq_epi8(some, _mm256_set1_epi8(a));
    return uint32_t(_mm256_movemask_epi8(are_a | _mm256_cmpeq_epi8(some, _mm256_set1_epi8(b))));
}
#endif

// A bit for each of 64 bytes that is `a` or `b`. Every x86-64 has SSE2, and every 64-bit ARM has NEON.
static inline uint64_t bytes_among(const uint8_t *bytes, uint8_t a, uint8_t b) {
#if defined(__x86_64__)
    if (HAS_AVX2) return among_32(bytes, a, b) | among_32(bytes + 32, a, b) << 32;
#endif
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
#if defined(__APPLE__)
    return read_with_strtod(first, end, value);
#else
    auto text = reinterpret_cast<const char *>(first);
    auto read = std::from_chars(text, reinterpret_cast<const char *>(end), *value);
    return read.ec == std::errc() ? reinterpret_cast<const uint8_t *>(read.ptr) : nullptr;
#endif
}

// Reads the finite decimal number at `at`, correctly rounded. Returns its end, or null if there is none.
static inline const uint8_t *read_double(const uint8_t *at, const uint8_t *end, double *value) {
    static const double signs[] = {1, -1};
    if (at == end) return nullptr;
    bool is_negative = *at == '-';
    at += is_negative | (*at == '+');
    at = read_any_decimal(at, end, value);
    if (at) *value *= signs[is_negative];
    return at;
}

// How far before a number's end `read_four` may look.
enum { LOOK_BACK_BYTES = 16 };

#if defined(__x86_64__)
__attribute__((target("avx2"))) static inline __m256i two_halves(const uint8_t *low, const uint8_t *high) {
    using Half = const __m128i *;
    return _mm256_loadu2_m128i(reinterpret_cast<Half>(high), reinterpret_cast<Half>(low));
}

__attribute__((target("avx2"))) static inline __m256i fours_of(__m256i digits) {
    __m256i twos = _mm256_maddubs_epi16(digits, _mm256_set1_epi16(1 << 8 | 10));
    return _mm256_madd_epi16(twos, _mm256_set1_epi32(1 << 16 | 100));
}

// Each half of `text` ends with a number, whose bytes `own` marks. For each half, this gives the first and
// the last eight digits of the number without its point, then those of the power of ten to divide it by.
__attribute__((target("avx2"))) static inline __m256i eights_of(__m256i text, __m256i own, uint32_t *others) {
    __m256i digits = _mm256_sub_epi8(text, _mm256_set1_epi8('0')) & own;
    __m256i point = _mm256_cmpeq_epi8(digits, _mm256_set1_epi8('.' - '0'));
    __m256i before = point | _mm256_srli_si256(point, 1);
    before |= _mm256_srli_si256(before, 2);
    before |= _mm256_srli_si256(before, 4);
    before |= _mm256_srli_si256(before, 8);
    digits = _mm256_blendv_epi8(digits, _mm256_slli_si256(digits, 1), before);
    __m256i beyond_nine = _mm256_adds_epu8(digits, _mm256_set1_epi8(0x76));
    // A point at the end may have no digit before it.
    *others = _mm256_movemask_epi8(beyond_nine | _mm256_srli_si256(point, 15));
    __m256i fours = _mm256_packus_epi32(fours_of(digits), fours_of(point & _mm256_set1_epi8(1)));
    return _mm256_madd_epi16(fours, _mm256_set1_epi32(1 << 16 | 10000));
}

__attribute__((target("avx2"))) static inline __m256d sixteens_of(__m256i eights) {
    eights = _mm256_permute4x64_epi64(eights, 0xD8);
    __m256d first = _mm256_cvtepi32_pd(_mm256_castsi256_si128(eights));
    return first * 1e8 + _mm256_cvtepi32_pd(_mm256_extracti128_si256(eights, 1));
}

// As `read_four`, for up to 16 digits and point. Only a whole number can be inexact before the division.
__attribute__((target("avx2"))) static inline
unsigned read_four_short(const uint8_t *const *starts, const uint8_t *const *stops, double *values) {
    static const uint64_t last_bytes[] = {0, 0, ~uint64_t(0), ~uint64_t(0)};
    const uint8_t *own[4];
    int64_t is_negative[4];
    unsigned unread = 0;
#pragma GCC unroll 4
    for (int number = 0; number < 4; number++) {
        is_negative[number] = *starts[number] == '-';
        uint64_t last = stops[number] - starts[number] - is_negative[number] - 1;
        if (__builtin_expect(last > 15, 0)) unread |= 1 << number, last = 0;
        own[number] = reinterpret_cast<const uint8_t *>(last_bytes) + 1 + last;
    }
    if (unread == 15) return unread;
    uint32_t evens, odds;
    __m256i a = eights_of(two_halves(stops[0] - 16, stops[2] - 16), two_halves(own[0], own[2]), &evens);
    __m256i b = eights_of(two_halves(stops[1] - 16, stops[3] - 16), two_halves(own[1], own[3]), &odds);
    __m256d divisors = _mm256_max_pd(sixteens_of(_mm256_unpackhi_epi32(a, b)), _mm256_set1_pd(1));
    __m256i signs = _mm256_setr_epi64x(is_negative[0], is_negative[1], is_negative[2], is_negative[3]);
    __m256d sizes = sixteens_of(_mm256_unpacklo_epi32(a, b)) / divisors;
    _mm256_storeu_pd(values, _mm256_or_pd(sizes, _mm256_castsi256_pd(_mm256_slli_epi64(signs, 63))));
    if (__builtin_expect(evens | odds, 0)) {
        unread |= !!(evens << 16) | !!(odds << 16) << 1 | !!(evens >> 16) << 2 | !!(odds >> 16) << 3;
    }
    return unread;
}
#endif

// Reads four ranges as `read_double` would. Returns a bit for each that is not exactly one such number.
// The byte at each start is looked at, even if the range is empty or runs backwards.
static inline unsigned read_four(const uint8_t *const *starts, const uint8_t *const *stops, double *values) {
    unsigned unread = 15;
#if defined(__x86_64__)
    if (HAS_AVX2 && __builtin_expect(!(unread = read_four_short(starts, stops, values)), 1)) return 0;
#endif
#pragma GCC unroll 4
    for (int number = 0; number < 4; number++) {
        if (unread >> number & 1 && starts[number] < stops[number]) {
            const uint8_t *stop = stops[number];
            unread ^= (read_double(starts[number], stop, values + number) == stop) << number;
        }
    }
    return unread;
}
