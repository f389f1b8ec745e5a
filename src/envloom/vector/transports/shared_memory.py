"""Memory shared with workers. It has no name, so nothing is left behind however they end."""

import errno
import mmap
import os

from envloom.errors import UnsupportedError
from envloom.support.process_group import fill_standard_streams
from envloom.support.system import memory_file


class SharedMemory:
    """On Linux it does not lie in /dev/shm, so Docker's small default for that is no limit."""

    def __init__(self) -> None:
        fill_standard_streams()
        self._file = memory_file("envloom")
        self.descriptor = self._file.fileno()

    def allocate(self, size: int) -> mmap.mmap:
        try:
            os.ftruncate(self.descriptor, size)
            if hasattr(os, "posix_fallocate"):
                # Claim the pages now: a shortage found on first touch would be a bus error.
                os.posix_fallocate(self.descriptor, 0, size)
            return mmap.mmap(self.descriptor, size)
        except OSError as error:
            if error.errno == errno.EMFILE:
                raise
            raise UnsupportedError(
                f"Cannot allocate {size / 2**20:.0f} MB of shared memory: {error.strerror}. "
                "Lower num_envs, size or frame_stack, or raise the memory limit."
            ) from error

    def close(self) -> None:
        self._file.close()
