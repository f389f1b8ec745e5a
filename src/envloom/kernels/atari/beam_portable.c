/* beam_portable.c: the operations on masks and pixels that beam.h needs, on the vectors of 16 bytes
   that GCC and Clang offer on every processor. */
#include "machine.h"

typedef uint32_t Lanes __attribute__((vector_size(16)));
typedef uint64_t Halves __attribute__((vector_size(16)));

typedef struct {
    Lanes left, right; /* 128 and 32 pixels */
} Bits;

enum { LINE_BYTES = SCREEN_WIDTH / 8, GROUP = sizeof(Lanes) };

/* The pixels that an object's copies can cover, by which copies it has and by its position within a
   byte. Each row goes round the line more than once, and where it is read from sets the rest. */
static alignas(64) uint8_t covered[16][8][64];
/* 0xff in each byte whose bit is set. */
static uint64_t widened_bytes[256];

__attribute__((constructor)) static void fill_tables(void) {
    for (int copies = 0; copies < 16; copies++) {
        for (int pixel = 0; pixel < 8 * 64; pixel++) {
            int x = pixel % SCREEN_WIDTH, copy = x < 16 ? 0 : x < 32 ? 1 : x < 48 ? 2 : 3;
            if (copies == 1 ? x >= 32 : !(copies >> copy & 1) || (copy == 3 && x / 16 != 4))
                continue;
            for (int at = pixel; at < pixel + 8 && at < 8 * 64; at++)
                covered[copies][at - pixel][at / 8] |= 1 << at % 8;
        }
    }
    for (int byte = 0; byte < 256; byte++)
        for (int bit = 0; bit < 8; bit++)
            widened_bytes[byte] |= (uint64_t)(byte >> bit & 1) * 0xff << 8 * bit;
}

INLINE Lanes load_lanes(const void *bytes) {
    Lanes lanes;
    memcpy(&lanes, bytes, sizeof lanes);
    return lanes;
}

INLINE void store_lanes(void *bytes, Lanes lanes) { memcpy(bytes, &lanes, sizeof lanes); }
INLINE Lanes repeated(uint32_t word) { return (Lanes){word, word, word, word}; }
INLINE bool has_any(Lanes lanes) { return ((Halves)lanes)[0] | ((Halves)lanes)[1]; }

INLINE Bits bits_load(const void *mask) {
    return (Bits){load_lanes(mask), load_lanes((const uint8_t *)mask + GROUP)};
}

INLINE void bits_store(void *mask, Bits bits) {
    store_lanes(mask, bits.left);
    store_lanes((uint8_t *)mask + GROUP, bits.right);
}

INLINE Bits bits_and(Bits a, Bits b) { return (Bits){a.left & b.left, a.right & b.right}; }
INLINE Bits bits_or(Bits a, Bits b) { return (Bits){a.left | b.left, a.right | b.right}; }
INLINE Bits bits_xor(Bits a, Bits b) { return (Bits){a.left ^ b.left, a.right ^ b.right}; }
INLINE Bits bits_without(Bits a, Bits b) { return (Bits){a.left & ~b.left, a.right & ~b.right}; }
INLINE bool bits_overlap(Bits a, Bits b) { return has_any((a.left & b.left) | (a.right & b.right)); }

/* Replaces what lies beyond the line's 160 bits. */
INLINE Bits bits_tagged(Bits bits, uint32_t tag) {
    return (Bits){bits.left, (bits.right & (Lanes){UINT32_MAX}) | (Lanes){0, tag}};
}

INLINE bool bits_equal(Bits a, Bits same_as_a, Bits b, Bits same_as_b) {
    Bits difference = bits_or(bits_xor(a, same_as_a), bits_xor(b, same_as_b));
    return !bits_overlap(difference, difference);
}

/* A pattern is repeated along the whole line, every 32 pixels or for several copies every 16, and
   then cut down to what the object covers. Here `shift` is a multiplier. */
INLINE Placement placement_of(unsigned position, unsigned copies) {
    uint32_t shift = copies == 1 ? 1u << position % 32 : 0x10001u << position % 16;
    return (Placement){shift, (copies * 8 + position % 8) * 64 + LINE_BYTES - position / 8};
}

INLINE Bits bits_of_object(uint32_t pattern, Placement placement) {
    uint64_t shifted = (uint64_t)pattern * placement.shift;
    Lanes everywhere = repeated(shifted | shifted >> 32);
    return bits_and((Bits){everywhere, everywhere},
                    bits_load((const uint8_t *)covered + placement.layout));
}

/* 0xff for each pixel of the `group`th 16 whose bit is set. */
INLINE Lanes widened(const Mask *mask, int group) {
    const uint8_t *bytes = (const uint8_t *)mask + 2 * group;
    return (Lanes)(Halves){widened_bytes[bytes[0]], widened_bytes[bytes[1]]};
}

INLINE Lanes chosen(Lanes where, Lanes if_set, Lanes if_clear) {
    return if_clear ^ ((if_clear ^ if_set) & where);
}

INLINE Lanes coloured(const Mask *high, const Mask *low, int group, const Lanes colour[4]) {
    Lanes is_low = widened(low, group);
    return chosen(widened(high, group), chosen(is_low, colour[3], colour[2]),
                  chosen(is_low, colour[1], colour[0]));
}

/* From `from` to at least `to`, gives each pixel the colour that its two bits number. */
INLINE void paint_pixels(uint8_t *canvas, int from, int to, Bits high, Bits low,
                         const uint8_t colours[4]) {
    static const uint64_t then_zeros[4] = {UINT64_MAX, UINT64_MAX};
    Lanes colour[4];
    for (int i = 0; i < 4; i++) colour[i] = repeated(colours[i] * 0x01010101u);
    Mask masks[2];
    bits_store(&masks[0], high);
    bits_store(&masks[1], low);
    int group = from / GROUP;
    Lanes kept = load_lanes((const uint8_t *)then_zeros + GROUP - from % GROUP);
    store_lanes(canvas + GROUP * group, chosen(kept, load_lanes(canvas + GROUP * group),
                                               coloured(masks, masks + 1, group, colour)));
    while (GROUP * ++group < to)
        store_lanes(canvas + GROUP * group, coloured(masks, masks + 1, group, colour));
}

/* Copies a line, its first 8 pixels black if `blank`. Returns whether that altered the row. */
INLINE bool copy_line(uint8_t *row, const uint8_t *canvas, bool blank) {
    Lanes difference = {0}, black = (Lanes)(Halves){-(uint64_t)blank};
    for (int x = 0; x < SCREEN_WIDTH; x += GROUP) {
        Lanes pixels = x ? load_lanes(canvas + x) : load_lanes(canvas) & ~black;
        difference |= pixels ^ load_lanes(row + x);
        store_lanes(row + x, pixels);
    }
    return has_any(difference);
}

#include "beam.h"

const BeamKernels beam_portable = {beam_begin, beam_follow, beam_end};
