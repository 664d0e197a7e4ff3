"""Lets Ctrl-C, SIGTERM and a closed terminal stop the work in good order."""

import asyncio
import signal
from collections.abc import Callable


def on_signal(stop: Callable[[], object]) -> None:
    def handle(number: signal.Signals) -> None:
        stop()
        signal.signal(number, signal.SIG_DFL)  # A second one ends pawl at once, which the journal survives too.

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # `nohup` keeps its meaning.
            asyncio.get_running_loop().add_signal_handler(number, handle, number)
