/* translate.c: finds a ROM's code, lays it out in blocks, and runs them. */
#define _DEFAULT_SOURCE
#include "translate.h"

#if defined(__x86_64__) && (defined(__unix__) || defined(__APPLE__))
#include <stdlib.h>
#include <sys/mman.h>

#include "translate_instruction.h"

enum {
    PAGE = 4096,
    HALF_SIZE = 8 << 20,
    MEMORY_SIZE = 2 * HALF_SIZE + PLACES * sizeof(uint32_t),
    BATCH_INSTRUCTIONS = 16384, /* once this many are found, no more jumps are followed */
    BATCH_ROOM = 2 * BATCH_INSTRUCTIONS + 4 * BLOCK_INSTRUCTIONS,
    INSTRUCTION_BYTES = 256, /* more than any instruction takes in either half */
};

/* All code that can be reached from one place, and has not been translated before. */
typedef struct {
    Emitter emitter;
    uint8_t marks[PLACES];
    uint32_t instructions, start_count, link_count;
    Place starts[BATCH_ROOM];
    uint8_t *blocks[BATCH_ROOM];
    struct {
        uint8_t *jump;
        Place target;
    } links[BATCH_ROOM];
} Batch;

enum { SEEN = 1, STARTS_BLOCK = 2 };

static const uint8_t *earlier_block(const Translation *translation, Place place) {
    uint32_t offset = atomic_load_explicit(&translation->blocks[place], memory_order_acquire);
    return offset ? translation->memory + offset : NULL;
}

static bool starts_block(const Batch *batch, Place place) {
    return batch->marks[place] & STARTS_BLOCK || earlier_block(batch->emitter.translation, place);
}

static void add_start(Batch *batch, Place place) {
    if (place == NOWHERE || starts_block(batch, place)) return;
    batch->marks[place] |= STARTS_BLOCK;
    batch->starts[batch->start_count++] = place;
}

/* Marks the instructions of the block at `place`, and adds the blocks that it leads to. */
static void explore(Batch *batch, Place place) {
    int instructions = 0, wsyncs = 0;
    bool in_delay = false;
    while (!(batch->marks[place] & SEEN)) {
        Instruction in = decode(batch->emitter.cartridge, place);
        batch->marks[place] |= SEEN;
        batch->instructions++;
        add_start(batch, in.target);
        place = in.next;
        if (place == NOWHERE || starts_block(batch, place)) return;
        wsyncs += only_writes(in.operation) && is_tia(in.operand) && (in.operand & 0x3f) == WSYNC;
        if (in.operation == JSR || in_delay || ++instructions == BLOCK_INSTRUCTIONS ||
            wsyncs == BLOCK_WSYNCS)
            break;
        in_delay = delay_at(&in) != NO_DELAY;
    }
    add_start(batch, place);
}

static void jump_to(Batch *batch, Condition condition, Place target) {
    batch->links[batch->link_count].jump = x_jump(batch->emitter.hot, condition, NULL);
    batch->links[batch->link_count++].target = target;
}

/* Blocks meet with nothing owed, and N and Z in their own register. */
static void settle(Emitter *e, int32_t cycles) {
    settle_nz(e);
    add_cycles(e->hot, e->owed + cycles);
    e->owed = 0;
}

/* Returns the place at which the code goes on, or NOWHERE if it has jumped away. */
static Place emit_instruction(Batch *batch, Place place) {
    Emitter *e = &batch->emitter;
    const Instruction *in = &e->in;
    e->in = decode(e->cartridge, place);
    e->cycles = instruction_cycles(in->operation, in->mode);
    e->resume_count = 0;
    if (needs_interpreter(e)) {
        call_interpreter(e, e->hot);
        set_nz(e, NZ, false);
    } else if (is_branch(in->operation)) {
        int32_t penalty = branch_penalty(in->next_pc, in->target & 0xffff);
        Register nz = e->nz;
        settle(e, e->cycles + penalty);
        e->nz = nz;
        jump_to(batch, branch_condition(e), in->target);
        set_nz(e, NZ, false);
        e->owed = -penalty - e->cycles;
    } else if (in->operation == JMP || in->operation == JSR || in->operation == RTS) {
        prepare_jump(e);
        settle(e, e->cycles);
        if (in->target == NOWHERE) x_jump_register(e->hot, RAX);
        return in->target;
    } else {
        emit_operation(e);
        for (int i = 0; i < e->resume_count; i++) x_link(e->resumes[i], e->hot->at);
        if (e->resume_count) e->flags_show_nz = false;
    }
    e->owed += e->cycles;
    return in->next;
}

static void emit_block(Batch *batch, Place place, Place following) {
    Emitter *e = &batch->emitter;
    bool explored = batch->marks[place] & SEEN;
    x_arithmetic(e->hot, DWORD, X_CMP, direct(TIME), direct(DEADLINE));
    x_jump(e->hot, explored ? IF_NOT_BELOW : ALWAYS, e->cold->at);
    x_load(e->cold, DWORD, RSI, constant(place & 0xffff));
    x_jump(e->cold, ALWAYS, e->translation->leave);
    if (!explored) return;
    e->owed = 0;
    set_nz(e, NZ, false);
    do place = emit_instruction(batch, place);
    while (place != NOWHERE && !starts_block(batch, place));
    if (place == NOWHERE) return;
    settle(e, 0);
    if (place != following) jump_to(batch, ALWAYS, place);
}

