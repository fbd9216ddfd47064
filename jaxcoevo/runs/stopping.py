"""Ctrl-C and SIGTERM: stop at once, but never in the middle of saving."""

import contextlib
import signal
import threading
from collections.abc import Iterator
from typing import Any

_USUAL: dict[int, Any] = {signal.SIGINT: signal.default_int_handler, signal.SIGTERM: signal.SIG_DFL}


class Stopped(KeyboardInterrupt):
    """The process was asked to stop, by the signal `number`."""

    def __init__(self, number: int) -> None:
        super().__init__("stopped; the same call goes on from what was saved")
        self.number = number


class Stop:
    """A signal handler that raises `Stopped`, and remembers that it did."""

    def __init__(self) -> None:
        self._number: int | None = None
        self._held = False

    def __call__(self, number: int, frame: object) -> None:
        self._number = number
        if not self._held:
            self.check()

    def check(self) -> None:
        """Raise again. Python drops an exception that lands in one of JAX's callbacks."""
        if self._number is not None:
            raise Stopped(self._number)

    @contextlib.contextmanager
    def held(self) -> Iterator[None]:
        """Put off a stop until the block has ended."""
        self._held = True
        try:
            yield
        finally:
            self._held = False
        self.check()


@contextlib.contextmanager
def stoppable() -> Iterator[Stop]:
    """Turn both signals into `Stopped` for a while. A handler of the user's own is left alone."""
    current = {number: signal.getsignal(number) for number in _USUAL}
    stop = next((handler for handler in current.values() if isinstance(handler, Stop)), Stop())
    in_main = threading.current_thread() is threading.main_thread()
    taken = [number for number, usual in _USUAL.items() if in_main and current[number] == usual]
    for number in taken:
        signal.signal(number, stop)
    try:
        yield stop
    finally:
        for number in taken:
            signal.signal(number, _USUAL[number])
