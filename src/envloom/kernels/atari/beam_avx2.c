/* beam_avx2.c: the operations of beam_portable.c with AVX2, where a line's mask is one register. */
#include "machine.h"

#ifdef HAS_AVX2_BEAM
#include <immintrin.h>

enum { LINE_BYTES = SCREEN_WIDTH / 8, NO_BYTE = 0x80 };

/* Copies are whole bytes apart, so one shuffle of a pattern's bytes makes them all. Each row goes
   round the line more than once, and where it is read from sets the position. */
static alignas(64) uint8_t copy_shuffles[16][64];

__attribute__((constructor)) static void fill_shuffles(void) {
    for (int copies = 0; copies < 16; copies++) {
        for (int i = 0; i < 64; i++) {
            int byte = i % LINE_BYTES, source = copies == 1 && byte < 8 ? byte : NO_BYTE;
            for (int copy = 0; copy < 4; copy++) {
                int start = copy ? 1 << copy : 0;
                if (copies >> copy & 1 && byte >= start && byte < start + 2) source = byte - start;
            }
            copy_shuffles[copies][i] = source;
        }
    }
}

#ifdef __clang__
#pragma clang attribute push(__attribute__((target("avx2,bmi,bmi2"))), apply_to = function)
#else
#pragma GCC target("avx2,bmi,bmi2")
#endif

typedef __m256i Bits;

INLINE Bits load_bytes(const void *bytes) { return _mm256_loadu_si256(bytes); }
INLINE Bits bits_load(const void *mask) { return load_bytes(mask); }
INLINE void bits_store(void *mask, Bits bits) { _mm256_storeu_si256(mask, bits); }
INLINE Bits bits_and(Bits a, Bits b) { return _mm256_and_si256(a, b); }
INLINE Bits bits_or(Bits a, Bits b) { return _mm256_or_si256(a, b); }
INLINE Bits bits_xor(Bits a, Bits b) { return _mm256_xor_si256(a, b); }
INLINE Bits bits_without(Bits a, Bits b) { return _mm256_andnot_si256(b, a); }
INLINE bool bits_overlap(Bits a, Bits b) { return !_mm256_testz_si256(a, b); }

INLINE Bits bits_tagged(Bits bits, uint32_t tag) {
    return _mm256_blend_epi32(bits, _mm256_set1_epi32(tag), 0xe0);
}

INLINE bool bits_equal(Bits a, Bits same_as_a, Bits b, Bits same_as_b) {
    Bits difference = bits_or(bits_xor(a, same_as_a), bits_xor(b, same_as_b));
    return !bits_overlap(difference, difference);
}

INLINE Placement placement_of(unsigned position, unsigned copies) {
    return (Placement){position % 8, copies * sizeof copy_shuffles[0] + LINE_BYTES - position / 8};
}

INLINE Bits bits_of_object(uint32_t pattern, Placement placement) {
    Bits shifted = _mm256_set1_epi64x((uint64_t)pattern << placement.shift);
    return _mm256_shuffle_epi8(shifted,
                               load_bytes((const uint8_t *)copy_shuffles + placement.layout));
}

/* 0xff in each byte that has its bit of `bits`. */
INLINE Bits has_bit(Bits bytes, Bits bits) {
    return _mm256_cmpeq_epi8(bits_and(bytes, bits), bits);
}

/* 0xff for each pixel of the `group`th 32 whose bit is set. */
INLINE Bits widened(Bits mask, int group) {
    const int64_t ones = 0x0101010101010101, first = group % 4 * 4 * ones;
    Bits bytes;
    if (__builtin_constant_p(group)) {
        /* Unrolled, the first four groups share one move across the register's halves. */
        Bits half = _mm256_permute4x64_epi64(mask, 0x44);
        if (group == 4) half = _mm256_permute4x64_epi64(mask, 0xee);
        Bits order = _mm256_setr_epi64x(first, first + ones, first + 2 * ones, first + 3 * ones);
        bytes = _mm256_shuffle_epi8(half, order);
    } else {
        Bits word = _mm256_permutevar8x32_epi32(mask, _mm256_set1_epi32(group));
        bytes = _mm256_shuffle_epi8(word, _mm256_setr_epi64x(0, ones, 2 * ones, 3 * ones));
    }
    return has_bit(bytes, _mm256_set1_epi64x((int64_t)0x8040201008040201));
}

INLINE Bits coloured(Bits high, Bits low, int group, const Bits colour[4]) {
    Bits is_low = widened(low, group);
    return _mm256_blendv_epi8(_mm256_blendv_epi8(colour[0], colour[1], is_low),
                              _mm256_blendv_epi8(colour[2], colour[3], is_low),
                              widened(high, group));
}

INLINE void paint_pixels(uint8_t *canvas, int from, int to, Bits high, Bits low,
                         const uint8_t colours[4]) {
    Bits colour[4], *groups = (void *)canvas;
    for (int i = 0; i < 4; i++) colour[i] = _mm256_set1_epi8((char)colours[i]);
    if (from == 0 && to == SCREEN_WIDTH) {
#pragma GCC unroll 5
        for (int group = 0; group < 5; group++) groups[group] = coloured(high, low, group, colour);
        return;
    }
    const int64_t count = 0x0706050403020100, eight = 0x0808080808080808;
    Bits columns = _mm256_setr_epi64x(count, count + eight, count + 2 * eight, count + 3 * eight);
    Bits kept = _mm256_cmpgt_epi8(_mm256_set1_epi8(from & 31), columns);
    int group = from / 32;
    groups[group] = _mm256_blendv_epi8(coloured(high, low, group, colour), groups[group], kept);
    while (32 * ++group < to) groups[group] = coloured(high, low, group, colour);
}

INLINE bool copy_line(uint8_t *row, const uint8_t *canvas, bool blank) {
    static const uint64_t black[5] = {UINT64_MAX};
    Bits pixels[5], difference = _mm256_setzero_si256();
    for (int group = 0; group < 5; group++) pixels[group] = load_bytes(canvas + 32 * group);
    pixels[0] = bits_without(pixels[0], load_bytes(black + !blank));
    for (int group = 0; group < 5; group++)
        difference = bits_or(difference, bits_xor(pixels[group], load_bytes(row + 32 * group)));
    for (int group = 0; group < 5; group++)
        _mm256_storeu_si256((void *)(row + 32 * group), pixels[group]);
    return bits_overlap(difference, difference);
}

#include "beam.h"

#ifdef __clang__
#pragma clang attribute pop
#endif

const BeamKernels beam_avx2 = {beam_begin, beam_follow, beam_end};
#endif
