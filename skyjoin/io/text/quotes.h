// The part of the quotes kernel that needs vector instructions. Every x86-64 has SSE2, and every ARM64 NEON.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__x86_64__)
#include <emmintrin.h>
#else
#include <arm_neon.h>
#endif

enum { COPIED_AT_ONCE = 16 };
typedef uint8_t SomeBytes __attribute__((vector_size(COPIED_AT_ONCE)));

// For one byte or many. Adding 3 makes one range of the stand-ins, from 0xFD, and the bytes up to CR.
template <class Bytes> static inline auto is_special(Bytes bytes, uint8_t other) {
    return (bytes == '"') | (bytes == other) | (Bytes(bytes + 3) <= '\r' + 3);
}

// The place of the first special byte, or COPIED_AT_ONCE if there is none.
static inline int first_special(SomeBytes bytes, uint8_t other) {
#if defined(__x86_64__)
    return __builtin_ctz(_mm_movemask_epi8(__m128i(is_special(bytes, other))) | 1 << COPIED_AT_ONCE);
#else
    uint8x8_t nibbles = vshrn_n_u16(uint16x8_t(is_special(bytes, other)), 4);
    uint64_t bits = vget_lane_u64(vreinterpret_u64_u8(nibbles), 0);
    return bits ? __builtin_ctzll(bits) / 4 : COPIED_AT_ONCE;
#endif
}

// Copies the bytes before the first quote, `other`, stand-in or byte up to CR, and returns their number.
// It may scribble on COPIED_AT_ONCE more bytes of `out`.
static inline int64_t copy_ordinary(uint8_t *out, const uint8_t *start, const uint8_t *end, uint8_t other) {
    int64_t count = 0;
    for (; end - start - count >= COPIED_AT_ONCE; count += COPIED_AT_ONCE) {
        SomeBytes bytes;
        memcpy(&bytes, start + count, COPIED_AT_ONCE);
        memcpy(out + count, &bytes, COPIED_AT_ONCE);
        int place = first_special(bytes, other);
        if (place < COPIED_AT_ONCE) return count + place;
    }
    for (; start + count < end && !is_special(start[count], other); count++) out[count] = start[count];
    return count;
}
