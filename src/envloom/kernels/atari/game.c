/* game.c: plays frames under a game's rules, drawing as few of them as exactness allows. */
#include "game.h"

#include <string.h>

enum { PADDLE_MIN = 27450, PADDLE_MAX = 790196 };
enum { BOOT_FRAMES = 60, RESTART_FRAMES = 4, EARLY_FRAMES = 2, SEEN_FRAMES = 2 };

/* Choosing a mode takes a few dozen commands, or thousands where actions are very sticky. */
enum { MAX_COMMANDS = 1 << 17 };

static uint8_t joystick_of(int32_t action) {
    enum { U = JOYSTICK_UP, D = JOYSTICK_DOWN, L = JOYSTICK_LEFT, R = JOYSTICK_RIGHT };
    static const uint8_t directions[8] = {U, R, L, D, U | R, U | L, D | R, D | L};
    if (action == ACTION_NOOP || action >= ACTION_COUNT)
        return 0;
    if (action == ACTION_FIRE)
        return JOYSTICK_FIRE;
    return (uint8_t)(directions[(action - 2) % 8] | (action >= 10 ? JOYSTICK_FIRE : 0));
}

static int32_t paddle_centre(const Rules *rules) {
    return (PADDLE_MIN + (rules->paddle_max ? rules->paddle_max : PADDLE_MAX)) / 2;
}

static Controls idle_controls(const Emulator *emulator) {
    return (Controls){
        .paddle = {emulator->game->progress.paddle, paddle_centre(emulator->rules)},
        .difficulty = (uint8_t)emulator->game->setup.difficulty,
    };
}

/* Turns the paddle, if the game has one, and gives the controls for one frame of `action`. */
static Controls apply_action(const Emulator *emulator, int32_t action) {
    uint8_t joystick = joystick_of(action);
    const int32_t paddle_max = emulator->rules->paddle_max;
    if (paddle_max) {
        int64_t paddle = emulator->game->progress.paddle;
        paddle += joystick & JOYSTICK_LEFT ? emulator->game->progress.turn : 0;
        paddle -= joystick & JOYSTICK_RIGHT ? emulator->game->progress.turn : 0;
        paddle = paddle < PADDLE_MIN ? PADDLE_MIN : paddle > paddle_max ? paddle_max : paddle;
        emulator->game->progress.paddle = (int32_t)paddle;
        joystick &= JOYSTICK_FIRE;
    }
    Controls controls = idle_controls(emulator);
    controls.joystick[0] = joystick;
    controls.reset = action == ACTION_RESET;
    return controls;
}

static Command run_rules(const Emulator *emulator, const RuleInstruction *program, int32_t start) {
    Game *game = emulator->game;
    return rules_run(program, start, game->progress.variables, &game->console, &game->sticky);
}

static size_t screen_size(const Emulator *emulator) {
    return (size_t)cartridge_properties(emulator->cartridge)->height * SCREEN_WIDTH;
}

static void keep_previous_screen(const Emulator *emulator) {
    memcpy(emulator->history->previous_screen, game_screen(emulator), screen_size(emulator));
    emulator->game->progress.previous_is_copy = true;
}

/* Returns whether the screen is now ALE's. */
static bool run_console(const Emulator *emulator, const Controls *controls, bool draw) {
    Game *game = emulator->game;
    game->progress.previous_is_copy = false;
    if (game->console.mid_frame && draw)
        keep_previous_screen(emulator);
    return console_run_frame(&game->console, emulator->cartridge, controls, emulator->screens, draw);
}

static bool emulate(const Emulator *emulator, int32_t action, bool draw) {
    const Controls controls = apply_action(emulator, action);
    const bool is_exact = run_console(emulator, &controls, draw);
    run_rules(emulator, emulator->rules->frame, 0);
    /* ALE copies RAM through the bus. A program that has crashed into the video chip's registers
       goes on with what that leaves there. */
    console_peek(&emulator->game->console, 0xff);
    return is_exact;
}

static void count_frame(Progress *progress) {
    progress->frame++;
    progress->episode_frame++;
}

