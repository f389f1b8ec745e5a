/* cpu.h: what the interpreters, the translator and saved states all need to know about the CPU. */
#pragma once

#include "cartridge.h"
#include "opcodes.h"
#include "riot.h"

INLINE bool is_ram(uint16_t address) { return (address & 0x1280) == 0x80; }
INLINE bool is_negative(const Cpu *cpu) { return cpu->nz & 0x8080; }
INLINE bool is_zero(const Cpu *cpu) { return !(cpu->nz & 0xff); }

INLINE uint8_t cpu_flags(const Cpu *cpu) {
    return is_negative(cpu) << 7 | cpu->overflow << 6 | 0x30 | cpu->decimal << 3 |
           cpu->interrupt << 2 | is_zero(cpu) << 1 | cpu->carry;
}

INLINE void cpu_set_flags(Cpu *cpu, uint8_t flags) {
    cpu->nz = (flags & 0x80) << 8 | !(flags & 2);
    cpu->overflow = flags >> 6 & 1;
    cpu->decimal = flags >> 3 & 1;
    cpu->interrupt = flags >> 2 & 1;
    cpu->carry = flags & 1;
}

/* A loop of two instructions that goes on while the timer's count is from `least` to `most`. */
typedef struct {
    uint8_t period; /* in cycles; 0 if the code is no such loop */
    uint8_t least, most;
} TimerLoop;

enum { TIMER_LOOP_SIZE = 5, TIMER_READ_CYCLES = 4 };

INLINE TimerLoop timer_loop(const uint8_t code[TIMER_LOOP_SIZE], uint16_t pc) {
    enum { LDY_ABS = 0xac, LDX_ABS = 0xae, BIT_ABS = 0x2c };
    enum { ON_PLUS = 0x10, ON_MINUS = 0x30, ON_NONZERO = 0xd0, ON_ZERO = 0xf0 };
    uint16_t address = code[1] | code[2] << 8;
    uint8_t period = (pc & 0xff) + TIMER_LOOP_SIZE > 0xff ? 8 : 7, branch = code[3];
    bool loads = code[0] >= LDY_ABS && code[0] <= LDX_ABS;
    if ((loads || code[0] == BIT_ABS) && (int8_t)code[4] == -TIMER_LOOP_SIZE) {
        if (is_timer_count(address)) {
            if (branch == ON_NONZERO && loads) return (TimerLoop){period, 1, 255};
            if (branch == ON_PLUS) return (TimerLoop){period, 0, 127};
            if (branch == ON_MINUS) return (TimerLoop){period, 128, 255};
        }
        if (is_timer_flag(address) && (branch == ON_PLUS || branch == ON_ZERO))
            return (TimerLoop){period, 0, 255};
    }
    return (TimerLoop){0, 0, 0};
}

/* A loop of two instructions that only lets time pass. */
typedef enum { NO_DELAY, UNTIL_ZERO, UNTIL_NEGATIVE, UNTIL_BORROW, UNTIL_TIMER } Delay;

static inline Delay delay_loop(const uint8_t code[TIMER_LOOP_SIZE], uint16_t pc) {
    enum { ON_PLUS = 0x10, ON_CARRY = 0xb0, ON_NONZERO = 0xd0 };
    Operation operation = operation_of(code[0]);
    if ((operation == DEX || operation == DEY) && (int8_t)code[2] == -3)
        return code[1] == ON_NONZERO ? UNTIL_ZERO : code[1] == ON_PLUS ? UNTIL_NEGATIVE : NO_DELAY;
    if (operation == SBC && mode_of(code[0]) == IMM && code[1] && code[2] == ON_CARRY &&
        (int8_t)code[3] == -4)
        return UNTIL_BORROW;
    return timer_loop(code, pc).period ? UNTIL_TIMER : NO_DELAY;
}

/* What a taken branch adds to its two cycles. */
INLINE unsigned branch_penalty(uint16_t next_pc, uint16_t target) {
    return (next_pc ^ target) >> 8 ? 2 : 1;
}

/* Games have no use for these, so they mostly mean that data is being read as code. */
INLINE bool is_exotic(Operation operation) {
    switch (operation) {
    case LAS: case ARR: case ANE: case LXA: case SHA: case SHS: case SHX: case SHY:
    case SLO: case RLA: case SRE: case RRA: case BRK: case RTI: case JAM:
        return true;
    default: return false;
    }
}
