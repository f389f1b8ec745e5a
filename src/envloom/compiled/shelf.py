"""Where a row keeps the images of its frames. A compiled frame has a bit for each of them."""

import weakref
from typing import Any

import numpy as np

from envloom.compiled.twin import Twin
from envloom.core.dynamics import parts_of
from envloom.core.frames import NO_FRAME, Frame
from envloom.core.stage import Stage
from envloom.kernels.memory import copy_into

SLOTS = 32
"""The first is always black. A step uses four more, and the rest take no memory until written."""


class Shelf(Twin):
    """An image stays as it is for as long as any stage holds it."""

    observe = Stage.observe

    def setup(self) -> None:
        space: Any = self.observation_space
        shape = space.shape[:2] if self.indexed else space.shape
        self.images = np.zeros((SLOTS, *shape), space.dtype)
        self.stamps = np.zeros((SLOTS, shape[0] if self.indexed else 0), np.uint32)
        """Two lines at one height are equal if their stamps are."""
        self.ages, self.held = np.zeros(SLOTS, np.int64), np.zeros(SLOTS, np.int64)
        self.clock = 0

    def vacant_slot(self, taken: Any) -> Any:
        for frame in self.held:
            taken |= frame
        slot = 1
        while taken >> slot & 1:
            slot += 1
        if slot >= SLOTS:
            raise RuntimeError("These stages hold too many frames at once. Pass tuned=False.")
        self.clock += 1
        self.ages[slot] = self.clock
        return slot

    def list_slots(self, frame: Any, slots: Any) -> int:
        """Write the frame's slots, the newest first, and give their number."""
        count = slot = 0
        while frame >> slot:
            if frame >> slot & 1:
                at = count
                while at and self.ages[slots[at - 1]] < self.ages[slot]:
                    slots[at] = slots[at - 1]
                    at -= 1
                slots[at] = slot
                count += 1
            slot += 1
        return count

    def frame_of(self, number: int) -> Frame:
        slots = [0] * SLOTS
        return Frame(map(self._image_in, reversed(slots[: self.list_slots(number, slots)])))

    def number_of(self, frame: Frame) -> int:
        number = 0
        for image in frame:
            known = (key for key, other in self._known().items() if other is image)
            slot = next((slot for slot, age in known if self.ages[slot] == age), None)
            if slot is None:
                if (image.shape, image.dtype) != (self.images.shape[1:], self.images.dtype):
                    raise ValueError(f"a frame is {image.dtype} of shape {image.shape}")
                slot = self.vacant_slot(number)
                self.images[slot], self.stamps[slot] = image, self.clock % 2**32
                self._known()[slot, self.clock] = image
            number |= 1 << slot
        return number

    def _image_in(self, slot: int) -> np.ndarray:
        key = slot, int(self.ages[slot])
        image = self._known().get(key)
        if image is None:
            image = self._known()[key] = self.images[slot].copy()
        return image  # type: ignore[no-any-return]

    def _known(self) -> Any:
        """The arrays that Python has of each slot, so that one image is stored once."""
        if "_arrays" not in vars(self):
            self._arrays: Any = weakref.WeakValueDictionary()
        return self._arrays


class ImageShelf(Shelf):
    def setup(self) -> None:
        super().setup()
        (self.source,) = parts_of(self.observation_space, self.take_source())

    def keep(self) -> Any:
        self.inner.observe()
        slot = self.vacant_slot(0)
        copy_into(self.images[slot], self.source)
        return 1 << slot


class ScreenShelf(Shelf):
    """Copies only the lines that have changed.

    The dynamics have two `buffers` of palette indices, mark their `changed_lines`, and say by
    `current_buffer()` which is shown.
    """

    def setup(self) -> None:
        super().setup()
        self.console = self.simulator.dynamics  # type: ignore[attr-defined]
        self.line_stamps = np.zeros((2, self.stamps.shape[1]), np.uint32)

    def keep(self) -> Any:
        buffer, slot = self.console.current_buffer(), self.vacant_slot(0)
        changed, screen = self.console.changed_lines[buffer], self.console.buffers[buffer]
        latest, stamps, image = self.line_stamps[buffer], self.stamps[slot], self.images[slot]
        clock = np.uint32(self.clock)
        for line in range(len(latest)):
            latest[line] = clock if changed[line] else latest[line]
            changed[line] = 0
        for line in range(len(latest)):
            if stamps[line] != latest[line]:
                stamps[line] = latest[line]
                copy_into(image[line], screen[line])
        return 1 << slot


class GivenShelf(Shelf):
    """Shows the frame that Python gives it."""

    def setup(self) -> None:
        super().setup()
        self.given = NO_FRAME

    def keep(self) -> Any:
        return self.given


class Pooled(Twin):
    """Shows the maximum of the images in the frame beneath."""

    shelf: Any

    def setup(self) -> None:
        self.out = self.make_block(self.observation_space).reshape(-1)
        self.slots = np.zeros(SLOTS, np.int64)

    def show(self) -> None:
        out, slots, images = self.out, self.slots, self.shelf.images.reshape(SLOTS, -1)
        count = self.shelf.list_slots(self.inner.keep(), slots)
        copy_into(out, images[slots[0] if count else 0])
        for other in range(1, count):
            image = images[slots[other]]
            for at in range(len(out)):
                out[at] = np.maximum(out[at], image[at])
