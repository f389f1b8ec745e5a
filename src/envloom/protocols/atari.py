"""The published Atari pipelines."""

from envloom.protocols.protocol import Off, Protocol, Source
from envloom.stages import (
    ChannelsFirst,
    ClampReward,
    Crop,
    EndOnLifeLoss,
    FireFrameStart,
    FireStart,
    FrameLimit,
    Gray,
    LifeLossNoop,
    Limit,
    MaxRepeat,
    NoopStart,
    PlayOn,
    RamBits,
    Repeat,
    Resize,
    RollingMaxRepeat,
    RunningNormalize,
    Scale,
    SignReward,
    Stack,
    StickyActions,
    Truncate,
)

_V4 = {"max_frames": 108_000}
_V0 = {"max_frames": 108_000, "sticky_actions": 0.25}
_DETERMINISTIC_SKIP = {"space_invaders": (Repeat(3),)}

_STALE = "A step that ends early shows frames of the step before."
_STALE_ACROSS_GAMES = "A step that ends early shows earlier frames, even those of the last game."
_FIRE_ENDING = "If the second fire step ends the episode, the reset returns that step's frame."
_EMPTY_STEP = (
    "A game that ends in the no-op after a lost life gives one more, empty step, "
    "unless fire steps follow."
)
_OWN_NOOP_DRAW = "The no-op count has the library's range but comes from envloom's generator."
_STATISTICS = "The running statistics survive unseeded resets, and are kept in float64."

BASELINES = Protocol(
    name="baselines",
    suite="atari",
    source=Source("openai/baselines", "ea25b9e8b2"),
    fidelity="traced",
    simulator=_V4,
    stages=(
        NoopStart(1, 30),
        MaxRepeat(4, like="baselines"),
        EndOnLifeLoss(then="noop"),
        FireStart(),
        Gray("opencv"),
        Resize(84, 84, "area"),
        SignReward(),
        Stack(4, padding="repeat"),
    ),
    quirks=(_STALE_ACROSS_GAMES, _FIRE_ENDING, _EMPTY_STEP),
)

SB3 = Protocol(
    name="sb3",
    suite="atari",
    source=Source("DLR-RM/stable-baselines3", "e05d2dbe6e"),
    fidelity="traced",
    simulator=_V4,
    stages=(
        Off(StickyActions()),
        NoopStart(1, 30),
        MaxRepeat(4, like="baselines"),
        EndOnLifeLoss(then="noop-or-new-game"),
        FireStart(),
        Gray("opencv"),
        Resize(84, 84, "area"),
        SignReward(),
        Stack(4, padding="zero"),
    ),
    quirks=(_STALE_ACROSS_GAMES, _FIRE_ENDING),
)

CLEANRL = Protocol(
    name="cleanrl",
    suite="atari",
    source=Source("vwxyzjn/cleanrl", "fe8d8a03c4"),
    fidelity="traced",
    simulator=_V4,
    stages=(
        NoopStart(1, 30),
        MaxRepeat(4, like="baselines"),
        EndOnLifeLoss(then="noop-or-new-game"),
        FireStart(),
        Resize(84, 84, "area"),
        Gray("opencv"),
        ChannelsFirst(),
        SignReward(),
        Stack(4, padding="repeat", axis="first"),
    ),
    quirks=(
        _STALE_ACROSS_GAMES,
        _FIRE_ENDING,
        "The gray is that of Gymnasium 0.29; the same script on Gymnasium 1 gives other bytes.",
    ),
)

EFFICIENTZERO = Protocol(
    name="efficientzero",
    suite="atari",
    source=Source("Shengjiewang-Jason/EfficientZeroV2", "12b9e775df"),
    fidelity="traced",
    simulator=_V4,
    stages=(
        NoopStart(1, 30),
        MaxRepeat(4, like="baselines"),
        EndOnLifeLoss(then="noop"),
        Limit(3_000, per_life=True),
        Off(Gray("opencv")),
        Resize(96, 96, "area"),
        SignReward(),
    ),
    in_eval=(Limit(27_000),),
    quirks=(
        _STALE_ACROSS_GAMES,
        _EMPTY_STEP,
        "In training the limit counts per life, and reaching it does not restart the game.",
        "The original agent then stacks 4 observations and divides by 255.",
    ),
)

