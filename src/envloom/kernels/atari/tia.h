/* tia.h: the video chip as the CPU sees it.

   What a program can notice at once is done here: halting until the next line, ending the frame,
   reading the controls. All else goes into a log, which beam.h plays when a collision is read, the
   log is full or the frame ends.

   A frame that stops within the screen shows traces of exactly when the chip was accessed. So from
   the first line on which that can happen the machine is `careful`, and plays each access at once.
*/
#pragma once

#include "machine.h"

enum { VSYNC_NEVER = INT32_MAX, OLD_BALL = 2 };

INLINE bool is_tia(uint16_t address) { return !(address & 0x1080); }

INLINE uint64_t register_range(unsigned first, unsigned last) {
    return (UINT64_C(2) << last) - (UINT64_C(1) << first);
}

/* Whether a register is logged, and writing the value that it already has does nothing at all. */
INLINE bool is_idempotent(unsigned reg) {
    return (1 << VBLANK | register_range(COLUP0, COLUBK) | register_range(REFP0, PF2) |
            register_range(ENAM0, ENABL) | register_range(VDELP0, RESMP1)) >> reg & 1;
}

/* Whether a write to this register can change the picture or the collisions by itself. */
INLINE bool is_logged(unsigned reg) {
    return (1 << VBLANK | register_range(NUSIZ0, RESBL) | register_range(GRP0, ENABL) |
            register_range(VDELP0, HMOVE) | UINT64_C(1) << CXCLR) >> reg & 1;
}

INLINE bool tia_is_redundant(const Machine *machine, unsigned reg, uint8_t value) {
    const uint8_t *written = machine->written, *old = machine->written_old;
    unsigned changes = written[reg] ^ value; /* without branches, which could not be predicted */
    if (reg == GRP0) return !(changes | (old[P1] ^ written[GRP1]));
    if (reg == GRP1)
        return !(changes | (old[P0] ^ written[GRP0]) | (old[OLD_BALL] ^ written[ENABL]));
    return is_idempotent(reg) && !changes;
}

/* Where WSYNC lets the CPU go on. */
INLINE uint32_t next_line_cycle(uint32_t cycle) {
    return (cycle + LINE_CYCLES - 1) / LINE_CYCLES * LINE_CYCLES;
}

/* ALE's clock starts with the frame, not with its first line, and it compares signed values. */
INLINE int32_t ale_clock(const Console *console, uint32_t clock) {
    return (int32_t)(clock - 3u * console->origin);
}

static inline void tia_reset(Tia *tia) {
    *tia = (Tia){.vsync_clock = VSYNC_NEVER, .greyed = tia->greyed};
}

INLINE void tia_play_log(Machine *machine) { machine->cartridge->beam->follow(machine); }

static inline void tia_plan_careful_cycle(Machine *machine) {
    const Console *console = &machine->console;
    int32_t vsync = ale_clock(console, console->tia.vsync_clock);
    machine->careful_cycle = machine->careful ? 0 : machine->cartridge->late_cycle;
    if (vsync <= screen_end_clock(&machine->cartridge->properties)) {
        uint32_t line = vsync < 0 ? 0 : (console->tia.vsync_clock - 1) / LINE_CLOCKS;
        if (line * LINE_CYCLES < machine->careful_cycle)
            machine->careful_cycle = line * LINE_CYCLES;
    }
}

/* Makes room in the log, and returns the cycle before which a write need not look at its length or
   be careful. */
static inline uint32_t tia_hasty_deadline(Machine *machine) {
    if (machine->log_end > machine->log + LOG_SIZE / 4) tia_play_log(machine);
    /* The log grows by at most two words in three cycles. */
    uint32_t log_full =
        machine->console.cycle + (machine->log + LOG_SIZE - machine->log_end - 4) * 3 / 2;
    return log_full < machine->careful_cycle ? log_full : machine->careful_cycle;
}

/* Writes an entry at `end`, and returns how many words it takes. */
INLINE unsigned tia_draft_entry(const Machine *machine, uint32_t *end, uint32_t cycle,
                                unsigned event, uint8_t value) {
    uint32_t clock = 3 * cycle + write_delay(event);
    if (is_playfield(event)) clock &= ~3u;
    end[0] = (clock << LOG_CLOCK_SHIFT) + (event << 8) + value;
    if (event == HMOVE) memcpy(end + 1, &machine->written[HMP0], 4);
    return event == HMOVE ? 2 : 1;
}

INLINE void tia_log(Machine *machine, unsigned event, uint8_t value) {
    enum { FAR_BELOW_SCREEN = 1000 * LINE_CYCLES };
    uint32_t cycle = machine->console.cycle;
    if (UNLIKELY(cycle >= machine->careful_cycle)) {
        if (!machine->careful) tia_play_log(machine);
        machine->careful = true;
        machine->careful_cycle = 0;
        if (cycle > FAR_BELOW_SCREEN) cycle = FAR_BELOW_SCREEN + cycle % LINE_CYCLES;
    } else if (event == OTHER_ACCESS && !machine->console.cpu.status) {
        return;
    }
    machine->log_end += tia_draft_entry(machine, machine->log_end, cycle, event, value);
    if (UNLIKELY(machine->careful || machine->log_end >= machine->log + LOG_SIZE - 2))
        tia_play_log(machine);
}

