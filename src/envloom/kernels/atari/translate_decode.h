/* translate_decode.h: what is known about an instruction before it runs. Part of translate.c. */
#include "cpu.h"

/* Where code is: the program counter, and above it the bank, or for E0 the slice that holds it. */
typedef int32_t Place;

enum { PLACES = 8 << 16, NOWHERE = -1, UNKNOWN_SLICE = 0xff };

typedef struct {
    Operation operation;
    Mode mode;
    uint16_t pc, operand;
    uint16_t next_pc;
    uint8_t slice[4];              /* as far as they follow from the place */
    uint8_t code[TIMER_LOOP_SIZE]; /* from here on; JAMs where that is unknown */
    Place next, target;            /* NOWHERE if there is none, or it is known only when running */
    bool switches_banks;
    bool leaves; /* the interpreter must run it and find out what comes next */
} Instruction;

/* The place of `pc`, if it is plain ROM in a known slice. */
static Place place_of(const Cartridge *cartridge, const uint8_t slice[4], uint16_t pc) {
    uint8_t holder = slice[pc >> 10 & 3];
    if (!is_plain_rom(cartridge, pc) || holder == UNKNOWN_SLICE) return NOWHERE;
    return (cartridge->properties.type == CARTRIDGE_E0 ? holder : holder / 4) << 16 | pc;
}

static bool is_branch(Operation operation) { return operation >= BPL && operation <= BEQ; }

static Instruction decode(const Cartridge *cartridge, Place place) {
    enum { JAM_OPCODE = 0x02 };
    int32_t type = cartridge->properties.type;
    Instruction in = {.pc = place & 0xffff, .next = NOWHERE, .target = NOWHERE};
    if (type == CARTRIDGE_E0) {
        memset(in.slice, UNKNOWN_SLICE, 3);
        in.slice[in.pc >> 10 & 3] = place >> 16;
        in.slice[3] = 7;
    } else {
        select_bank(in.slice, place >> 16);
    }
    unsigned known = 0;
    memset(in.code, JAM_OPCODE, sizeof in.code);
    for (; known < sizeof in.code && place_of(cartridge, in.slice, in.pc + known) != NOWHERE;
         known++)
        in.code[known] = cartridge->rom[rom_offset(cartridge, in.slice, in.pc + known)];
    in.operation = operation_of(in.code[0]);
    in.mode = mode_of(in.code[0]);
    unsigned size = instruction_size(in.mode);
    in.operand = size == 3 ? in.code[1] | in.code[2] << 8 : in.code[1];
    in.next_pc = in.pc + size;

    uint8_t after[4];
    memcpy(after, in.slice, 4);
    bool jumps = in.operation == JMP || in.operation == JSR, returns = in.operation == RTS;
    if (in.mode == ABS && !jumps && in.operand & 0x1000)
        in.switches_banks = switch_banks(type, after, in.operand);
    if (in.operation != JMP && !returns) in.next = place_of(cartridge, after, in.next_pc);
    if (jumps && in.mode == ABS) in.target = place_of(cartridge, after, in.operand);
    if (in.mode == REL) in.target = place_of(cartridge, after, in.next_pc + (int8_t)in.operand);

    in.leaves = known < size || is_exotic(in.operation) ||
                (!jumps && !returns && in.next == NOWHERE) ||
                (in.mode == REL && in.target == NOWHERE) ||
                (in.switches_banks && (modifies(in.operation) || type == CARTRIDGE_DPC));
    if (in.leaves) in.next = in.target = NOWHERE;
    return in;
}

static Delay delay_at(const Instruction *in) { return delay_loop(in->code, in->pc); }
