"""How the engine words a shard's failure."""

import errno

from envloom.errors import ConfigError, UnsupportedError, WorkerError
from envloom.support.files import cause_of
from envloom.vector.fitting import MisfitError
from envloom.vector.transports.transport import Failure, Transport

_PHASES = {"launch": "start-up", "attach": "start-up", "take_over": "reset", "show": "load"}


def error_for(failure: Failure, transport: Transport, command: str) -> BaseException:
    """The error that the user sees."""
    cause = failure.error
    if isinstance(cause, WorkerError) and transport.nested:
        return cause
    row = 0 if transport.stop - transport.start == 1 else failure.row
    if isinstance(cause, MisfitError):
        return ConfigError(f"Env {transport.start + (row or 0)} {cause}")
    if failure.what.startswith("raised RuntimeError: can't start new thread"):
        return UnsupportedError(cause_of(OSError(errno.EAGAIN, "Cannot start a thread")))
    asks_for_attribute = command in ("call", "set_attr") and type(cause) is AttributeError
    if cause is not None and (failure.is_refusal or asks_for_attribute):
        return cause
    phase = _PHASES.get(command, command)
    envs = (
        f"envs {transport.start} to {transport.stop - 1}"
        if row is None
        else f"env {transport.start + row}"
    )
    place = f"{envs} (pid {failure.pid})" if failure.pid else envs
    text = f"During {phase}, {place} {failure.what}."
    if failure.remote_traceback:
        text += f"\n\n{failure.remote_traceback}"
    error = WorkerError(text)
    error.env_index = transport.start + (row or 0)
    error.pid = failure.pid
    error.signal = failure.signal
    error.phase = phase
    error.remote_traceback = failure.remote_traceback
    error.__cause__ = cause
    return error