RND = Protocol(
    name="rnd",
    suite="atari",
    source=Source("xlnwel/grl", "d78546f11d"),
    fidelity="traced",
    simulator={"max_frames": 18_000},
    stages=(
        StickyActions(0.25),
        MaxRepeat(4, like="baselines"),
        Gray("opencv"),
        Resize(84, 84, "area"),
        SignReward(),
        Stack(4, padding="repeat"),
    ),
    quirks=(_STALE_ACROSS_GAMES, "Stickiness is a stage of its own, not the emulator's."),
)

GYMNASIUM = Protocol(
    name="gymnasium",
    suite="atari",
    source=Source("Farama-Foundation/Gymnasium", "3f0476a8cc"),
    fidelity="traced",
    simulator={**_V4, "grayscale": True},
    stages=(
        NoopStart(1, 30),
        Off(EndOnLifeLoss(then="new-game", at_zero=True)),
        MaxRepeat(4, like="gymnasium"),
        Resize(84, 84, "area"),
        ChannelsFirst(),
        Stack(4, padding="repeat", axis="first"),
    ),
    quirks=(_STALE, "With life_loss=True a reset restarts the game, so only one life is played."),
)

DOPAMINE = Protocol(
    name="dopamine",
    suite="atari",
    source=Source("google/dopamine", "5873f5494e"),
    fidelity="traced",
    simulator={"max_frames": 100_000, "sticky_actions": 0.25, "grayscale": True},
    stages=(
        Off(EndOnLifeLoss(then="resume", at_zero=True)),
        MaxRepeat(4, like="dopamine"),
        Limit(27_000),
        Resize(84, 84, "area"),
        ClampReward(1.0),
        Stack(4, padding="zero"),
    ),
    quirks=(_STALE, "The limit of 100,000 frames is reached before that of 27,000 steps."),
    first_released_as={
        EndOnLifeLoss(then="resume", at_zero=True): EndOnLifeLoss(then="new-game", at_zero=True)
    },
)

DREAMER = Protocol(
    name="dreamer",
    suite="atari",
    source=Source("danijar/dreamer", "56d4d444df"),
    fidelity="traced",
    simulator=_V0,
    stages=(
        NoopStart(1, 30),
        EndOnLifeLoss(then="new-game", at_zero=True),
        MaxRepeat(4, like="dreamer"),
        Resize(64, 64, "pillow"),
    ),
    quirks=(_STALE, "In training a reset restarts the game, so only the first life is played."),
)

DREAMERV3 = Protocol(
    name="dreamerv3",
    suite="atari",
    source=Source("danijar/dreamerv3", "e3f0224869"),
    fidelity="traced",
    simulator={"sticky_actions": 0.25},
    stages=(
        NoopStart(0, 30),
        FrameLimit(108_000),
        Off(EndOnLifeLoss(then="new-game")),
        MaxRepeat(4, like="dreamerv3"),
        Resize(64, 64, "pillow"),
        Off(Gray("luma-dreamerv3", dtype="uint8")),
    ),
    quirks=(
        _STALE,
        "Its atari100k config turns sticky actions off after loading the ROM, so 0.25 holds.",
        "A timeout is reported as truncated; the original calls it terminal.",
    ),
)

SPR = Protocol(
    name="spr",
    suite="atari",
    source=Source("mila-iqia/spr", "0b9dd4e7b9"),
    fidelity="traced",
    simulator={"grayscale": True},
    stages=(
        NoopStart(2, 31),
        MaxRepeat(4, like="spr"),
        LifeLossNoop(),
        EndOnLifeLoss(then="resume"),
        Limit(27_001),
        Resize(84, 84, "linear"),
        ChannelsFirst(),
        SignReward(),
        Stack(4, padding="zero", axis="new", empty_at_life_loss=True),
    ),
    quirks=(
        "The step that loses a life returns the next episode's first stack.",
        "The loss of a life that was won during play goes unnoticed.",
        "The agent gets no reward from a no-op frame. The limit is checked one step late.",
    ),
)

