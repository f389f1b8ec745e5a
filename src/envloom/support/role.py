"""Whether this process is one of envloom's workers, whose global state no caller shares."""

_is_worker = False


def become_worker() -> None:
    global _is_worker
    _is_worker = True


def is_worker() -> bool:
    return _is_worker
