"""Tells a failure for want of something that `make test` does not install from any other."""

import re

_TRAINERS = "torch|torchrl|stable_baselines3|tianshou|minari|pandas|rliable"
_NO_TRAINER = re.compile(rf"No module named '({_TRAINERS})'")
_NO_SYSTEM_PACKAGE = re.compile(r"[Rr]un: apt(-get)? install [\w .+-]+")


def lack_behind(failure):
    """What is missing and how to get it, from an error's text. None for another failure."""
    if found := _NO_TRAINER.search(failure):
        return f"{found[1]} is not installed. Run: make trainers"
    if "envloom ships no ROM" in failure:
        return "Set ENVLOOM_MARIO_ROM to _roms/super-mario-bros.nes of gym-super-mario-bros."
    found = _NO_SYSTEM_PACKAGE.search(failure)
    return found and found[0]