BBF = Protocol(
    name="bbf",
    suite="atari",
    source=Source("google-research/google-research", "1d4d2f1aa6"),
    simulator={"grayscale": True},
    stages=(
        EndOnLifeLoss(then="resume", at_zero=True),
        MaxRepeat(4, like="dopamine"),
        NoopStart(0, 29),
        Limit(27_000),
        Resize(84, 84, "area"),
        ClampReward(1.0),
        Stack(4, padding="zero"),
    ),
    in_eval=(EndOnLifeLoss(then="resume", at_zero=True), PlayOn()),
    quirks=(
        _STALE,
        "A life lost among the no-ops restarts the game.",
        "In eval mode too, a lost life cuts the repeat short and empties the stack.",
    ),
)

CHAINERRL = Protocol(
    name="chainerrl",
    suite="atari",
    source=Source("chainer/chainerrl", "7eed375614"),
    fidelity="traced",
    stages=(
        NoopStart(0, 30),
        EndOnLifeLoss(then="start-sequence", at_zero=True),
        MaxRepeat(4, like="dopamine"),
        Gray("luma", dtype="uint8"),
        Resize(84, 84, "linear"),
        ChannelsFirst(),
        Stack(4, padding="zero", axis="first", skip_ending=True),
    ),
    quirks=(
        "A terminal step adds no frame to the stack. There is no limit.",
        "The gray truncates a dot product. envloom rounds that as a BLAS with fused multiply-adds.",
        "The original refuses screens that are not 210 rows tall; envloom resizes them.",
    ),
)

_UNIVERSE_IMAGE = (
    Crop(34, 194),
    Resize(80, 80, "linear"),
    Resize(42, 42, "linear"),
    Gray("mean"),
    Scale("multiply"),
)
_UNPOOLED = "Frames are not pooled, so flickering sprites can be missing."

UNIVERSE = Protocol(
    name="universe",
    suite="atari",
    source=Source("openai/universe-starter-agent", "293904f01b"),
    fidelity="traced",
    simulator=_V4,
    stages=(Repeat(4), *_UNIVERSE_IMAGE),
    per_task=_DETERMINISTIC_SKIP,
    quirks=(_UNPOOLED, "Space Invaders repeats 3 frames."),
)

ALE_VECTOR = Protocol(
    name="ale-vector",
    suite="atari",
    source=Source("Farama-Foundation/Arcade-Learning-Environment", "a9a043e26e"),
    fidelity="live",
    simulator={"grayscale": True},
    stages=(
        FireFrameStart(fire="first", noop_max=30),
        FrameLimit(108_000),
        Off(EndOnLifeLoss(then="new-game")),
        MaxRepeat(4, like="gymnasium"),
        Resize(84, 84, "area"),
        ChannelsFirst(),
        ClampReward(1.0),
        Stack(4, padding="zero", axis="first"),
    ),
    quirks=(
        _STALE,
        _OWN_NOOP_DRAW,
        "With life_loss=True a reset restarts the game, so only one life is played.",
    ),
)

ENVPOOL = Protocol(
    name="envpool",
    suite="atari",
    source=Source("sail-sg/envpool", "9cbcd267d6"),
    fidelity="live",
    simulator={"grayscale": True},
    stages=(
        FireFrameStart(fire="last", noop_max=30),
        MaxRepeat(4, like="envpool"),
        Off(EndOnLifeLoss(then="start-sequence")),
        Limit(27_000),
        Crop(0, 210),
        Resize(84, 84, "area"),
        ChannelsFirst(),
        Off(SignReward()),
        Stack(4, padding="repeat", axis="first", across_lives=True),
    ),
    quirks=(_STALE, _OWN_NOOP_DRAW, "Only the top 210 rows of a taller screen are seen."),
)

