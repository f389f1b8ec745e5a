/* console.c: wires the chips together, and runs them a frame at a time. */
#include <stdlib.h>

#include "controllers.h"
#include "cpu.h"
#include "tia.h"
#include "translate.h"

enum { ALE_SYSTEM_SEED = 4753849 };

/* Everything but the generator. */
static void copy_chips(Console *to, const Console *from) {
    memcpy(to, from, offsetof(Console, random));
}

/* Time starts again with each frame, but the beam keeps its place on the line. */
static void start_frame(Console *console, const Properties *properties) {
    Tia *tia = &console->tia;
    console->origin = console->cycle % LINE_CYCLES;
    uint32_t past = console->cycle - console->origin;
    console->cycle -= past;
    console->riot.set_at -= past;
    console->riot.acknowledged_at -= past;
    if (properties->type == CARTRIDGE_DPC) console->mapper.dpc.music_cycle -= past;
    tia->charging_since -= past;
    tia->vsync_clock -= 3 * past;
    tia->hmove_clock -= 3 * past;
    tia->top_line = properties->first_line;
    tia->drawn_to = properties->first_line * LINE_CLOCKS;
    tia->colour_loss = properties->format == FORMAT_PAL && tia->last_frame_lines & 1;
    tia->greyed = false;
    console->buffer ^= 1;
}

static void start_machine(Machine *machine, const Console *console, bool careful) {
    copy_chips(&machine->console, console);
    const Tia *tia = &console->tia;
    memcpy(machine->written, tia->registers, sizeof machine->written);
    memcpy(machine->written_old, tia->old_graphics, 2);
    machine->written_old[OLD_BALL] = tia->old_ball;
    machine->colour_entry_size = machine->beam.rows ? sizeof *machine->log : 0;
    machine->careful = careful;
    machine->log_end = machine->log;
    tia_plan_careful_cycle(machine);
    tia_plan_inputs(machine, tia->registers[VBLANK]);
    machine->cartridge->beam->begin(machine);
}

static void stop_machine(Machine *machine, Console *console) {
    machine->cartridge->beam->end(machine);
    copy_chips(console, &machine->console);
    memcpy(&console->tia.registers[COLUP0], &machine->written[COLUP0], 4);
    memcpy(&console->tia.registers[HMP0], &machine->written[HMP0], MOVABLE_OBJECTS);
}

/* ALE dims the lines that an unfinished frame has not reached. Only a jammed CPU stops so early. */
static void grey_out(const Console *console, const Properties *properties, Screens *screens,
                     bool draw) {
    uint32_t line = console->tia.lines, top = properties->first_line, height = properties->height;
    if (line >= top + height) return;
    /* It must not happen twice, so it waits if the caller may have to run this frame again. */
    if (!draw || screens->stale[0] || screens->stale[1]) {
        screens->stale[console->buffer] = height * SCREEN_WIDTH;
        return;
    }
    for (uint32_t row = line < top ? 0 : line - top; row < height; row++) {
        uint8_t *pixels = screens->pixels[console->buffer][row];
        for (int x = 0; x < SCREEN_WIDTH; x++) pixels[x] = (pixels[x] & 0x0f) >> 1;
    }
    screens_overwritten(screens);
}

/* Returns whether the frame ended within its 25,000 instructions. If not, or if that is in doubt,
   the machine is left in no useful state. */
static bool run_hastily(Machine *machine) {
    const Console *console = &machine->console;
    if (machine->cartridge->translation) translation_run(machine);
    else cpu_run_decoded(machine);
    /* Instructions have not been counted, but each has taken at least two cycles. */
    while (!console->cpu.status && console->cycle <= 2 * MAX_INSTRUCTIONS)
        cpu_run(machine, 500, false);
    return console->cpu.status == CPU_FRAME_ENDED && console->cycle <= 2 * MAX_INSTRUCTIONS;
}

bool console_run_frame(Console *console, const Cartridge *cartridge, const Controls *controls,
                       Screens *screens, bool draw) {
    const Properties *properties = &cartridge->properties;
    if (!console->mid_frame) start_frame(console, properties);
    console->cpu.status &= CPU_JAMMED;

    Machine machine;
    machine.cartridge = cartridge;
    machine.pins = read_controls(controls, properties);
    machine.beam.rows = draw ? screens->pixels[console->buffer] : NULL;
    machine.beam.sources = screens->sources[console->buffer];
    machine.beam.changed = screens->changed[console->buffer];
    start_machine(&machine, console, console->mid_frame);
    if (!console->cpu.status) {
        /* Only a frame that ends by a write can be run in haste. Any other is run again. */
        if (machine.careful || !run_hastily(&machine)) {
            start_machine(&machine, console, true);
            cpu_run(&machine, MAX_INSTRUCTIONS, false);
        }
    }
    stop_machine(&machine, console);

    uint32_t *stale = &screens->stale[console->buffer];
    if (machine.beam.reach >= *stale) *stale = draw ? 0 : machine.beam.reach;

    Tia *tia = &console->tia;
    tia->lines = console->cycle / LINE_CYCLES;
    console->mid_frame = !(console->cpu.status & CPU_FRAME_ENDED);
    if (!console->mid_frame) tia->last_frame_lines = tia->lines;
    else if (!tia->greyed) grey_out(console, properties, screens, draw);
    tia->greyed = console->mid_frame;
    return !*stale;
}

void screens_overwritten(Screens *screens) {
    memset(screens->changed, 1, sizeof screens->changed);
    memset(screens->sources, 0, sizeof screens->sources);
}

static void clear_screens(Screens *screens) {
    memset(screens, 0, offsetof(Screens, sources));
    screens_overwritten(screens);
}

