"""Gymnasium's toy text: any table of transitions, and Blackjack."""

import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from envloom.compiled.twin import shared
from envloom.core.batched_path import NeedsPlainPathError
from envloom.core.dynamics import Dynamics
from envloom.core.simulator import Simulator, Transition
from envloom.suites.gym.stock import StockRow

_NONE = -1
_ACE, _TEN, _RANKS, _BEST, _DEALER_STANDS = 1, 10, 13, 21, 17
_SUITS, _FACES = "CDHS", "JQK"
_VARYING = (
    *("s", "lastaction", "fickle_step", "taxi_orientation"),
    *("player", "dealer", "dealer_top_card_suit", "dealer_top_card_value_str"),
)


class Table(Dynamics):
    """`env.P[state][action]` lists the probability, next state, reward and end of each branch."""

    info_keys: tuple[str, ...] = ("prob",)
    reset_info_keys: tuple[str, ...] = ("prob",)
    tables = ("P", "initial_state_distrib")
    """The large attributes of `env`."""

    def __init__(self, env: Any, time_limit: int | None) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.time_limit = time_limit
        states, actions = range(env.observation_space.n), range(env.action_space.n)
        lists = [env.P[state][action] for state in states for action in actions]
        self.firsts = shared(np.cumsum([0, *map(len, lists)]))
        self.branches = shared([branch for listed in lists for branch in listed], float)
        self.sums = shared(np.concatenate([np.cumsum([b[0] for b in one]) for one in lists]), float)
        self.start_sums = shared(np.cumsum(env.initial_state_distrib), float)
        self.actions = len(actions)
        self.state, self.last_action, self.prob = _NONE, _NONE, 1.0

    def reset(self) -> None:
        self.state, self.last_action, self.prob = self._drawn(self.start_sums), _NONE, 1.0
        self.arrive()

    def step(self, action: Any) -> Transition:
        listed = self.state * self.actions + action
        first = self.firsts[listed]
        branch = self.branches[first + self._drawn(self.sums[first : self.firsts[listed + 1]])]
        self.state, self.last_action, self.prob = int(branch[1]), action, branch[0]
        self.arrive()
        return branch[2], branch[3] != 0, False

    def observe(self, out: Any) -> None:
        out[0] = self.state

    def arrive(self) -> None:
        pass

    def _drawn(self, sums: Any) -> int:
        """The first whose sum is above a draw, or else the first of all."""
        drawn, low, high = self.rng.random(), 0, len(sums)
        while low < high:
            middle = (low + high) // 2
            low, high = (low, middle) if sums[middle] > drawn else (middle + 1, high)
        return low if low < len(sums) else 0

    def stock_attributes(self) -> dict[str, Any]:
        last_action = None if self.last_action == _NONE else self.last_action
        return {} if self.state == _NONE else {"s": self.state, "lastaction": last_action}

    def take(self, env: Any) -> None:
        self.state = int(env.s)
        self.last_action = _NONE if env.lastaction is None else int(env.lastaction)
        self.arrive()


class MaskedTable(Table):
    info_keys = reset_info_keys = ("prob", "action_mask")

    def __init__(self, env: Any, time_limit: int | None) -> None:
        super().__init__(env, time_limit)
        self.masks = shared([env.action_mask(state) for state in range(env.observation_space.n)])
        self.action_mask = self.masks[0].copy()

    def arrive(self) -> None:
        for action in range(self.actions):
            self.action_mask[action] = self.masks[self.state, action]


