"""The inputs of each kind of session. Those that look ahead do so on the core, which is quicker."""

import dataclasses
import itertools
import re
import zlib

import numpy as np

from envloom.kernels.atari.catalogue import game_spec
from envloom.kernels.atari.rules import Compiler, Operation

from .sessions import Session, Setup, play, played, start_core, write

_STEP_LENGTHS = (4, 4, 4, 4, 4, 1, 2, 3, 5, 8)


def _generator(game, kind):
    return np.random.default_rng(zlib.crc32(f"{game} {kind}".encode()))


def _random_inputs(rng, actions, frames):
    inputs, action = [], actions[0]
    while frames > 0:
        if rng.random() < 0.4:
            action = actions[rng.integers(len(actions))]
        length = _STEP_LENGTHS[rng.integers(len(_STEP_LENGTHS))]
        inputs.append(play(action, length, rng.random() < 0.5))
        frames -= length
    return inputs


def _reads(source):
    """The RAM addresses that a rule reads, and the bytes that it mentions."""
    program = Compiler().compile(source)
    addresses = {operand for op, operand in program if op in (Operation.RAM, Operation.BCD)}
    return sorted(addresses), sorted({n & 0xFF for op, n in program if op == Operation.CONSTANT})


def _apply(emulator, inputs):
    """Play up to the episode's end. Gives the inputs used and their frames' records."""
    records = []
    for count, (first, frames, last) in enumerate(inputs, 1):
        if not frames:
            emulator.draw()
            emulator.ram[first] = last
            continue
        records += played(emulator, first, frames, stop_at_lost_life=last)
        if _has_ended(records):
            return inputs[:count], records
    return inputs, records


def _has_ended(records):
    return records[-1].terminated or records[-1].truncated


def random_play(game, frames, cartridge):
    spec = game_spec(game)
    inputs = _random_inputs(_generator(game, "random"), spec.action_codes(full=False), frames)
    return [Session(Setup(game, spec.modes[0], max_frames=frames // 2), inputs)]


def sticky_play(game, frames, cartridge):
    """Short episodes, since some games' resets use up sticky draws."""
    spec, rng = game_spec(game), _generator(game, "sticky")
    limit = max(frames // 6, 150)
    setup = Setup(game, spec.modes[0], 0, 0.25, limit, int(rng.integers(2**31)))
    return [Session(setup, _random_inputs(rng, spec.action_codes(full=True), frames))]


def every_mode(game, frames, cartridge):
    spec, rng = game_spec(game), _generator(game, "modes")
    pairs = itertools.product(spec.modes, spec.difficulties)
    return [
        Session(
            Setup(game, mode, difficulty, 0.25 * (index % 2), seed=index),
            _random_inputs(rng, spec.action_codes(full=True), frames),
        )
        for index, (mode, difficulty) in enumerate(pairs)
    ]


def searched_play(game, frames, cartridge, tries=4, look_ahead=120):
    """Keeps the best of a few random continuations, and tops up the lives, to get far."""
    spec, rng = game_spec(game), _generator(game, "search")
    session = Session(Setup(game, spec.modes[0]), [])
    emulator = start_core(session.setup, cartridge)
    actions = spec.action_codes(full=False)
    counter = re.search(r"ram\[(\w+)\]", spec.lives)
    address = int(counter[1], 16) & 0x7F if counter else None
    full_lives, top_up = emulator.lives, counter and [write(address, int(emulator.ram[address]))]
    while frames > 0:
        start, lives, best = emulator.game.copy(), emulator.lives, None
        first = top_up if counter and lives < full_lives else []
        for _ in range(tries):
            emulator.game[:] = start
            used, records = _apply(emulator, first + _random_inputs(rng, actions, look_ahead))
            merit = (not _has_ended(records), emulator.lives, sum(r.reward for r in records))
            if best is None or merit > best[0]:
                best = (merit, used, records, emulator.game.copy())
        _, used, records, emulator.game[:] = best
        session.inputs += used
        frames -= len(records)
        if _has_ended(records):
            emulator.reset()
    return [session]


def ram_writes(game, frames, cartridge, **changes):
    """Sets high scores, last lives and the bytes that end a game, and others, such as its level."""
    spec, rng = game_spec(game), _generator(game, "ram")
    setup = dataclasses.replace(Setup(game, spec.modes[0]), **changes)
    limit = start_core(setup, cartridge).progress.episode_frame + min(frames // 3, 600) + 60
    session = Session(dataclasses.replace(setup, max_frames=limit), [])
    emulator = start_core(session.setup, cartridge)
    actions = spec.action_codes(full=False)
    watched, mentioned = _reads(spec.sources()["frame"])
    score_bytes, _ = _reads(f"score = {spec.score}")

    def writes():
        match rng.integers(4):
            case 0:
                return [write(address, int(rng.choice([0x99, 9, 72]))) for address in score_bytes]
            case 1:
                chosen = rng.choice(watched, min(len(watched), 3))
                return [write(int(address), int(rng.choice(mentioned))) for address in chosen]
            case 2:
                return [write(int(rng.choice(watched)), int(rng.integers(256)))]
            case _:
                return [write(int(rng.integers(112)), int(rng.integers(12)))]

    while frames > 0:
        start, inputs, records = emulator.game.copy(), [], []
        while not (records and _has_ended(records)):
            used, more = _apply(emulator, writes() + _random_inputs(rng, actions, 40))
            inputs += used
            records += more
        if emulator.reset():
            session.inputs += inputs
            frames -= len(records)
        else:  # the writes outlived the reset, and ALE would never find its mode
            emulator.game[:] = start
    return [session]


KINDS = {
    "random": (random_play, 21_000),
    "sticky": (sticky_play, 21_000),
    "modes": (every_mode, 300),
    "search": (searched_play, 40_000),
    "ram": (ram_writes, 20_000),
}
"""Each kind's planner, and the frames of each of its sessions in a full sweep."""