INLINE uint8_t tia_read_input(const Machine *machine, unsigned input, uint32_t cycle, uint8_t bus) {
    /* An opcode can be fetched from here at clock 0, which is not after any other. */
    bool always_high = machine->pins.charge_cycles[input] == (uint32_t)CHARGE_AT_ONCE;
    return (always_high || 3 * cycle > machine->input_high_after[input]) << 7 | (bus & 0x3f);
}

INLINE uint8_t tia_read(Machine *machine, uint16_t address) {
    const Console *console = &machine->console;
    unsigned reg = address & 15;
    if (reg < 8) {
        tia_log(machine, READ_COLLISIONS, 0);
        tia_play_log(machine);
        unsigned pair = console->tia.collisions >> 2 * reg;
        return (pair & 1) << 7 | (pair & 2) << 5 | (console->bus & 0x3f);
    }
    tia_log(machine, OTHER_ACCESS, 0);
    return tia_read_input(machine, reg - 8, console->cycle, console->bus);
}

/* Bit 7 of VBLANK holds the paddles' capacitors to ground. */
static inline void tia_plan_inputs(Machine *machine, uint8_t vblank) {
    const Console *console = &machine->console;
    for (int input = 0; input < INPUTS; input++) {
        uint32_t charge = machine->pins.charge_cycles[input];
        /* In ALE's unsigned time, a moment before the frame is one that never comes. */
        uint32_t charged = console->tia.charging_since + charge - console->origin;
        bool never = charge == (uint32_t)CHARGE_NEVER || vblank & 0x80 || charged > INT32_MAX / 3;
        uint32_t clock = never ? UINT32_MAX : 3 * (charged + console->origin);
        machine->input_high_after[input] = charge == (uint32_t)CHARGE_AT_ONCE ? 0 : clock;
    }
}

static inline void tia_write_vsync(Machine *machine, uint8_t value) {
    Console *console = &machine->console;
    Tia *tia = &console->tia;
    uint32_t clock = 3 * console->cycle;
    tia->registers[VSYNC] = value;
    if (value & 2) {
        tia->vsync_clock = clock + LINE_CLOCKS;
        tia_plan_careful_cycle(machine);
    } else if (ale_clock(console, clock) >= ale_clock(console, tia->vsync_clock)) {
        tia->vsync_clock = VSYNC_NEVER + 3u * console->origin;
        console->cpu.status |= CPU_FRAME_ENDED;
    }
}

/* Keeps `written` up to date. Returns the event to log, and changes `value` to go with it. */
INLINE unsigned tia_note_write(Machine *machine, unsigned reg, uint8_t *value, uint32_t cycle) {
    uint8_t *written = machine->written;
    unsigned event = is_logged(reg) ? reg : OTHER_ACCESS;
    uint32_t since_hmove = 3 * cycle - machine->console.tia.hmove_clock;
    switch (reg) {
    case GRP0: machine->written_old[P1] = written[GRP1]; break;
    case GRP1:
        machine->written_old[P0] = written[GRP0];
        machine->written_old[OLD_BALL] = written[ENABL];
        break;
    case RESM0: case RESM1: case RESBL: *value = since_hmove < 255 ? since_hmove : 255; break;
    case HMM0:
        if (since_hmove == 63 && written[HMM0] >> 4 == 7 && *value >> 4 == 6)
            event = START_STARFIELD;
        break;
    case HMOVE:
        machine->console.tia.hmove_clock = 3 * cycle;
        *value = written[HMBL]; /* the other four motions follow it in the log */
        break;
    case HMCLR: memset(&written[HMP0], 0, MOVABLE_OBJECTS); break;
    }
    written[reg] = *value;
    return event;
}

INLINE void tia_write(Machine *machine, uint16_t address, uint8_t value, bool after_write) {
    Console *console = &machine->console;
    unsigned reg = address & 0x3f;
    uint32_t cycle = console->cycle;
    if (cycle >= machine->cartridge->late_cycle) console->cpu.status |= CPU_FRAME_ENDED;
    if (reg == VSYNC) tia_write_vsync(machine, value);
    if (reg == VBLANK && (machine->written[VBLANK] ^ value) & 0x80) {
        if (!(value & 0x80)) console->tia.charging_since = cycle;
        tia_plan_inputs(machine, value);
    }
    unsigned event = tia_note_write(machine, reg, &value, cycle);
    tia_log(machine, event, value);
    if (reg == WSYNC && !after_write) console->cycle = next_line_cycle(cycle);
}
