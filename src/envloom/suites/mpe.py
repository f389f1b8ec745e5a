"""`mpe/*`: the multi-particle environments, from the package mpe2."""

from envloom.suites._pettingzoo.suite import GameSuite


class Mpe(GameSuite):
    name = "mpe"
    package = "mpe2"
    packages = ("mpe2", "pettingzoo")


SUITE = Mpe()
