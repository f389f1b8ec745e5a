"""How a dm_control task is set up."""

from typing import Annotated, Literal

from pydantic import Field

from envloom.core.suite import Settings
from envloom.suites._mujoco.observing import Cameras, Kinds
from envloom.support.values import Count, Size, Whole


class DmcSettings(Settings):
    pixels: bool = False
    size: Size = (84, 84)
    """The frame is drawn at this height and width, not resized."""
    camera: Annotated[Whole | str | None, Field(union_mode="left_to_right")] = None
    """A number or a name in the model. None is the task's `default_camera`."""
    renderer: Literal["gl", "raycast"] = "gl"
    flatten: bool = True
    """Join the state into one vector. False gives the task's dict."""
    action_scaling: Literal["dmc2gym", "drqv2", "dreamer", "dreamerv3", "dm_control"] = "dmc2gym"
    """Whose arithmetic takes [-1, 1] to the task's bounds. They differ in rounding."""
    time_limit: Count = 1000
    """In control steps. Every task's own limit is 1,000, except that lqr has none."""
    observe: Kinds | None = None
    """Observe a dict of these."""
    cameras: Cameras | None = None
    """Observe a dict with each picture from each of these."""