PYTORCH_A3C = Protocol(
    name="pytorch-a3c",
    suite="atari",
    source=Source("ikostrikov/pytorch-a3c", "48d9584475"),
    simulator=_V4,
    stages=(
        Repeat(4),
        Limit(1_000_000),
        *_UNIVERSE_IMAGE,
        ChannelsFirst(),
        RunningNormalize(0.9999),
        ClampReward(1.0),
    ),
    per_task=_DETERMINISTIC_SKIP,
    quirks=(_UNPOOLED, _STATISTICS),
)

RL_A3C = Protocol(
    name="rl-a3c",
    suite="atari",
    source=Source("dgriff777/rl_a3c_pytorch", "4170f7d948"),
    simulator={"max_frames": 40_000},
    stages=(
        NoopStart(1, 30),
        RollingMaxRepeat(4, depth=3),
        EndOnLifeLoss(then="noop"),
        FireStart(),
        Crop(34, 194),
        Resize(80, 80, "area"),
        Gray("luma-2989", dtype="float32"),
        ChannelsFirst(),
        RunningNormalize(0.9999),
        ClampReward(1.0),
    ),
    per_task={
        "asteroids": (Crop(16, 194),),
        "beam_rider": (Crop(20, 180),),
        "boxing": (Crop(30, 190),),
        "centipede": (Crop(36, 210),),
        "ms_pacman": (Crop(2, 170),),
        "qbert": (Crop(12, 200),),
        "seaquest": (Crop(30, 190),),
        "space_invaders": (Crop(8, 196),),
        "video_pinball": (Crop(42, 210),),
    },
    quirks=(_FIRE_ENDING, _EMPTY_STEP, _STATISTICS, "Nine games have a crop of their own."),
)

DQN_2013 = Protocol(
    name="dqn-2013",
    suite="atari",
    source=Source("openai/baselines", "958810ed1e"),
    simulator=_V4,
    stages=(
        EndOnLifeLoss(then="noop"),
        NoopStart(1, 30),
        RollingMaxRepeat(4, depth=2),
        FireStart(),
        Gray("luma-float32"),
        Resize(110, 84, "area"),
        Crop(18, 102),
        Truncate(),
        SignReward(),
        Stack(4, padding="repeat"),
    ),
    quirks=(
        _FIRE_ENDING,
        "This is Baselines' wrap_dqn of 2017, with the 2013 paper's crop.",
        "No-ops follow every life.",
    ),
)

UNIVERSE_84 = Protocol(
    name="universe-84",
    suite="atari",
    source=Source("wsjeon/universe-starter-agent", "fc2d647388"),
    simulator=_V4,
    stages=(Repeat(4), Gray("luma"), Resize(110, 84, "linear"), Crop(18, 102), Scale("multiply")),
    per_task=_DETERMINISTIC_SKIP,
    quirks=(_UNPOOLED, "Space Invaders repeats 3 frames."),
)

RAM_BITS = Protocol(
    name="ram-bits",
    suite="atari",
    source=Source("nabergh/atari-ram-deep-rl", "c73c3c533f"),
    simulator={**_V0, "pixels": False},
    stages=(Repeat(2, up_to=4), RamBits()),
    quirks=("The bits are uint8; the original gives NumPy's default integers.",),
)

RAW = Protocol(
    name="raw",
    suite="atari",
    source=Source("Farama-Foundation/Arcade-Learning-Environment", "a9a043e26e"),
    fidelity="live",
    simulator=_V4,
    stages=(),
    quirks=("The settings are those of the NoFrameskip-v4 ids.",),
)

PROTOCOLS = (
    BASELINES,
    SB3,
    CLEANRL,
    EFFICIENTZERO,
    RND,
    GYMNASIUM,
    DOPAMINE,
    DREAMER,
    DREAMERV3,
    SPR,
    BBF,
    CHAINERRL,
    UNIVERSE,
    ALE_VECTOR,
    ENVPOOL,
    PYTORCH_A3C,
    RL_A3C,
    DQN_2013,
    UNIVERSE_84,
    RAM_BITS,
    RAW,
)
