/* machine.h: what the chips share while a frame runs. Nothing here outlives the frame. */
#pragma once

#include <stdalign.h>
#include <string.h>

#include "console.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "The Atari console needs a little-endian machine."
#endif

#if defined(__x86_64__) && !defined(_WIN32) /* there GCC does not align the stack for it */
#define HAS_AVX2_BEAM
#endif

#ifndef INLINE /* checks do without, to compile quickly and to count each branch once */
#define INLINE static inline __attribute__((always_inline))
#endif
#define INTERNAL __attribute__((visibility("hidden")))
#define LIKELY(condition) __builtin_expect(!!(condition), 1)
#define UNLIKELY(condition) __builtin_expect(!!(condition), 0)

enum {
    LINE_CYCLES = 76,
    LINE_CLOCKS = 228,
    HBLANK_CLOCKS = 68,
    MAX_INSTRUCTIONS = 25000, /* in one run */
    ROM_MAX_SIZE = 16384,
    LOG_SIZE = 4096,
    LOG_CLOCK_SHIFT = 14,
};

/* The video chip's registers for writing. */
enum {
    VSYNC, VBLANK, WSYNC, RSYNC, NUSIZ0, NUSIZ1, COLUP0, COLUP1,
    COLUPF, COLUBK, CTRLPF, REFP0, REFP1, PF0, PF1, PF2,
    RESP0, RESP1, RESM0, RESM1, RESBL, AUDC0, AUDC1, AUDF0,
    AUDF1, AUDV0, AUDV1, GRP0, GRP1, ENAM0, ENAM1, ENABL,
    HMP0, HMP1, HMM0, HMM1, HMBL, VDELP0, VDELP1, VDELBL,
    RESMP0, RESMP1, HMOVE, HMCLR, CXCLR,
    /* Events that are logged like writes. */
    START_STARFIELD, READ_COLLISIONS, OTHER_ACCESS, LATE_RESP0, LATE_RESP1, END_OF_LOG
};

/* How many clocks late a write takes effect. For the playfield it is then rounded down to the start
   of a column of four pixels. */
INLINE unsigned write_delay(unsigned reg) {
    switch (reg) {
    case VBLANK: case REFP0: case REFP1: case GRP0: case GRP1: return 1;
    case PF0: case PF1: case PF2: return 5;
    case NUSIZ0: case NUSIZ1: case RESM0: case RESM1: return 8;
    default: return 0;
    }
}

INLINE bool is_playfield(unsigned reg) { return reg >= PF0 && reg <= PF2; }

INLINE int32_t screen_end_clock(const Properties *properties) {
    return (properties->first_line + properties->height) * LINE_CLOCKS;
}

/* One bit for each pixel of a line, from the left; the bits after the first 160 mean nothing. */
typedef struct {
    alignas(32) uint64_t words[4];
} Mask;

/* An object's position and copies, in whatever form suits the instruction set. */
typedef struct {
    uint32_t shift, layout;
} Placement;

typedef struct {
    int32_t clock;
    int32_t left_clock; /* of the line's first pixel, or PARKED */
    uint32_t changes;   /* 0 if the line is so far the same as the one before */
} Cursor;

enum { PARKED = 1 << 30, BLANK_THIS_LINE = 1 };

/* The line that is being drawn. */
typedef struct {
    Mask shape[OBJECTS]; /* where each object would be if no register changed again */
    Mask line[OBJECTS];  /* the same, but left of each change it is where the object really was */
    Mask high, low;      /* the last finished line's Picture */
    alignas(32) uint8_t canvas[SCREEN_WIDTH];
    struct {
        const uint32_t *patterns; /* its pixels for each value of its graphics */
        Placement placement;
    } players[2];
    uint8_t (*rows)[SCREEN_WIDTH]; /* NULL in an undrawn frame */
    uint64_t (*sources)[8];
    uint8_t *changed;
    Cursor cursor;
    int32_t row, row_count;
    int32_t collided_to, painted_to, copied_to; /* how many pixels each job has dealt with */
    uint32_t reach;                             /* how many pixels of the screen were written */
    uint8_t colours[4]; /* background, playfield, second player, first player */
    uint8_t layering;   /* SCORE_MODE, FIELD_IN_FRONT or 0 */
    uint8_t blanks;     /* whether HMOVE blacks out the start of this line, and in bit 1 the next */
    bool blank_by_hmove;
    bool has_latches; /* something may be waiting for the end of the line */
} Beam;

