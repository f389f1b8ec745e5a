/* cpu_arithmetic.h: what instructions do to values and flags. Decimal mode follows ALE's rules. */
#pragma once

#include "cpu.h"

INLINE int from_decimal(uint8_t digits) { return 10 * (digits >> 4) + (digits & 15); }
INLINE uint8_t to_decimal(uint8_t number) { return (number / 10 % 10) << 4 | number % 10; }

INLINE void set_decimal_result(Cpu *cpu, uint8_t result, uint8_t operand) {
    cpu->overflow = ((cpu->a ^ result) & (operand ^ result)) >> 7;
    cpu->nz = cpu->a = result;
}

INLINE void add_binary(Cpu *cpu, uint8_t operand) {
    unsigned sum = cpu->a + operand + cpu->carry;
    cpu->carry = sum >> 8;
    cpu->overflow = ((cpu->a ^ sum) & (operand ^ sum)) >> 7 & 1;
    cpu->nz = cpu->a = sum & 0xff;
}

INLINE void add(Cpu *cpu, uint8_t operand) {
    if (LIKELY(!cpu->decimal)) {
        add_binary(cpu, operand);
        return;
    }
    int sum = from_decimal(cpu->a) + from_decimal(operand) + cpu->carry;
    cpu->carry = sum > 99;
    set_decimal_result(cpu, to_decimal(sum & 0xff), operand);
}

INLINE void subtract(Cpu *cpu, uint8_t operand) {
    if (LIKELY(!cpu->decimal)) {
        add_binary(cpu, ~operand);
        return;
    }
    int borrow = !cpu->carry, difference = from_decimal(cpu->a) - from_decimal(operand) - borrow;
    if (difference < 0) difference += 100;
    cpu->carry = cpu->a >= operand + borrow;
    /* Digits above 9 can leave it negative, and then ALE converts it the wrong way. */
    set_decimal_result(
        cpu, difference < 0 ? from_decimal(difference & 0xff) : to_decimal(difference), operand);
}

INLINE uint8_t compare(Cpu *cpu, uint8_t left, uint8_t right) {
    cpu->carry = left >= right;
    return cpu->nz = (left - right) & 0xff;
}

INLINE void and_then_rotate(Cpu *cpu, uint8_t operand) {
    uint8_t both = cpu->a & operand;
    cpu->nz = cpu->a = both >> 1 | cpu->carry << 7;
    cpu->overflow = (both ^ cpu->a) >> 6 & 1;
    cpu->carry = both >> 7;
    if (!cpu->decimal) return;
    if ((both & 0x0f) >= 0x05) cpu->a = (cpu->a & 0xf0) | ((cpu->a + 6) & 0x0f);
    cpu->carry = both >= 0x50;
    if (cpu->carry) cpu->a += 0x60;
}

/* What an instruction does with a value that it has read, or has just modified. */
INLINE void use(Cpu *cpu, Operation operation, uint8_t value) {
    const uint8_t unstable_bits = 0xee;
    switch (operation) {
    case LDA: cpu->nz = cpu->a = value; break;
    case LDX: cpu->nz = cpu->x = value; break;
    case LDY: cpu->nz = cpu->y = value; break;
    case LAX: cpu->nz = cpu->a = cpu->x = value; break;
    case LAS: cpu->nz = cpu->a = cpu->x = cpu->sp &= value; break;
    case ORA: case SLO: cpu->nz = cpu->a |= value; break;
    case AND: case RLA: cpu->nz = cpu->a &= value; break;
    case EOR: case SRE: cpu->nz = cpu->a ^= value; break;
    case ADC: case RRA: add(cpu, value); break;
    case SBC: case ISB: subtract(cpu, value); break;
    case CMP: case DCP: compare(cpu, cpu->a, value); break;
    case CPX: compare(cpu, cpu->x, value); break;
    case CPY: compare(cpu, cpu->y, value); break;
    case SBX: cpu->x = compare(cpu, cpu->a & cpu->x, value); break;
    case ARR: and_then_rotate(cpu, value); break;
    case ANE: cpu->nz = cpu->a = (cpu->a | unstable_bits) & cpu->x & value; break;
    case LXA: cpu->nz = cpu->a = cpu->x = (cpu->a | unstable_bits) & value; break;
    case BIT:
        cpu->nz = value << 8 | (cpu->a & value);
        cpu->overflow = value >> 6 & 1;
        break;
    case ANC:
        cpu->nz = cpu->a &= value;
        cpu->carry = cpu->a >> 7;
        break;
    case ASR:
        cpu->carry = cpu->a & value & 1;
        cpu->nz = cpu->a = (cpu->a & value) >> 1;
        break;
    case NOP: break;
    default: cpu->nz = value; break;
    }
}

INLINE uint8_t modified(Cpu *cpu, Operation operation, uint8_t value) {
    uint8_t carry = cpu->carry;
    switch (operation) {
    case ASL: case SLO: cpu->carry = value >> 7; return value << 1;
    case ROL: case RLA: cpu->carry = value >> 7; return value << 1 | carry;
    case LSR: case SRE: cpu->carry = value & 1; return value >> 1;
    case ROR: case RRA: cpu->carry = value & 1; return value >> 1 | carry << 7;
    case DEC: case DCP: return value - 1;
    default: return value + 1;
    }
}

INLINE uint8_t stored(Cpu *cpu, Operation operation, uint16_t address) {
    uint8_t next_page = (address >> 8) + 1;
    switch (operation) {
    case STA: return cpu->a;
    case STX: return cpu->x;
    case STY: return cpu->y;
    case SAX: return cpu->a & cpu->x;
    case SHS: return (cpu->sp = cpu->a & cpu->x) & next_page;
    case SHA: return cpu->a & cpu->x & next_page;
    case SHX: return cpu->x & next_page;
    default: return cpu->y & next_page;
    }
}

INLINE void change_registers(Cpu *cpu, Operation operation) {
    switch (operation) {
    case TAX: cpu->nz = cpu->x = cpu->a; break;
    case TAY: cpu->nz = cpu->y = cpu->a; break;
    case TXA: cpu->nz = cpu->a = cpu->x; break;
    case TYA: cpu->nz = cpu->a = cpu->y; break;
    case TSX: cpu->nz = cpu->x = cpu->sp; break;
    case TXS: cpu->sp = cpu->x; break;
    case INX: cpu->nz = ++cpu->x; break;
    case INY: cpu->nz = ++cpu->y; break;
    case DEX: cpu->nz = --cpu->x; break;
    case DEY: cpu->nz = --cpu->y; break;
    case CLC: case SEC: cpu->carry = operation == SEC; break;
    case CLI: case SEI: cpu->interrupt = operation == SEI; break;
    case CLD: case SED: cpu->decimal = operation == SED; break;
    case CLV: cpu->overflow = 0; break;
    default: break;
    }
}

INLINE bool is_taken(const Cpu *cpu, Operation branch) {
    switch (branch) {
    case BPL: return !is_negative(cpu);
    case BMI: return is_negative(cpu);
    case BVC: return !cpu->overflow;
    case BVS: return cpu->overflow;
    case BCC: return !cpu->carry;
    case BCS: return cpu->carry;
    case BNE: return !is_zero(cpu);
    default: return is_zero(cpu);
    }
}
