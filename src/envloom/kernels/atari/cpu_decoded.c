/* cpu_decoded.c: the 6507 in haste, on processors for which there is no translator.

   Each byte of the ROM is decoded once, as the instruction that would start there, and each handler
   jumps straight to the next. Like translated code, this counts no instructions, keeps no value on
   the bus and never ends a frame. Whatever is out of the ordinary is left, before it has had any
   effect, to the general interpreter in cpu.c.
*/
#if !defined(INLINE) && !defined(__clang__)
/* Or GCC merges the handlers' ends, and with them what the processor learns about each jump. */
#pragma GCC optimize("O2", "no-gcse", "no-crossjumping", "no-tree-vectorize", "fp-contract=off")
#endif

#include "cpu_arithmetic.h"
#include "tia.h"

/* The video registers whose writes are ordinary. */
#define REGISTERS(X) \
    X(WSYNC) X(RSYNC) X(NUSIZ0) X(NUSIZ1) X(COLUP0) X(COLUP1) X(COLUPF) X(COLUBK) X(CTRLPF) \
    X(REFP0) X(REFP1) X(PF0) X(PF1) X(PF2) X(RESP0) X(RESP1) X(RESM0) X(RESM1) X(RESBL) \
    X(GRP0) X(GRP1) X(ENAM0) X(ENAM1) X(ENABL) X(HMP0) X(HMP1) X(HMM0) X(HMM1) X(HMBL) \
    X(VDELP0) X(VDELP1) X(VDELBL) X(RESMP0) X(RESMP1) X(HMOVE) X(HMCLR) X(CXCLR)

/* Sound and the unused addresses do nothing, as RSYNC does in ALE. */
INLINE unsigned ordinary_register(uint16_t address) {
    unsigned reg = address & 0x3f;
    return (reg >= AUDC0 && reg <= AUDV1) || reg > CXCLR ? RSYNC : reg;
}

/* A jump to the next handler costs more than most instructions, so the commonest pairs of them
   share one: a load and its store, a test and its branch, and a few more. */
#define STORED(X, load) \
    X(load, STA_ZP) X(load, STA_WSYNC) X(load, STA_GRP0) X(load, STA_GRP1) X(load, STA_PF0) \
    X(load, STA_PF1) X(load, STA_PF2) X(load, STA_COLUP0) X(load, STA_COLUP1) X(load, STA_COLUPF)
#define TESTED(X, test) X(test, BNE_REL) X(test, BEQ_REL) X(test, BPL_REL) X(test, BMI_REL)
#define COMPARED(X, test) X(test, BNE_REL) X(test, BEQ_REL) X(test, BCC_REL) X(test, BCS_REL)
#define PAIRS(X) \
    STORED(X, LDA_IMM) STORED(X, LDA_ZP) STORED(X, LDA_ZPX) STORED(X, LDA_ABY) STORED(X, LDA_IZY) \
    TESTED(X, DEX_IMP) TESTED(X, DEY_IMP) TESTED(X, DEC_ZP) TESTED(X, AND_IMM) TESTED(X, LDA_ZP) \
    COMPARED(X, CMP_IMM) COMPARED(X, CPX_IMM) COMPARED(X, CPY_IMM) \
    COMPARED(X, CMP_ZP) COMPARED(X, CPX_ZP) COMPARED(X, CPY_ZP) \
    X(STA_WSYNC, STA_HMOVE) X(NOP_IMP, NOP_IMP) X(ASL_ACC, ASL_ACC) X(LSR_ACC, LSR_ACC) \
    X(SEC_IMP, SBC_ZP) X(LDA_IZY, TAX_IMP) X(LDA_ZP, AND_IMM)

#define STORE_NAMES(reg) STA_##reg = STORE_VIDEO + 3 * reg, STX_##reg, STY_##reg,
#define PAIR_NAME(first, second) first##_##second,

