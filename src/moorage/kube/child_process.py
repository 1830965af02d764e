"""One call in a child process, for work that would otherwise hold the interpreter."""

import gc
import multiprocessing
import os
import pickle
import signal
import warnings
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Generic, Literal, TypeVar, cast

from moorage.model.errors import UserError

_Result = TypeVar("_Result")
_STANDARD_STREAMS = 3


class ChildProcess(Generic[_Result]):
    """Starts at once. A forked child sees our memory as it is now, and a spawned one is a new interpreter.

    A failure is a `ChildProcessError`, whose message is a sentence. A process pool could not end a job that is late.
    """

    def __init__(self, call: Callable[[], _Result], method: Literal["fork", "spawn"]) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        self._to_send = call if method == "spawn" else None  # As an argument, a large one would block `start`.
        context = multiprocessing.get_context("fork") if method == "fork" else multiprocessing.get_context("spawn")
        self._process = context.Process(target=_answer, args=(theirs, None if self._to_send else call), daemon=True)
        try:
            # Python warns of a fork among threads, but our forked calls take no lock that another thread could hold.
            with theirs, warnings.catch_warnings(action="ignore", category=DeprecationWarning):
                self._process.start()
        except OSError as error:
            self._connection.close()
            raise ChildProcessError(f"No process could be started for it: {error.strerror}.") from None

    def result(self) -> _Result:
        """Blocks, so call it in a thread. Raises `ChildProcessError`, or the `UserError` that the call raised."""
        try:
            with self._connection, os.fdopen(self._connection.fileno(), "rb", closefd=False) as stream:
                if self._to_send:
                    self._connection.send(self._to_send)
                # Unlike `recv`, this lets the event loop run between the frames of a large result.
                outcome = pickle.load(stream)  # noqa: S301 - It comes from our own child.
        except (ConnectionError, EOFError, pickle.UnpicklingError):
            self._process.join()
            raise ChildProcessError(f"The process for it ended with status {self._process.exitcode}.") from None
        self._process.join()
        if isinstance(outcome, UserError):
            raise outcome
        return cast("_Result", outcome)

    def close(self) -> None:
        """End the process if it still runs."""
        self._process.kill()


def _answer(connection: Connection, forked_call: Callable[[], object] | None) -> None:
    gc.disable()  # The process is short-lived, and collecting would double its time.
    signal.set_wakeup_fd(-1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # If the parent has gone, end without a traceback.
    pipe = connection.fileno()
    os.closerange(_STANDARD_STREAMS, pipe)  # Otherwise a socket that the parent closes would stay open here.
    os.closerange(pipe + 1, os.sysconf("SC_OPEN_MAX"))
    try:
        outcome = (forked_call or connection.recv())()
    except UserError as error:
        outcome = error
    with os.fdopen(pipe, "wb") as stream:
        pickle.dump(outcome, stream)
    os._exit(0)  # Freeing a large heap object by object would keep the parent waiting.
