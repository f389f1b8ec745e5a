"""The published pipelines for dm_control's suite."""

from envloom.protocols.protocol import Protocol, Source
from envloom.stages import ChannelsFirst, Float32, Repeat, Stack

_CLIPPED = "Actions outside [-1, 1] are clipped, where the original refuses them."

DMC2GYM = Protocol(
    name="dmc2gym",
    suite="dmc",
    source=Source("denisyarats/dmc2gym", "06f7e335d9"),
    fidelity="live",
    stages=(),
    by_pixels={True: (ChannelsFirst(),)},
    quirks=(_CLIPPED, "Quadruped's camera is 2, where the original's is 0 unless it is given."),
)

EFFICIENTZERO = Protocol(
    name="efficientzero",
    suite="dmc",
    source=Source("Shengjiewang-Jason/EfficientZeroV2", "12b9e775df"),
    fidelity="live",
    simulator={"pixels": True, "size": (96, 96)},
    stages=(Repeat(2),),
    by_pixels={False: (Repeat(2),)},
    quirks=(
        _CLIPPED,
        "The agent stacks four frames itself, as frame_stack=4 does.",
        "The seed is honoured, where the original draws a new one for each training episode.",
    ),
)

DRQV2 = Protocol(
    name="drqv2",
    suite="dmc",
    source=Source("facebookresearch/drqv2", "c0c650b76c"),
    fidelity="live",
    simulator={"pixels": True, "size": (84, 84), "action_scaling": "drqv2"},
    stages=(Repeat(2), ChannelsFirst(), Stack(3, padding="repeat", axis="first")),
    quirks=("Float32 actions are scaled in float32, as under the original's NumPy 1.",),
)

DREAMER = Protocol(
    name="dreamer",
    suite="dmc",
    source=Source("danijar/dreamer", "56d4d444df"),
    fidelity="live",
    simulator={"pixels": True, "size": (64, 64), "flatten": False, "action_scaling": "dreamer"},
    stages=(Repeat(2),),
    by_pixels={False: (Repeat(2),)},
    quirks=("It shows the frame or the state dict, where the original gives both.",),
)

DREAMERV3 = Protocol(
    name="dreamerv3",
    suite="dmc",
    source=Source("danijar/dreamerv3", "e3f0224869"),
    fidelity="live",
    simulator={"pixels": True, "size": (64, 64), "flatten": False, "action_scaling": "dreamerv3"},
    stages=(),
    by_pixels={False: (Float32(),)},
    quirks=(
        "It shows the frame, as dmc_vision does, or the state dict, as dmc_proprio does. For "
        "both, add observe=['state', 'pixels'] and extra_stages=['Float32'].",
        "Rewards are float64, where the original rounds them to float32.",
        "lqr's actions are clipped but not scaled, where the original takes them to ±1e10.",
    ),
)

TDMPC2 = Protocol(
    name="tdmpc2",
    suite="dmc",
    source=Source("nicklashansen/tdmpc2", "0d38ce568d"),
    fidelity="live",
    simulator={"size": (64, 64), "action_scaling": "dm_control"},
    stages=(Repeat(2), Float32()),
    by_pixels={True: (Repeat(2), ChannelsFirst(), Stack(3, padding="repeat", axis="first"))},
    quirks=("The tasks that it adds to dm_control's, such as walker-run-backwards, are absent.",),
)

PROTOCOLS = (DMC2GYM, EFFICIENTZERO, DRQV2, DREAMER, DREAMERV3, TDMPC2)
