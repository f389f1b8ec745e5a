/* cpu.c: the 6507, interpreted.

   As in ALE, an instruction's cycles pass before it reads or writes, and it makes none of the real
   chip's dummy accesses but those to the stack.
*/
#include "cpu.h"
#include "cpu_arithmetic.h"
#include "tia.h"

/* Kept apart from the Machine so that the compiler can hold it in registers. */
typedef struct {
    Cpu cpu;
    Machine *machine;
    uint32_t cycle;
    int32_t instructions; /* left to run */
    uint16_t operand;     /* the bytes after the opcode */
    uint8_t bus;
    /* An instruction that starts in this range of addresses lies whole at `window + pc`. */
    uint32_t window_start, window_size;
    uintptr_t window;
} Interpreter;

INLINE void spend(Interpreter *in, unsigned cycles) { in->cycle += cycles; }

INLINE uint8_t load(Interpreter *in, uint16_t address) {
    Console *console = &in->machine->console;
    const Cartridge *cartridge = in->machine->cartridge;
    if (is_ram(address)) return in->bus = console->ram[address & 0x7f];
    if (LIKELY(is_plain_rom(cartridge, address)))
        return in->bus = cartridge->rom[rom_offset(cartridge, console->mapper.slice, address)];
    if (address & 0x1000) in->window_size = 0; /* banks may switch */
    console->bus = in->bus;
    console->cycle = in->cycle;
    return in->bus = bus_read(in->machine, address);
}

INLINE void store(Interpreter *in, uint16_t address, uint8_t value, bool after_write) {
    Console *console = &in->machine->console;
    in->bus = value;
    if (is_ram(address)) {
        console->ram[address & 0x7f] = value;
        return;
    }
    if (address & 0x1000) in->window_size = 0;
    console->cycle = in->cycle;
    bus_write(in->machine, address, value, after_write);
    in->cycle = console->cycle;
    if (UNLIKELY(console->cpu.status)) in->instructions = 0;
}

/* Most video writes wait for the next line or change nothing. That holds only while the next access
   is some cycles off, which it is not if the next opcode comes from the video chip too. */
INLINE void store_to_page_zero(Interpreter *in, uint8_t address, uint8_t value) {
    if (address < 0x40 && in->cycle < in->machine->careful_cycle && !is_tia(in->cpu.pc)) {
        in->bus = value;
        if (address == WSYNC) in->cycle = next_line_cycle(in->cycle);
        if (address == WSYNC || tia_is_redundant(in->machine, address, value)) return;
    }
    store(in, address, value, false);
}

INLINE uint8_t fetch(Interpreter *in) { return load(in, in->cpu.pc++); }

INLINE uint16_t load_word(Interpreter *in, uint16_t low_address, uint16_t high_address) {
    uint8_t low = load(in, low_address);
    return low | load(in, high_address) << 8;
}

INLINE void push(Interpreter *in, uint8_t value, bool after_write) {
    store(in, 0x100 | in->cpu.sp--, value, after_write);
}

INLINE void touch_stack(Interpreter *in) { load(in, 0x100 | in->cpu.sp); }
INLINE uint8_t pull(Interpreter *in) { return load(in, 0x100 | ++in->cpu.sp); }

INLINE void push_pc(Interpreter *in) {
    push(in, in->cpu.pc >> 8, false);
    push(in, in->cpu.pc & 0xff, true);
}

INLINE void pull_pc(Interpreter *in) {
    uint8_t low = pull(in);
    in->cpu.pc = low | pull(in) << 8;
}

INLINE uint16_t indexed(Interpreter *in, Operation operation, uint16_t base, uint8_t index) {
    if (only_reads(operation)) spend(in, ((base & 0xff) + index) >> 8);
    return base + index;
}