void console_reset(Console *console, const Cartridge *cartridge, Screens *screens) {
    console->cycle = console->origin = 0;
    riot_reset(console);
    tia_reset(&console->tia);
    cartridge_reset(console, cartridge);
    uint8_t low = cartridge_read(console, cartridge, 0xfffc);
    console->bus = cartridge_read(console, cartridge, 0xfffd);
    console->cpu =
        (Cpu){.pc = low | console->bus << 8, .nz = 1, .sp = 0xff, .opcode = console->cpu.opcode};
    clear_screens(screens);
}

void console_power_on(Console *console, const Cartridge *cartridge, Screens *screens) {
    memcpy(console, &cartridge->powered_on, sizeof *console);
    clear_screens(screens);
}

uint8_t console_peek(Console *console, uint16_t address) {
    if (is_ram(address)) return console->bus = console->ram[address & 0x7f];
    return console->bus = (address & 0x1f80) == 0x1080 ? console->mapper.ram[address & 0x7f] : 0;
}

static void set_format(Cartridge *cartridge, VideoFormat format) {
    cartridge->properties.format = format;
    cartridge->late_cycle = (format == FORMAT_PAL ? 343 : 291) * LINE_CYCLES;
}

/* ALE runs a second of the game, and calls it PAL if half of the later frames are long. */
static VideoFormat detect_format(Cartridge *cartridge, Screens *screens) {
    Console *console = &cartridge->powered_on;
    Controls controls = {.difficulty = cartridge->properties.difficulty};
    int long_frames = 0;
    set_format(cartridge, FORMAT_NTSC);
    console_reset(console, cartridge, screens);
    for (int frame = 0; frame < 60; frame++) {
        console_run_frame(console, cartridge, &controls, screens, false);
        long_frames += frame >= 30 && console->tia.lines > 285;
    }
    return long_frames >= 15 ? FORMAT_PAL : FORMAT_NTSC;
}

static void power_on(Cartridge *cartridge, Screens *screens) {
    Console *console = &cartridge->powered_on;
    Properties *properties = &cartridge->properties;
    mersenne_seed(&console->random, ALE_SYSTEM_SEED);
    for (int i = 0; i < 128; i++) console->ram[i] = mersenne_next(&console->random);
    riot_reset(console);
    console->mapper.dpc.random = properties->type == CARTRIDGE_DPC;
    VideoFormat format = properties->format;
    set_format(cartridge, format == FORMAT_DETECT ? detect_format(cartridge, screens) : format);
    if (properties->format == FORMAT_PAL && properties->height == 210) properties->height = 250;
    console_reset(console, cartridge, screens);
}

static bool suits(size_t size, const Properties *properties) {
    if (properties->first_line < 0 || properties->first_line > 64 || properties->height < 1 ||
        properties->height > SCREEN_MAX_HEIGHT || (uint32_t)properties->format > FORMAT_PAL)
        return false;
    switch (properties->type) {
    case CARTRIDGE_2K: return size == 2048 || size == 4096; /* some files hold the ROM twice */
    case CARTRIDGE_4K: return size == 4096 || size == 8192;
    case CARTRIDGE_F8:
    case CARTRIDGE_F8SC:
    case CARTRIDGE_E0:
    case CARTRIDGE_FE: return size == 8192;
    case CARTRIDGE_F6: case CARTRIDGE_F6SC: return size == 16384;
    case CARTRIDGE_DPC: return size >= 10240 && size <= 10496;
    default: return false;
    }
}

static void choose_kernels(Cartridge *cartridge) {
    uint8_t *without = &cartridge->properties.without;
    cartridge->beam = &beam_portable;
#ifdef HAS_AVX2_BEAM
    if (!(*without & WITHOUT_VECTORS) && __builtin_cpu_supports("avx2") &&
        __builtin_cpu_supports("bmi2"))
        cartridge->beam = &beam_avx2;
#endif
    if (cartridge->beam == &beam_portable) *without |= WITHOUT_VECTORS;
    if (!(*without & WITHOUT_TRANSLATION)) cartridge->translation = translation_create(cartridge);
    if (cartridge->translation) return;
    *without |= WITHOUT_TRANSLATION;
    cpu_decode(cartridge);
}

Cartridge *cartridge_create(const uint8_t *rom, size_t size, const Properties *properties) {
    if (!suits(size, properties)) return NULL;
    Cartridge *cartridge = calloc(1, sizeof *cartridge);
    Screens *screens = malloc(sizeof *screens);
    if (!cartridge || !screens) {
        free(cartridge);
        free(screens);
        return NULL;
    }
    int32_t type = properties->type;
    memcpy(cartridge->rom, rom, size);
    if (type == CARTRIDGE_2K) memcpy(cartridge->rom + 2048, rom, 2048);
    cartridge->properties = *properties;
    cartridge->bank_by_address = type == CARTRIDGE_FE ? 0x1000 : 0;
    cartridge->plain_start = has_extra_ram(type) ? 0x100 : type == CARTRIDGE_DPC ? 0x80 : 0;
    uint32_t banks = switched_banks(type), plain_end = banks ? 0xffa - banks : 0x1000;
    if (type == CARTRIDGE_E0) plain_end = 0xfe0;
    if (type == CARTRIDGE_DPC) plain_end = 0xfc0;
    cartridge->plain_size = plain_end - cartridge->plain_start;
    choose_kernels(cartridge);
    power_on(cartridge, screens);
    free(screens);
    return cartridge;
}

void cartridge_destroy(Cartridge *cartridge) {
    if (cartridge) translation_destroy(cartridge->translation);
    free(cartridge);
}

const Properties *cartridge_properties(const Cartridge *cartridge) {
    return &cartridge->properties;
}