static bool is_terminated(const Game *game) {
    return game->progress.variables[RULE_REPORTED_OVER];
}

static bool is_truncated(const Game *game) {
    const int32_t limit = game->setup.max_frames;
    return limit && game->progress.episode_frame >= (uint32_t)limit;
}

static uint8_t draw_sticky_action(Game *game, int32_t action, int32_t turn) {
    if (mersenne_next(&game->sticky) >= game->setup.sticky_threshold) {
        game->progress.applied = (uint8_t)action;
        game->progress.turn = turn;
    }
    mersenne_next(&game->sticky); /* the second player's draw */
    return game->progress.applied;
}

static bool has_stale_pixels(const Screens *screens) {
    return screens->stale[0] || screens->stale[1];
}

static void save_checkpoint(const Game *game, Checkpoint *checkpoint) {
    checkpoint->progress = game->progress;
    memcpy(checkpoint->chips, &game->console, sizeof checkpoint->chips);
}

static void load_checkpoint(Game *game, const Checkpoint *checkpoint) {
    game->progress = checkpoint->progress;
    memcpy(&game->console, checkpoint->chips, sizeof checkpoint->chips);
}

/* Resets. */

/* Which frames a reset draws. A few games draw only part of each while the reset switch is down. */
typedef enum { DRAW_LAST_FRAMES, DRAW_FROM_SWITCH, DRAW_ALL } Drawing;

static void press_restart(const Emulator *emulator, bool draw) {
    for (int frame = 0; frame < RESTART_FRAMES; frame++)
        emulate(emulator, ACTION_RESET, draw);
    emulator->game->progress.applied = ACTION_NOOP;
}

static void press_select(const Emulator *emulator, int32_t frames, bool draw) {
    Controls controls = idle_controls(emulator);
    controls.select = true;
    for (int32_t frame = 0; frame < frames; frame++)
        run_console(emulator, &controls, draw);
    emulate(emulator, ACTION_NOOP, draw);
    count_frame(&emulator->game->progress);
}

/* Frames `from` to `to` of those that come before the rules begin. */
static void boot(const Emulator *emulator, int from, int to, Drawing drawing) {
    for (int frame = from; frame < to; frame++) {
        Controls controls = idle_controls(emulator);
        controls.reset = frame >= BOOT_FRAMES;
        const bool is_late = frame >= BOOT_FRAMES - SEEN_FRAMES;
        const bool draw = drawing >= (is_late ? DRAW_FROM_SWITCH : DRAW_ALL);
        run_console(emulator, &controls, draw);
    }
}

static bool choose_mode(const Emulator *emulator, bool draw) {
    Game *game = emulator->game;
    memset(game->progress.variables, 0, sizeof game->progress.variables);
    game->progress.variables[RULE_MODE] = game->setup.mode;
    run_rules(emulator, emulator->rules->initial, 0);
    Command command = {0};
    for (int count = 0; count < MAX_COMMANDS; count++) {
        command = run_rules(emulator, emulator->rules->choose, command.resume_at);
        switch (command.kind) {
        case COMMAND_NONE: return true;
        case COMMAND_SELECT:
            press_select(emulator, command.argument, draw);
            count += 64; /* stickiness cannot delay this switch, so give up on it sooner */
            break;
        case COMMAND_RESTART: press_restart(emulator, draw); break;
        case COMMAND_ACT:
            draw_sticky_action(game, command.argument, FULL_TURN);
            if (!is_terminated(game)) {
                emulate(emulator, game->progress.applied, draw);
                count_frame(&game->progress);
            }
        }
    }
    return false;
}

/* Frames `from` to `to` of a reset's last part: the reset switch, then the starting actions.
   Returns whether each left ALE's screen. */
static bool start_game(const Emulator *emulator, int32_t from, int32_t to, bool draw) {
    bool is_exact = true;
    emulator->game->progress.applied = ACTION_NOOP;
    for (int32_t frame = from; frame < to; frame++) {
        const int32_t step = frame - RESTART_FRAMES;
        is_exact &= emulate(emulator, step < 0 ? ACTION_RESET : emulator->rules->start[step], draw);
    }
    return is_exact;
}

