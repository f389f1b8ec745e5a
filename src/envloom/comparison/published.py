"""Published scores on Atari-100k: of each training run, to two decimals, in published.csv."""

import csv
import dataclasses
from collections.abc import Mapping
from importlib import resources
from types import MappingProxyType

import numpy as np

from envloom.comparison.runs import Request, RunScore
from envloom.errors import ConfigError
from envloom.evaluation.atari import Conditions


@dataclasses.dataclass(frozen=True)
class PublishedScores:
    """One method's results after 100,000 agent steps, which `compare(published=...)` includes."""

    name: str
    paper: str
    source: str
    """The file that the scores were read from."""
    licence: str
    """That of the repository which holds that file."""
    protocol: str
    """As the method's own code evaluates."""
    conditions: Conditions = dataclasses.field(default_factory=lambda: Conditions(max_frames=108e3))

    @property
    def scores(self) -> dict[str, np.ndarray]:
        """For each of the 26 games, the score of each run."""
        text = resources.files(__package__).joinpath("published.csv").read_text(encoding="utf-8")
        return {
            f"atari/{row['game']}": np.array(row["scores"].split(), np.float64)
            for row in csv.DictReader(text.splitlines())
            if row["method"] == self.name
        }


_SHARED = "No sticky actions, the minimal action set, 4 frames a step, whole games"
_METHODS = (
    PublishedScores(
        "SPR",
        "Schwarzer et al., Data-Efficient Reinforcement Learning with Self-Predictive "
        "Representations, arXiv:2007.05929",
        "github.com/eloialonso/iris @ 24326aaaa2, results/data/SPR.json",
        "GPL-3.0",
        f"{_SHARED} of up to 27,000 steps, up to 30 no-ops (github.com/mila-iqia/spr @ "
        "0b9dd4e7b9). 100 runs, gathered by the authors of IRIS, not the SPR paper's own table.",
    ),
    PublishedScores(
        "IRIS",
        "Micheli, Alonso and Fleuret, Transformers are Sample-Efficient World Models, ICLR 2023",
        "github.com/eloialonso/iris @ 24326aaaa2, results/data/IRIS.json",
        "GPL-3.0",
        f"{_SHARED} of up to 108,000 frames, 1 no-op (config/env/default.yaml there). 5 runs.",
    ),
    PublishedScores(
        "DIAMOND",
        "Alonso et al., Diffusion for World Modeling: Visual Details Matter in Atari, NeurIPS 2024",
        "github.com/eloialonso/diamond @ 5bcd159975, results/data/DIAMOND.json",
        "MIT",
        f"{_SHARED} of the NoFrameskip-v4 ids, up to 30 no-ops (src/envs/env.py there). 5 runs.",
    ),
)
PUBLISHED_SCORES: Mapping[str, PublishedScores] = MappingProxyType({m.name: m for m in _METHODS})


def read_published(published: PublishedScores, request: Request) -> list[RunScore]:
    if request.metric != "score":
        raise ConfigError(f"{published.name} has published scores, but no {request.metric}.")
    request.notes.append(
        f"{published.name}, after 100,000 steps: {published.paper}. Scores from "
        f"{published.source} ({published.licence}). {published.protocol}"
    )
    return [
        RunScore(task, score, "published", published.name, conditions=published.conditions)
        for task, scores in published.scores.items()
        for score in scores.tolist()
    ]