/* Handlers. The first 256 are the opcodes. */
enum {
    LDA_IMM = 0xa9, LDA_ZP = 0xa5, LDA_ZPX = 0xb5, LDA_ABY = 0xb9, LDA_IZY = 0xb1, STA_ZP = 0x85,
    CMP_IMM = 0xc9, CPX_IMM = 0xe0, CPY_IMM = 0xc0, CMP_ZP = 0xc5, CPX_ZP = 0xe4, CPY_ZP = 0xc4,
    BNE_REL = 0xd0, BEQ_REL = 0xf0, BPL_REL = 0x10, BMI_REL = 0x30, BCC_REL = 0x90, BCS_REL = 0xb0,
    DEX_IMP = 0xca, DEY_IMP = 0x88, DEC_ZP = 0xc6, AND_IMM = 0x29, ASL_ACC = 0x0a, LSR_ACC = 0x4a,
    NOP_IMP = 0xea, TAX_IMP = 0xaa, SEC_IMP = 0x38, SBC_ZP = 0xe5,
    GENERAL = 256,
    COUNT_X_DOWN, COUNT_Y_DOWN, DIVIDE, AWAIT_TIMER, /* the start of a Delay */
    STORE_VIDEO, /* by register, and then by STA, STX or STY, in zero page */
    REGISTERS(STORE_NAMES)
    PAIRS(PAIR_NAME)
    HANDLERS
};

/* A stretch of plain ROM that is in one piece wherever it shows, as offsets into the ROM. */
typedef struct {
    uint32_t start, size;
} Window;

INLINE Window window_around(const Cartridge *cartridge, uint32_t offset) {
    if (cartridge->properties.type != CARTRIDGE_E0)
        return (Window){(offset & ~0xfffu) + cartridge->plain_start, cartridge->plain_size};
    return (Window){offset & ~0x3ffu, offset >> 10 == 7 ? cartridge->plain_size & 0x3ff : 0x400};
}

static Decoded decode(const Cartridge *cartridge, uint32_t offset) {
    Window window = window_around(cartridge, offset);
    if (offset < window.start || offset + TIMER_LOOP_SIZE >= window.start + window.size)
        return (Decoded){.handler = GENERAL};
    const uint8_t *code = cartridge->rom + offset;
    Operation operation = operation_of(code[0]);
    Mode mode = mode_of(code[0]);
    Decoded in = {code[0], {instruction_size(mode) == 3 ? code[1] | code[2] << 8 : code[1]}};
    Delay delay = delay_loop(code, offset);
    if (mode == REL) {
        uint32_t target = offset + 2 + in.distance;
        in.penalty = branch_penalty(offset + 2, target);
        if (target - window.start >= window.size) in.handler = GENERAL;
    } else if (delay == UNTIL_TIMER) {
        in.handler = AWAIT_TIMER;
    } else if (delay && branch_penalty(offset + instruction_size(mode) + 2, offset) == 1) {
        in.handler = operation == DEX ? COUNT_X_DOWN : operation == DEY ? COUNT_Y_DOWN : DIVIDE;
        if (operation != SBC) in.operand = delay;
    } else if (operation >= STA && operation <= STY && mode == ZP && is_tia(in.operand)) {
        unsigned reg = ordinary_register(in.operand);
        in.handler = reg > VBLANK ? STORE_VIDEO + 3 * reg + operation - STA : GENERAL;
    }
    return in;
}

static uint16_t paired(uint16_t handler, uint16_t next) {
#define PAIR_CASE(first, second) case first * HANDLERS + second: return first##_##second;
    switch (handler * HANDLERS + next) {
        PAIRS(PAIR_CASE)
    default: return handler;
    }
}

void cpu_decode(Cartridge *cartridge) {
    Decoded *decoded = cartridge->decoded;
    for (uint32_t offset = 0; offset < ROM_MAX_SIZE; offset++)
        decoded[offset] = decode(cartridge, offset);
    for (uint32_t offset = 0; offset < ROM_MAX_SIZE - 3; offset++) {
        uint32_t next = offset + instruction_size(mode_of(cartridge->rom[offset]));
        decoded[offset].handler = paired(decoded[offset].handler, decoded[next].handler);
    }
}

/* Kept apart from the Machine so that the compiler can hold it in registers. */
typedef struct {
    Cpu cpu; /* but for its program counter */
    const Decoded *at;
    Machine *machine;
    uint32_t cycle;
    uint32_t *log_end;
    uint8_t reg, value; /* of a video write whose register was not known before it ran */
} Haste;

typedef enum { DONE, WRITES_VIDEO, LEFT_UNDONE } Outcome;

INLINE bool is_due(const Haste *in, unsigned cycles) {
    return UNLIKELY(in->cycle + cycles >= in->machine->haste.deadline);
}

INLINE bool is_in_window(const Haste *in, uint32_t address) {
    return address - in->machine->haste.first_address < in->machine->haste.size;
}

INLINE const Decoded *code_at(const Haste *in, uint32_t address) {
    return (const Decoded *)(in->machine->haste.code + address * sizeof(Decoded));
}

INLINE uint16_t program_counter(const Haste *in) {
    return ((uintptr_t)in->at - in->machine->haste.code) / sizeof(Decoded);
}

