"""`mpe/*`: the multi-particle environments, from the package mpe2."""

from importlib import metadata

from envloom.core.simulator import Simulator
from envloom.core.suite import Recipe
from envloom.suites._pettingzoo.suite import GameSuite
from envloom.suites.mpe.shortcuts import COMPARED_RELEASE, ShortcutSimulator


class Mpe(GameSuite):
    name = "mpe"
    package = "mpe2"
    packages = ("mpe2", "pettingzoo")

    def simulator(self, recipe: Recipe) -> Simulator:
        if recipe.is_sealed and metadata.version("mpe2") == COMPARED_RELEASE:
            env = self.game(recipe)
            return ShortcutSimulator(env, env.state_space)
        return super().simulator(recipe)


SUITE = Mpe()