typedef struct Machine Machine;

/* The half of the video chip that follows the beam, in a version for each instruction set. */
typedef struct {
    void (*begin)(Machine *machine);
    void (*follow)(Machine *machine); /* plays the log, and empties it */
    void (*end)(Machine *machine);
} BeamKernels;

INTERNAL extern const BeamKernels beam_portable, beam_avx2;

typedef struct Translation Translation;

/* The instruction that starts at one byte of the ROM. */
typedef struct {
    uint16_t handler;
    union {
        uint16_t operand;
        struct {
            int8_t distance; /* of a branch, from the next instruction */
            uint8_t penalty; /* cycles, if it is taken */
        };
    };
} Decoded;

struct Cartridge {
    uint8_t rom[ROM_MAX_SIZE];
    Properties properties;
    /* Reading from this range of the cartridge's 4K gives ROM, and does nothing else. */
    uint32_t plain_start, plain_size;
    uint32_t bank_by_address; /* 0x1000 if address line 13 chooses the bank, else 0 */
    uint32_t late_cycle;      /* from here on, any video write ends the frame */
    const BeamKernels *beam;
    Translation *translation; /* NULL if the ROM is only interpreted */
    Console powered_on;
    Decoded decoded[ROM_MAX_SIZE]; /* filled in only if there is no translation */
};

enum { FIRST_BUTTON = 4, INPUTS = 8 }; /* four paddles, two buttons, and two that stay low */

/* The controls as the chips see them. */
typedef struct {
    uint32_t charge_cycles[INPUTS]; /* how long each takes to go high, or a CHARGE_* */
    uint8_t port[2];
} Pins;

enum { CHARGE_NEVER = -1, CHARGE_AT_ONCE = -2 };

struct Machine {
    const Cartridge *cartridge;
    Pins pins;
    uint32_t input_high_after[INPUTS]; /* a clock */
    uint32_t careful_cycle;            /* when `careful` must begin */
    uint32_t *log_end;
    /* For decoded code: the addresses of the window of ROM that it runs in, what to add to one for
       its byte and its instruction, and the cycle at which to stop. */
    struct {
        uint32_t first_address, size;
        uintptr_t rom, code;
        uint32_t deadline;
    } haste;
    uint64_t colour_entry_size; /* 0 if the frame is not drawn, so that colours are not logged */
    bool careful; /* the beam is followed at every access, and `careful_cycle` is 0 */
    /* The video registers as the CPU has left them. The console's are behind by the log. */
    uint8_t written_old[3]; /* `old_graphics` and `old_ball` */
    uint8_t written[64];
    Console console; /* a working copy, without its generator */
    Beam beam;
    uint32_t log[LOG_SIZE]; /* the clock at which it takes effect, register << 8, value */
};

/* Interprets until the frame ends, `instructions` have run or the CPU jams, and if `until_in_rom`
   until the program comes back to plain ROM. */
INTERNAL void cpu_run(Machine *machine, int32_t instructions, bool until_in_rom);

INTERNAL void cpu_decode(Cartridge *cartridge);
/* Runs until the frame ends, or the machine has to be careful. */
INTERNAL void cpu_run_decoded(Machine *machine);

INTERNAL uint8_t bus_read(Machine *machine, uint16_t address);
/* `after_write`: the CPU's previous access was a write too, and then WSYNC cannot halt it. */
INTERNAL void bus_write(Machine *machine, uint16_t address, uint8_t value, bool after_write);