INLINE uint8_t *ram_at(const Haste *in, unsigned address) {
    return &in->machine->console.ram[address & 0x7f];
}

/* Whether two bytes from this address of page zero or one are both RAM. */
INLINE bool is_word_in_ram(uint8_t address) { return address - 0x80u < 0x7f; }

INLINE uint16_t word_in_ram(const Haste *in, uint8_t address) {
    uint16_t word;
    memcpy(&word, ram_at(in, address), 2);
    return word;
}

INLINE Outcome finish(Haste *in, Mode mode, unsigned cycles) {
    in->at += instruction_size(mode);
    in->cycle += cycles;
    return DONE;
}

INLINE void write_video(Haste *in, unsigned reg, uint8_t value) {
    Machine *machine = in->machine;
    if (reg == WSYNC) in->cycle = next_line_cycle(in->cycle);
    if (reg == WSYNC || reg == RSYNC) return;
    bool matters = !tia_is_redundant(machine, reg, value);
    unsigned event = tia_note_write(machine, reg, &value, in->cycle);
    if (event == OTHER_ACCESS) return;
    size_t words = tia_draft_entry(machine, in->log_end, in->cycle, event, value);
    if (reg >= COLUP0 && reg <= COLUBK) words = machine->colour_entry_size / sizeof *in->log_end;
    in->log_end += words * matters;
}

INLINE Outcome store(Haste *in, Mode mode, unsigned cycles, uint16_t address, uint8_t value) {
    Machine *machine = in->machine;
    if (LIKELY(is_ram(address))) {
        *ram_at(in, address) = value;
    } else if (is_tia(address) && (address & 0x3f) > VBLANK && !is_due(in, cycles)) {
        in->reg = ordinary_register(address);
        in->value = value;
        finish(in, mode, cycles);
        return WRITES_VIDEO;
    } else if ((address & 0x1f80) == 0x1000 && has_extra_ram(machine->cartridge->properties.type)) {
        machine->console.mapper.ram[address & 0x7f] = value;
    } else {
        return LEFT_UNDONE;
    }
    return finish(in, mode, cycles);
}

/* Negative if reading has effects that need the general interpreter. */
INLINE int load(Haste *in, Mode mode, unsigned cycles, uint16_t address, uint8_t bus) {
    Machine *machine = in->machine;
    bool in_page_zero = mode == ZP || mode == ZPX || mode == ZPY;
    if (!in_page_zero && LIKELY(is_in_window(in, address)))
        return *(const uint8_t *)(machine->haste.rom + address);
    if (LIKELY(is_ram(address))) return *ram_at(in, address);
    if (is_tia(address)) {
        if (!(address & 8) || is_due(in, cycles)) return -1;
        return tia_read_input(machine, address & 7, in->cycle + cycles, bus);
    }
    const Cartridge *cartridge = machine->cartridge;
    if (is_plain_rom(cartridge, address))
        return cartridge->rom[rom_offset(cartridge, machine->console.mapper.slice, address)];
    if ((address & 0x1f80) == 0x1080 && has_extra_ram(cartridge->properties.type))
        return machine->console.mapper.ram[address & 0x7f];
    if (mode == ABS && is_riot_register(address))
        return riot_read(&machine->console.riot, &machine->pins, address, in->cycle + cycles);
    if (mode == ABS && (address & 0x1fc0) == 0x1000) { /* Pitfall II's coprocessor */
        machine->console.cycle = in->cycle + cycles;
        return cartridge_read(&machine->console, cartridge, address);
    }
    return -1;
}

INLINE Outcome use_memory(Haste *in, Operation operation, Mode mode, unsigned cycles) {
    Cpu *cpu = &in->cpu;
    uint16_t base = instruction_size(mode) == 3 ? in->at->operand : (uint8_t)in->at->operand;
    uint8_t bus = instruction_size(mode) == 3 || mode == IZX || mode == IZY ? 0 : base;
    if (mode == IZX || mode == IZY) {
        uint8_t pointer = base + (mode == IZX ? cpu->x : 0);
        if (UNLIKELY(!is_word_in_ram(pointer))) return LEFT_UNDONE;
        base = word_in_ram(in, pointer);
    }
    bus |= base >> 8;
    uint16_t address = base;
    if (mode == ZPX || mode == ZPY) address = (uint8_t)(base + (mode == ZPX ? cpu->x : cpu->y));
    if (mode == ABX || mode == ABY || mode == IZY) {
        address += mode == ABX ? cpu->x : cpu->y;
        if (only_reads(operation)) cycles += (address ^ base) >> 8 & 1;
    }
    if (only_writes(operation))
        return store(in, mode, cycles, address, stored(cpu, operation, address));
    if (modifies(operation)) {
        if (UNLIKELY(!is_ram(address))) return LEFT_UNDONE;
        uint8_t value = modified(cpu, operation, *ram_at(in, address));
        use(cpu, operation, *ram_at(in, address) = value);
    } else if (!(operation == NOP && is_tia(address) && !is_due(in, cycles))) {
        int value = load(in, mode, cycles, address, bus);
        if (UNLIKELY(value < 0)) return LEFT_UNDONE;
        use(cpu, operation, value);
    }
    return finish(in, mode, cycles);
}