INLINE uint16_t operand_address(Interpreter *in, Operation operation, Mode mode) {
    const Cpu *cpu = &in->cpu;
    uint16_t pointer = instruction_size(mode) == 3 ? in->operand : in->operand & 0xff;
    switch (mode) {
    case ZPX: return (pointer + cpu->x) & 0xff;
    case ZPY: return (pointer + cpu->y) & 0xff;
    case ABX: return indexed(in, operation, pointer, cpu->x);
    case ABY: return indexed(in, operation, pointer, cpu->y);
    case IND: return load_word(in, pointer, (pointer & 0xff00) | ((pointer + 1) & 0xff));
    /* In ALE a pointer at $FF has its high byte at $100, not at $00. */
    case IZX: pointer = (pointer + cpu->x) & 0xff; return load_word(in, pointer, pointer + 1);
    case IZY: return indexed(in, operation, load_word(in, pointer, pointer + 1), cpu->y);
    default: return pointer;
    }
}

/* If the code at `pc` only waits for the timer, lets up to `most` of its rounds pass at once. */
static uint32_t skip_timer_loop(Machine *machine, uint16_t pc, uint32_t most) {
    Console *console = &machine->console;
    const Cartridge *cartridge = machine->cartridge;
    uint8_t code[TIMER_LOOP_SIZE];
    for (int i = 0; i < TIMER_LOOP_SIZE; i++) {
        if (!is_plain_rom(cartridge, pc + i)) return 0;
        code[i] = cartridge->rom[rom_offset(cartridge, console->mapper.slice, pc + i)];
    }
    TimerLoop loop = timer_loop(code, pc);
    if (!loop.period) return 0;
    uint32_t rounds = riot_reads_within(&console->riot, console->cycle + TIMER_READ_CYCLES,
                                        loop.period, loop.least, loop.most);
    if (rounds > most) rounds = most;
    console->cycle += rounds * loop.period;
    return rounds;
}

INLINE void branch(Interpreter *in, bool taken) {
    int8_t distance = (int8_t)in->operand;
    if (!taken) return;
    uint16_t target = in->cpu.pc + distance;
    spend(in, (target ^ in->cpu.pc) >> 8 ? 2 : 1);
    in->cpu.pc = target;
    /* One real read must follow the skipped ones, to leave its value in the registers. */
    if (UNLIKELY(distance == -TIMER_LOOP_SIZE) && in->instructions > 2) {
        in->machine->console.cycle = in->cycle;
        in->instructions -= 2 * skip_timer_loop(in->machine, target, (in->instructions - 1) / 2);
        in->cycle = in->machine->console.cycle;
    }
}

INLINE void execute_implied(Interpreter *in, Operation operation) {
    Cpu *cpu = &in->cpu;
    switch (operation) {
    case JSR:
        touch_stack(in);
        push_pc(in);
        cpu->pc = (in->operand & 0xff) | fetch(in) << 8;
        break;
    case BRK:
        fetch(in);
        push_pc(in);
        push(in, cpu_flags(cpu), true);
        cpu->interrupt = 1;
        cpu->pc = load_word(in, 0xfffe, 0xffff);
        break;
    case RTS: touch_stack(in); pull_pc(in); fetch(in); break;
    case RTI: touch_stack(in); cpu_set_flags(cpu, pull(in)); pull_pc(in); break;
    case PHA: push(in, cpu->a, false); break;
    case PHP: push(in, cpu_flags(cpu), false); break;
    case PLA: touch_stack(in); cpu->nz = cpu->a = pull(in); break;
    case PLP: touch_stack(in); cpu_set_flags(cpu, pull(in)); break;
    case JAM:
        in->machine->console.cpu.status |= CPU_JAMMED;
        in->instructions = 0;
        break;
    default: change_registers(cpu, operation); break;
    }
}

/* JSR reads its last byte only after it has used the stack. */
INLINE unsigned bytes_fetched_first(Operation operation, Mode mode) {
    return operation == JSR ? 2 : instruction_size(mode);
}