static bool is_known_reset(const KnownReset *known, const Game *game) {
    return known->is_known && known->mode == game->setup.mode &&
           known->difficulty == game->setup.difficulty &&
           !memcmp(known->early.chips, &game->console, sizeof known->early.chips);
}

typedef enum { RESET_FAILED, RESET_INEXACT, RESET_EXACT } ResetResult;

static ResetResult try_reset(const Emulator *emulator, Drawing drawing) {
    const bool draw = drawing != DRAW_LAST_FRAMES;
    Game *game = emulator->game;
    Screens *screens = emulator->screens;
    KnownReset *known = &emulator->history->known_reset;
    const int32_t end = RESTART_FRAMES + emulator->rules->start_length;
    const uint32_t frames_before = game->progress.frame;

    game->progress = (Progress){.paddle = paddle_centre(emulator->rules), .turn = FULL_TURN};
    console_reset(&game->console, emulator->cartridge, screens);
    game->console.buffer = 0; /* both are blank, and so resets can be compared */
    boot(emulator, 0, EARLY_FRAMES, drawing);
    if (!draw && is_known_reset(known, game)) {
        load_checkpoint(game, &known->late);
        memcpy(screens->stale, known->late_stale, sizeof screens->stale);
    } else {
        known->is_known = false;
        save_checkpoint(game, &known->early);
        boot(emulator, EARLY_FRAMES, BOOT_FRAMES + RESTART_FRAMES, drawing);
        if (!choose_mode(emulator, draw))
            return RESET_FAILED;
        start_game(emulator, 0, end - SEEN_FRAMES, draw);
        save_checkpoint(game, &known->late);
        memcpy(known->late_stale, screens->stale, sizeof screens->stale);
        known->mode = game->setup.mode;
        known->difficulty = game->setup.difficulty;
        const Mersenne *before = &emulator->history->before_reset.sticky;
        known->is_known = !draw && !memcmp(before, &game->sticky, sizeof *before);
    }
    const bool is_exact = start_game(emulator, end - SEEN_FRAMES, end, true);
    game->progress.frame += frames_before;
    return is_exact && !has_stale_pixels(screens) ? RESET_EXACT : RESET_INEXACT;
}

bool game_reset(const Emulator *emulator) {
    History *history = emulator->history;
    history->before_reset = *emulator->game;
    history->undrawn.frames = 0;
    for (uint8_t *drawing = &history->known_reset.drawing;; ++*drawing) {
        const ResetResult result = try_reset(emulator, *drawing);
        if (result != RESET_INEXACT || *drawing == DRAW_ALL)
            return result == RESET_EXACT;
        *emulator->game = history->before_reset;
    }
}

void game_seed(const Emulator *emulator, uint32_t seed) {
    mersenne_seed(&emulator->game->sticky, seed);
}

bool game_power_on(const Emulator *emulator, const GameSetup *setup, uint32_t seed) {
    Game *game = emulator->game;
    memset(game, 0, sizeof *game);
    game->setup = *setup;
    game->setup.mode = emulator->rules->default_mode;
    game->setup.difficulty = 0;
    game_seed(emulator, seed);
    console_power_on(&game->console, emulator->cartridge, emulator->screens);
    const bool has_started = game_reset(emulator);
    game->setup = *setup;
    return has_started;
}

void game_restored(Game *game, const Rules *rules) {
    game->progress.variables[RULE_MODE] = game->setup.mode;
    rules_run(rules->restored, 0, game->progress.variables, &game->console, &game->sticky);
}

/* Play. */

/* One frame of `record->action`. */
static void play_frame(const Emulator *emulator, FrameRecord *record, bool draw) {
    Game *game = emulator->game;
    Progress *progress = &game->progress;
    record->reward = record->score_change = 0;
    if (is_terminated(game) || is_truncated(game)) {
        keep_previous_screen(emulator);
    } else {
        emulate(emulator, record->action, draw);
        count_frame(progress);
        record->reward = progress->variables[RULE_REWARD];
        record->score_change =
            (int32_t)((int64_t)record->reward + progress->variables[RULE_HIDDEN_SCORE]);
    }
    if (progress->played < HISTORY_MAX_FRAMES)
        emulator->history->actions[progress->played++] = record->action;
    progress->applied = record->action;
    record->lives = game_lives(game);
    record->terminated = is_terminated(game);
    record->truncated = is_truncated(game);
}