INLINE Outcome jump(Haste *in, Operation operation, Mode mode, unsigned cycles) {
    Cpu *cpu = &in->cpu;
    uint32_t target = in->at->operand;
    if (mode == IND || operation != JMP) {
        uint16_t pointer = mode == IND ? target : (uint8_t)(cpu->sp + (operation == RTS ? 1 : -1));
        if (UNLIKELY(pointer > 0xff || !is_word_in_ram(pointer))) return LEFT_UNDONE;
        if (operation != JSR) target = word_in_ram(in, pointer);
    }
    /* RTS reads the stack where it stands, and then the byte before the one that it returns to. */
    if (operation == RTS && UNLIKELY(!is_ram(cpu->sp) || !is_in_window(in, target++)))
        return LEFT_UNDONE;
    if (UNLIKELY(!is_in_window(in, target)) || is_due(in, 0)) return LEFT_UNDONE;
    if (operation == JSR) {
        uint16_t last_byte = program_counter(in) + 2;
        memcpy(ram_at(in, cpu->sp - 1), &last_byte, 2);
    }
    cpu->sp += operation == JSR ? -2 : operation == RTS ? 2 : 0;
    in->at = code_at(in, target);
    in->cycle += cycles;
    return DONE;
}

INLINE Outcome execute(Haste *in, Operation operation, Mode mode) {
    Cpu *cpu = &in->cpu;
    unsigned cycles = instruction_cycles(operation, mode);
    if (is_exotic(operation)) return LEFT_UNDONE;
    if (operation == JMP || operation == JSR || operation == RTS)
        return jump(in, operation, mode, cycles);
    if (operation == PHA || operation == PHP) {
        Outcome outcome =
            store(in, mode, cycles, 0x100 | cpu->sp, operation == PHA ? cpu->a : cpu_flags(cpu));
        if (outcome != LEFT_UNDONE) cpu->sp--;
        return outcome;
    }
    if (operation == PLA || operation == PLP) {
        if (UNLIKELY(!is_word_in_ram(cpu->sp))) return LEFT_UNDONE;
        uint8_t value = *ram_at(in, ++cpu->sp);
        if (operation == PLA) use(cpu, LDA, value);
        else cpu_set_flags(cpu, value);
    } else if (mode == REL) {
        if (is_taken(cpu, operation)) {
            if (is_due(in, 0)) return LEFT_UNDONE;
            in->cycle += in->at->penalty;
            in->at += in->at->distance;
        }
    } else if (mode == IMP) {
        change_registers(cpu, operation);
    } else if (mode == ACC) {
        use(cpu, LDA, modified(cpu, operation, cpu->a));
    } else if (mode == IMM) {
        use(cpu, operation, in->at->operand);
    } else {
        return use_memory(in, operation, mode, cycles);
    }
    return finish(in, mode, cycles);
}

INLINE Outcome store_video(Haste *in, Operation operation, unsigned reg) {
    unsigned cycles = instruction_cycles(operation, ZP);
    if (is_due(in, cycles)) return LEFT_UNDONE;
    finish(in, ZP, cycles);
    write_video(in, reg, stored(&in->cpu, operation, reg));
    return DONE;
}

INLINE Outcome handle(Haste *in, unsigned handler) {
    if (handler < GENERAL) return execute(in, operation_of(handler), mode_of(handler));
    return store_video(in, STA + (handler - STORE_VIDEO) % 3, (handler - STORE_VIDEO) / 3);
}

/* These let all rounds of a delay loop but the last pass at once. */

enum { DELAY_PERIOD = 5 };

INLINE uint8_t count_down(Haste *in, uint8_t counter) {
    uint8_t rounds = in->at->operand == UNTIL_ZERO ? counter - 1 : counter <= 0x80 ? counter : 0;
    in->cycle += DELAY_PERIOD * rounds;
    return counter - rounds;
}