INLINE void execute(Interpreter *in, Operation operation, Mode mode) {
    Cpu *cpu = &in->cpu;
    unsigned fetched = bytes_fetched_first(operation, mode);
    cpu->pc += fetched;
    in->bus = fetched == 1 ? cpu->opcode : fetched == 2 ? in->operand & 0xff : in->operand >> 8;
    spend(in, instruction_cycles(operation, mode));
    if (mode == REL) {
        branch(in, is_taken(cpu, operation));
    } else if (mode == IMP || operation == JSR) {
        execute_implied(in, operation);
    } else if (mode == ACC) {
        cpu->nz = cpu->a = modified(cpu, operation, cpu->a);
    } else if (mode == IMM) {
        use(cpu, operation, in->operand & 0xff);
    } else {
        uint16_t address = operand_address(in, operation, mode);
        if (operation == JMP) {
            cpu->pc = address;
        } else if (only_writes(operation)) {
            uint8_t value = stored(cpu, operation, address);
            if (mode == ZP) store_to_page_zero(in, address, value);
            else store(in, address, value, false);
        } else {
            uint8_t value = load(in, address);
            if (modifies(operation))
                store(in, address, value = modified(cpu, operation, value), false);
            use(cpu, operation, value);
        }
    }
}

/* Moves the window to the program counter, or closes it if that is neither in ROM nor in RAM. */
INLINE void move_window(Interpreter *in) {
    const Cartridge *cartridge = in->machine->cartridge;
    const Console *console = &in->machine->console;
    uint32_t pc = in->cpu.pc, start = pc & ~0x7fu, end = start + 0x80;
    const uint8_t *code = &console->ram[pc & 0x7f];
    if (is_plain_rom(cartridge, pc)) {
        code = &cartridge->rom[rom_offset(cartridge, console->mapper.slice, pc)];
        start = (pc & 0xf000) + cartridge->plain_start;
        end = start + cartridge->plain_size;
        if (cartridge->properties.type == CARTRIDGE_E0) {
            start = pc & ~0x3ffu;
            if (end > start + 0x400) end = start + 0x400;
        }
    } else if (!is_ram(pc)) {
        end = start + 2;
    }
    in->window = (uintptr_t)code - pc;
    in->window_start = start;
    in->window_size = end - start - 2;
}

INLINE bool is_in_window(const Interpreter *in) {
    return in->cpu.pc - in->window_start < in->window_size;
}

/* For code in places where reading has effects. */
INLINE void fetch_through_bus(Interpreter *in) {
    uint8_t opcode = in->cpu.opcode = load(in, in->cpu.pc);
    Operation operation = operation_of(opcode);
    unsigned cycles = instruction_cycles(operation, mode_of(opcode));
    in->cycle += cycles;
    in->operand = 0;
    for (unsigned i = 1; i < bytes_fetched_first(operation, mode_of(opcode)); i++)
        in->operand |= load(in, in->cpu.pc + i) << 8 * (i - 1);
    in->cycle -= cycles;
}

void cpu_run(Machine *machine, int32_t instructions, bool until_in_rom) {
    Console *console = &machine->console;
    Interpreter in = {console->cpu, machine, console->cycle, instructions, .bus = console->bus};
    while (in.instructions > 0) {
        if (UNLIKELY(!is_in_window(&in))) {
            if (until_in_rom && in.instructions < instructions &&
                is_plain_rom(machine->cartridge, in.cpu.pc))
                break;
            move_window(&in);
        }
        if (LIKELY(is_in_window(&in))) {
            const uint8_t *code = (const uint8_t *)(in.window + in.cpu.pc);
            in.cpu.opcode = code[0];
            in.operand = code[1] | code[2] << 8;
        } else {
            fetch_through_bus(&in);
        }
        in.instructions--;
        switch (in.cpu.opcode) {
#define CASE(opcode, operation, mode) case opcode: execute(&in, operation, mode); break;
            OPCODES(CASE)
#undef CASE
        }
    }
    in.cpu.status = console->cpu.status;
    console->cpu = in.cpu;
    console->cycle = in.cycle;
    console->bus = in.bus;
}