static int compare_places(const void *a, const void *b) {
    return *(const Place *)a - *(const Place *)b;
}

/* Makes what was written since `start` executable. Writing goes on in the next page, but at the
   same place within it, so that short batches do not compete for the same cache lines. */
static bool seal(Code *code, uint8_t *start) {
    uint8_t *first_page = start - (uintptr_t)start % PAGE;
    size_t size = (code->at - first_page) / PAGE * PAGE + PAGE;
    code->at += PAGE;
    return !mprotect(first_page, size, PROT_READ | PROT_EXEC);
}

/* RTS reads the byte before the one that it returns to, so blocks are listed only where that is
   harmless. */
static bool can_be_listed(const Cartridge *cartridge, Place place) {
    return place != NOWHERE && is_plain_rom(cartridge, (place - 1) & 0xffff);
}

static bool emit_batch(Translation *translation, Batch *batch) {
    uint8_t *hot = translation->hot.at, *cold = translation->cold.at;
    ptrdiff_t most = 2 * PAGE + (ptrdiff_t)batch->instructions * INSTRUCTION_BYTES;
    if (translation->memory + HALF_SIZE - hot < most ||
        translation->memory + 2 * HALF_SIZE - cold < most)
        return false;
    uint32_t count = batch->start_count;
    qsort(batch->starts, count, sizeof(Place), compare_places);
    for (uint32_t i = 0; i < count; i++) {
        batch->blocks[i] = translation->hot.at;
        emit_block(batch, batch->starts[i], i + 1 < count ? batch->starts[i + 1] : NOWHERE);
    }
    for (uint32_t i = 0; i < batch->link_count; i++) {
        Place target = batch->links[i].target;
        const Place *start = bsearch(&target, batch->starts, count, sizeof(Place), compare_places);
        x_link(batch->links[i].jump,
               start ? batch->blocks[start - batch->starts] : earlier_block(translation, target));
    }
    if (!seal(&translation->hot, hot) || !seal(&translation->cold, cold)) return false;
    for (uint32_t i = 0; i < count; i++) {
        Place place = batch->starts[i];
        if (batch->marks[place] & SEEN && can_be_listed(batch->emitter.cartridge, place))
            atomic_store_explicit(&translation->blocks[place],
                                  batch->blocks[i] - translation->memory, memory_order_release);
    }
    return true;
}

static void translate_from(const Cartridge *cartridge, Place place) {
    Translation *translation = cartridge->translation;
    /* Fresh pages, since few of them are touched. */
    Batch *batch =
        mmap(NULL, sizeof *batch, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (batch == MAP_FAILED) {
        translation->full = true;
        return;
    }
    batch->emitter =
        (Emitter){cartridge, translation, .hot = &translation->hot, .cold = &translation->cold};
    add_start(batch, place);
    for (uint32_t i = 0; i < batch->start_count && batch->instructions < BATCH_INSTRUCTIONS; i++)
        explore(batch, batch->starts[i]);
    if (!emit_batch(translation, batch)) translation->full = true;
    munmap(batch, sizeof *batch);
}

/* NULL if the interpreter must run the next instruction. */
static const uint8_t *next_block(const Machine *machine) {
    const Cartridge *cartridge = machine->cartridge;
    Translation *translation = cartridge->translation;
    Place place = place_of(cartridge, machine->console.mapper.slice, machine->console.cpu.pc);
    if (!can_be_listed(cartridge, place)) return NULL;
    if (!earlier_block(translation, place) && !translation->full &&
        !atomic_flag_test_and_set(&translation->busy)) {
        if (!translation->full) translate_from(cartridge, place);
        atomic_flag_clear(&translation->busy);
    }
    return earlier_block(translation, place);
}

void translation_run(Machine *machine) {
    const Console *console = &machine->console;
    while (!console->cpu.status && console->cycle + BLOCK_CYCLES < machine->careful_cycle) {
        const uint8_t *block = next_block(machine);
        if (!block) {
            cpu_run(machine, is_plain_rom(machine->cartridge, console->cpu.pc) ? 1 : 500, true);
            continue;
        }
        uint32_t deadline = tia_hasty_deadline(machine);
        machine->cartridge->translation->enter(machine, block,
                                               (deadline - BLOCK_CYCLES) * CYCLE_TIME);
    }
}

Translation *translation_create(const Cartridge *cartridge) {
    Translation *translation = calloc(1, sizeof *translation);
    if (!translation) return NULL;
    uint8_t *start =
        mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
        free(translation);
        return NULL;
    }
#ifdef MADV_NOHUGEPAGE
    madvise(start, MEMORY_SIZE, MADV_NOHUGEPAGE); /* most of it is never touched */
#endif
    translation->memory = start;
    translation->hot.at = start + 64; /* so that no block is at 0 */
    translation->cold.at = start + HALF_SIZE;
    translation->blocks = (void *)(start + 2 * HALF_SIZE);
    atomic_flag_clear(&translation->busy);
    emit_runtime(translation, cartridge);
    if (seal(&translation->hot, start)) return translation;
    translation_destroy(translation);
    return NULL;
}

void translation_destroy(Translation *translation) {
    if (translation) munmap(translation->memory, MEMORY_SIZE);
    free(translation);
}

#else

Translation *translation_create(const Cartridge *cartridge) {
    (void)cartridge;
    return NULL;
}

void translation_destroy(Translation *translation) { (void)translation; }

void translation_run(Machine *machine) { (void)machine; }

#endif