INLINE void divide(Haste *in) {
    if (!in->cpu.carry || in->cpu.decimal) return;
    in->cycle += DELAY_PERIOD * (in->cpu.a / in->at->operand);
    in->cpu.a %= in->at->operand;
}

INLINE void await_timer(Haste *in, const uint8_t *code) {
    TimerLoop loop = timer_loop(code, program_counter(in));
    in->cycle += loop.period * riot_reads_within(&in->machine->console.riot,
                                                 in->cycle + TIMER_READ_CYCLES, loop.period,
                                                 loop.least, loop.most);
}

/* Runs from `at` to the first instruction that is left undone. It hardly calls, which leaves all
   of the processor's registers to the handlers. */
__attribute__((noinline)) static void run_handlers(Machine *machine, const Decoded *at) {
#define LABEL(handler) [handler] = &&handle_##handler,
#define OPCODE_LABEL(opcode, operation, mode) LABEL(opcode)
#define STORE_LABELS(reg) LABEL(STA_##reg) LABEL(STX_##reg) LABEL(STY_##reg)
#define PAIR_LABEL(first, second) LABEL(first##_##second)
#define WRITE_LABEL(reg) [reg] = &&write_##reg,
    static const void *const handlers[HANDLERS] = {
        [GENERAL] = &&leave, &&count_x_down, &&count_y_down, &&divide, &&await_timer,
        OPCODES(OPCODE_LABEL) REGISTERS(STORE_LABELS) PAIRS(PAIR_LABEL)};
    static const void *const writes[] = {REGISTERS(WRITE_LABEL)};

#define NEXT goto *handlers[in.at->handler];
#define RUN(step) \
    switch (step) { \
    case DONE: break; \
    case WRITES_VIDEO: goto *writes[in.reg]; \
    default: goto leave; \
    }
#define OPCODE_HANDLER(opcode, operation, mode) \
    handle_##opcode: RUN(execute(&in, operation, mode)) NEXT
#define STORE_HANDLER(operation, reg) \
    handle_##operation##_##reg: RUN(store_video(&in, operation, reg)) NEXT
#define REGISTER_HANDLERS(reg) \
    STORE_HANDLER(STA, reg) STORE_HANDLER(STX, reg) STORE_HANDLER(STY, reg) \
    write_##reg: write_video(&in, reg, in.value); NEXT
#define PAIR_HANDLER(first, second) \
    handle_##first##_##second: RUN(handle(&in, first)) RUN(handle(&in, second)) NEXT

    Haste in = {machine->console.cpu, at, machine, machine->console.cycle, machine->log_end, 0, 0};
    NEXT
    OPCODES(OPCODE_HANDLER)
    REGISTERS(REGISTER_HANDLERS)
    PAIRS(PAIR_HANDLER)
count_x_down:
    in.cpu.x = count_down(&in, in.cpu.x);
    goto *handlers[DEX_IMP];
count_y_down:
    in.cpu.y = count_down(&in, in.cpu.y);
    goto *handlers[DEY_IMP];
divide:
    divide(&in);
    RUN(execute(&in, SBC, IMM)) NEXT
await_timer: {
    const uint8_t *code = (const uint8_t *)(machine->haste.rom + program_counter(&in));
    await_timer(&in, code);
    goto *handlers[code[0]];
}
leave:
    in.cpu.pc = program_counter(&in);
    machine->console.cpu = in.cpu;
    machine->console.cycle = in.cycle;
    machine->log_end = in.log_end;
}

void cpu_run_decoded(Machine *machine) {
    const Cartridge *cartridge = machine->cartridge;
    const Console *console = &machine->console;
    while (!console->cpu.status && console->cycle < machine->careful_cycle) {
        uint32_t pc = console->cpu.pc;
        if (!is_plain_rom(cartridge, pc)) {
            cpu_run(machine, 500, true);
            continue;
        }
        uint32_t offset = rom_offset(cartridge, console->mapper.slice, pc);
        Window window = window_around(cartridge, offset);
        machine->haste.first_address = pc - (offset - window.start);
        machine->haste.size = window.size;
        machine->haste.rom = (uintptr_t)&cartridge->rom[offset] - pc;
        machine->haste.code = (uintptr_t)&cartridge->decoded[offset] - pc * sizeof(Decoded);
        machine->haste.deadline = tia_hasty_deadline(machine);
        run_handlers(machine, &cartridge->decoded[offset]);
        cpu_run(machine, 1, false);
    }
}