class Blackjack(Dynamics):
    """A hand is its number of cards, and then the cards."""

    tables = ()

    def __init__(self, env: Any, time_limit: int | None) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.time_limit = time_limit
        self.natural, self.sab = bool(env.natural), bool(env.sab)
        self.player, self.dealer = np.zeros(_BEST + 3, np.int8), np.zeros(_BEST + 3, np.int8)
        self.suit = self.face = 0

    def reset(self) -> None:
        self.dealer[0] = self.player[0] = 0
        for hand in (self.dealer, self.dealer, self.player, self.player):
            self._deal(hand)
        self.suit = self._below(4)
        self.face = self._below(3) if self.dealer[1] == _TEN else 0

    def step(self, action: Any) -> Transition:
        player, dealer = self.player, self.dealer
        if action:
            self._deal(player)
            is_bust = _worth(player)[0] > _BEST
            return -1.0 if is_bust else 0.0, is_bust, False
        while _worth(dealer)[0] < _DEALER_STANDS:
            self._deal(dealer)
        reward = float(np.sign(_score(player) - _score(dealer)))
        if _is_natural(player) and self.sab and not _is_natural(dealer):
            reward = 1.0
        elif _is_natural(player) and self.natural and not self.sab and reward == 1:
            reward = 1.5
        return reward, True, False

    def observe(self, out: Any) -> None:
        out[0][0], out[2][0] = _worth(self.player)
        out[1][0] = self.dealer[1]

    def _below(self, count: int) -> int:
        return int(self.rng.integers(0, count))

    def _deal(self, hand: Any) -> None:
        hand[0] += 1
        hand[hand[0]] = min(self._below(_RANKS) + 1, _TEN)

    def stock_attributes(self) -> dict[str, Any]:
        if not self.player[0]:
            return {}
        shown = int(self.dealer[1])
        return {
            "player": self.player[1:][: self.player[0]].tolist(),
            "dealer": self.dealer[1:][: self.dealer[0]].tolist(),
            "dealer_top_card_suit": _SUITS[self.suit],
            "dealer_top_card_value_str": {_ACE: "A", _TEN: _FACES[self.face]}.get(
                shown, str(shown)
            ),
        }

    def take(self, env: Any) -> None:
        for hand, cards in ((self.player, env.player), (self.dealer, env.dealer)):
            hand[: len(cards) + 1] = len(cards), *cards
        self.suit = _SUITS.index(env.dealer_top_card_suit)
        self.face = max(_FACES.find(env.dealer_top_card_value_str), 0)


def _worth(hand: Any) -> tuple[int, int]:
    """Its sum, and whether an ace counts 11 in that."""
    total, has_ace = 0, False
    for card in hand[1 : hand[0] + 1]:
        total, has_ace = total + card, has_ace or card == _ACE
    is_usable = int(has_ace and total + _TEN <= _BEST)
    return total + _TEN * is_usable, is_usable


def _score(hand: Any) -> int:
    total = _worth(hand)[0]
    return 0 if total > _BEST else total


def _is_natural(hand: Any) -> Any:
    return hand[0] == 2 and _worth(hand)[0] == _BEST


class ToyTextRow(StockRow):
    probe_steps = 30
    dynamics: Table | Blackjack

    def __init__(self, plain: Simulator, kind: Callable[..., Dynamics], limit: int | None) -> None:
        super().__init__(plain, kind, limit)
        self._tables = {name: copy.deepcopy(vars(self.env)[name]) for name in self.dynamics.tables}
        """The states of all rows share these. Taxi's would take half a megabyte for each."""

    def shown_attributes(self) -> dict[str, Any]:
        return self.dynamics.stock_attributes()

    def save(self) -> Any:
        with self._without_tables():
            state = super().save()
        state["layers"][-1][1].update(self._tables)
        return state

    def load(self, state: Any) -> None:
        *wrappers, (name, attributes) = state["layers"]
        for key, ours in self._tables.items():
            theirs = attributes.get(key, ours)
            if theirs is not ours and not np.array_equal(theirs, ours):
                raise NeedsPlainPathError(f"the edited {key} that a snapshot holds")
        rest = {key: value for key, value in attributes.items() if key not in self._tables}
        with self._without_tables():
            state = {**state, "layers": [*wrappers, [name, rest]]}
            self.load_stock(state, lambda: self.stock.constants(*_VARYING))
        self.dynamics.take(self.env)
        self.take_generator()

    @contextlib.contextmanager
    def _without_tables(self) -> Iterator[None]:
        taken = {name: vars(self.env).pop(name) for name in self._tables}
        try:
            yield
        finally:
            vars(self.env).update(taken)
