/* game.h: ALE's environment on our console: resets, modes, sticky actions, rewards and lives.

       Emulator emulator = {cartridge, rules, &game, &screens, history};
       game_power_on(&emulator, &setup, seed);
       game_reset(&emulator);

       FrameRecord record[4];
       int32_t played = game_play(&emulator, ACTION_FIRE, 4, record);
       const uint8_t *last = game_screen(&emulator), *before = game_previous_screen(&emulator);

   Nothing here allocates or touches a global, so threads may run different games at once. A call
   needs about 32 KB of stack. After game_reset, game_play and game_draw, both screens above and both
   of the console's buffers are exactly ALE's. game.py mirrors these structs.
*/
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "console.h"
#include "mersenne.h"
#include "rules.h"

/* ALE's numbers. Those from 2 to 17 are the eight directions, without and then with fire. */
enum { ACTION_NOOP = 0, ACTION_FIRE = 1, ACTION_COUNT = 18, ACTION_RESET = 40 };

/* How far a frame of left or right turns a paddle at full strength. */
enum { FULL_TURN = 23000 };

typedef struct {
    uint64_t sticky_threshold; /* a 32-bit draw below this repeats the last action */
    int32_t mode;
    int32_t difficulty;
    int32_t max_frames; /* truncates an episode; 0 for no limit */
    int32_t unused;
} GameSetup;

/* What changes from frame to frame outside the console. */
typedef struct {
    int32_t variables[RULE_VARIABLES];
    int32_t paddle;
    uint32_t frame;         /* since power on */
    uint32_t episode_frame; /* since the reset began, as ALE counts them */
    uint32_t played;        /* since the reset ended */
    int32_t turn;           /* of the paddle, by the action below */
    uint8_t applied;        /* the action that stickiness would repeat */
    bool previous_is_copy;  /* whether the previous screen is in the History */
    uint8_t unused[2];
} Progress;

/* Holds no pointers, so assigning it saves it. */
typedef struct {
    GameSetup setup;
    Progress progress;
    Mersenne sticky;
    Console console;
} Game;

enum { HISTORY_MAX_FRAMES = 1 << 24, CONSOLE_CHIPS_SIZE = offsetof(Console, random) };

/* A Game but for its setup and generators, which is all that emulating a frame changes. */
typedef struct {
    Progress progress;
    uint8_t chips[CONSOLE_CHIPS_SIZE];
} Checkpoint;

/* The last reset. Many games wipe what was left in the console within two frames, and from there
   on every reset of theirs is the same. */
typedef struct {
    Checkpoint early, late;
    uint32_t late_stale[2];
    int32_t mode, difficulty;
    bool is_known;
    uint8_t drawing; /* the least Drawing, from game.c, that has left no older frame showing */
} KnownReset;

/* The frames since the last time that no pixel was out of date. */
enum { MOST_UNDRAWN = 64 };
typedef struct {
    Checkpoint start;
    int32_t frames;
    int32_t turns[MOST_UNDRAWN];
    uint8_t actions[MOST_UNDRAWN];
} Undrawn;

/* When the caller of game_act looks at the screen. Longer gaps count as the longest. */
enum { GAPS = 16 };
typedef struct {
    uint8_t gap, last_gap; /* in frames: since the last look, and before it */
    uint8_t odds[GAPS][GAPS]; /* for those two, above 0 if a look has followed of late */
} Looks;

/* Starts as zeros. Give it pages that take no memory until they are written. */
typedef struct {
    Game before_reset; /* with `actions`, this lets ALE replay its way to a saved state */
    KnownReset known_reset;
    Undrawn undrawn;
    Looks looks;
    /* The previous screen, when the last frame went on in the same buffer. */
    uint8_t previous_screen[SCREEN_MAX_HEIGHT * SCREEN_WIDTH];
    uint8_t actions[HISTORY_MAX_FRAMES]; /* as applied, since the reset */
} History;

/* Where the parts of one running game are. The first two are shared. */
typedef struct {
    const Cartridge *cartridge;
    const Rules *rules;
    Game *game;
    Screens *screens;
    History *history;
} Emulator;

typedef struct {
    int32_t reward;       /* ALE's */
    int32_t score_change; /* the reward, and any points that it misses */
    int32_t lives;
    uint8_t action; /* as applied */
    bool terminated;
    bool truncated;
    uint8_t unused;
} FrameRecord;

/* ALE's loadROM with this seed, then setMode and setDifficulty. False as for game_reset. */
bool game_power_on(const Emulator *emulator, const GameSetup *setup, uint32_t seed);

/* Reseeds sticky actions. For a game whose resets draw nothing, this is all that the seed does. */
void game_seed(const Emulator *emulator, uint32_t seed);

/* ALE's reset_game. False if the game never reaches its mode, where ALE would hang. */
bool game_reset(const Emulator *emulator);

/* Plays one frame of an action, which is below ACTION_COUNT. As in ALE, a frame after the episode's
   end emulates nothing. Without `draw` it is faster, and the screens fall out of date: call game_draw
   before anything but these functions writes to the game. */
void game_step(const Emulator *emulator, int32_t action, int32_t turn, bool draw,
               FrameRecord *record);

/* game_step and game_show for a caller who does not say which frames it will look at. Those are
   drawn that it has looked at before, so a repeated action draws its last frame only. */
int32_t game_act(const Emulator *emulator, int32_t action, int32_t turn); /* gives the reward */
int32_t game_look(const Emulator *emulator);

/* Brings the screens up to date, by playing the undrawn frames again. */
void game_draw(const Emulator *emulator);

/* The same, if the current screen needs it. Returns which of the two buffers that is. */
int32_t game_show(const Emulator *emulator);

/* Plays up to `frames` frames of one action, and records each. Stops after a frame that terminates or
   truncates the episode. Returns how many it recorded. */
int32_t game_play(const Emulator *emulator, int32_t action, int32_t frames, FrameRecord *record);

/* Works out the variables that ALE does not save, once the rest of a state has been loaded. */
void game_restored(Game *game, const Rules *rules);

static inline int32_t game_lives(const Game *game) {
    return game->progress.variables[RULE_REPORTED_LIVES];
}

static inline const uint8_t *game_screen(const Emulator *emulator) {
    return console_screen(&emulator->game->console, emulator->screens);
}

/* The screen as it was one frame ago. Nearly always it is the console's other buffer. */
static inline const uint8_t *game_previous_screen(const Emulator *emulator) {
    const Game *game = emulator->game;
    if (game->progress.previous_is_copy)
        return emulator->history->previous_screen;
    return (const uint8_t *)emulator->screens->pixels[!game->console.buffer];
}