void game_draw(const Emulator *emulator) {
    Undrawn *undrawn = &emulator->history->undrawn;
    if (!undrawn->frames)
        return;
    /* Drawing each frame paints over all that the first try did. */
    load_checkpoint(emulator->game, &undrawn->start);
    emulator->screens->stale[0] = emulator->screens->stale[1] = 0;
    for (int32_t frame = 0; frame < undrawn->frames; frame++) {
        emulator->game->progress.turn = undrawn->turns[frame];
        play_frame(emulator, &(FrameRecord){.action = undrawn->actions[frame]}, true);
    }
    undrawn->frames = 0;
}

int32_t game_show(const Emulator *emulator) {
    if (emulator->screens->stale[emulator->game->console.buffer])
        game_draw(emulator);
    return emulator->game->console.buffer;
}

void game_step(const Emulator *emulator, int32_t action, int32_t turn, bool draw,
               FrameRecord *record) {
    Game *game = emulator->game;
    Undrawn *undrawn = &emulator->history->undrawn;
    draw |= game->console.mid_frame;
    record->action = draw_sticky_action(game, action, turn);
    if (!draw && !undrawn->frames)
        save_checkpoint(game, &undrawn->start);
    if (!draw || undrawn->frames) {
        undrawn->turns[undrawn->frames] = game->progress.turn;
        undrawn->actions[undrawn->frames++] = record->action;
    }
    play_frame(emulator, record, draw);
    /* After half a frame, the next would paint over the screen that this one leaves. */
    if (game->console.mid_frame || undrawn->frames == MOST_UNDRAWN)
        game_draw(emulator);
    else if (!has_stale_pixels(emulator->screens))
        undrawn->frames = 0;
}

/* A look is expected for this many frames in its place without one. After FEW_UNDRAWN frames both
   buffers are drawn, which bounds what an unexpected look has to play again. */
enum { PATIENCE = 8, FEW_UNDRAWN = 24 };

int32_t game_act(const Emulator *emulator, int32_t action, int32_t turn) {
    Looks *looks = &emulator->history->looks;
    looks->gap += looks->gap < GAPS - 1;
    uint8_t *odds = &looks->odds[looks->last_gap][looks->gap];
    const bool draw = *odds || emulator->history->undrawn.frames >= FEW_UNDRAWN;
    *odds -= *odds > 0;
    FrameRecord record;
    game_step(emulator, action, turn, draw, &record);
    return record.reward;
}

int32_t game_look(const Emulator *emulator) {
    Looks *looks = &emulator->history->looks;
    if (looks->gap) {
        looks->odds[looks->last_gap][looks->gap] = PATIENCE;
        looks->last_gap = looks->gap;
        looks->gap = 0;
    }
    return game_show(emulator);
}

int32_t game_play(const Emulator *emulator, int32_t action, int32_t frames, FrameRecord *record) {
    int32_t played = 0;
    for (bool has_ended = false; played < frames && !has_ended; played++) {
        game_step(emulator, action, FULL_TURN, frames - played <= SEEN_FRAMES, &record[played]);
        has_ended = record[played].terminated || record[played].truncated;
    }
    game_draw(emulator);
    return played;
}

/* What game.py must know of the structs that it does not mirror. */
const size_t game_layout[] = {
    sizeof(Game),
    offsetof(Game, console),
    sizeof(Screens),
    offsetof(Screens, changed),
    offsetof(Console, buffer),
    offsetof(Console, mid_frame),
    sizeof(History),
    offsetof(History, previous_screen),
    offsetof(History, actions),
    SCREEN_MAX_HEIGHT,
    CONSOLE_STATE_MAX_SIZE,
    CONSOLE_EXTRAS_SIZE,
};
