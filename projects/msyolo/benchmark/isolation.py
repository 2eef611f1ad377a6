"""Jobs in processes of their own, so that each has its own peak memory and none can take the others down."""

import importlib
import multiprocessing
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing import forkserver
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import Any

import torch

from msyolo.errors import UserError

if sys.platform == "win32":
    import psutil

    _CONTEXT = multiprocessing.get_context("spawn")
else:
    import resource

    _CONTEXT = multiprocessing.get_context("forkserver")
_PRELOAD = f"{__package__}.preload"
# Set in a job's process.
_pipe: Connection
_memory_at_start: float


class JobError(UserError):
    """A job that raised or was killed. Unlike the message, `summary` holds no path."""

    def __init__(self, message: str, summary: str) -> None:
        super().__init__(message)
        self.summary = summary

    def __reduce__(self) -> tuple[Any, ...]:
        return JobError, (str(self), self.summary)


def our_sources() -> dict[str, bytes]:
    """This package's files as they are now, under names such as "msyolo/files.py"."""
    root = Path(__file__).parents[2]
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in root.glob("msyolo/**/[!.]*.py")}


@cache
def start_server() -> dict[str, bytes]:
    """Have the process that jobs are forked from begin its imports, in the background. Returns what it will import."""
    sources = our_sources()
    if sys.platform != "win32":
        # mmengine starts CUDA as it is imported, and CUDA does not survive a fork.
        _CONTEXT.set_forkserver_preload([] if torch.cuda.is_available() else [_PRELOAD])
        forkserver.ensure_running()
    return sources


@contextmanager
def in_turns(job: Callable[..., Any], *arguments: Any) -> Iterator[Callable[[], Any]]:
    """A function that lets `job` run until it calls `hand_over` or returns, and gives that value."""
    start_server()
    ours, theirs = _CONTEXT.Pipe()
    process = _CONTEXT.Process(target=_serve, args=(theirs, warnings.filters))
    process.start()
    theirs.close()
    messages = iter([(job, arguments)])  # the first turn carries the job

    def turn() -> Any:
        with suppress(EOFError, ConnectionError):
            ours.send(next(messages, None))
            if ours in wait([ours, process.sentinel]):
                if isinstance(value := ours.recv(), JobError):
                    raise value
                return value
        process.join()
        cause = _cause_of_death(process.exitcode or 0)
        raise JobError(f"The process {cause}.", cause)

    try:
        yield turn
    except BaseException:
        process.kill()
        raise
    finally:
        ours.close()
        process.join()


def isolated(job: Callable[..., Any], *arguments: Any) -> Any:
    """The result of `job(*arguments)`."""
    with in_turns(job, *arguments) as turn:
        return turn()


def hand_over(value: Any) -> None:
    """In a job: end this turn with `value`. The job stops here unless it is given another."""
    _pipe.send(value)
    try:
        _pipe.recv()
    except EOFError:
        sys.exit()


def peak_memory_mb() -> float:
    """In a job: its peak on the GPU, or else how far its resident memory has risen above the imported libraries."""
    if torch.cuda.is_available() and (peak := torch.cuda.max_memory_allocated()):
        return peak / 1e6
    return _resident_peak_mb() - _memory_at_start


def _resident_peak_mb() -> float:
    if sys.platform == "win32":
        return psutil.Process().memory_info().peak_wset / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def _cause_of_death(status: int) -> str:
    if sys.platform != "win32" and status == -signal.SIGKILL:
        return "was killed, as happens when memory runs out"
    return f"died of signal {-status}" if status < 0 else f"exited with status {status}"


def _serve(pipe: Connection, filters: Any) -> None:
    global _pipe, _memory_at_start
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent, which then ends this process
    threading.Thread(target=_die_with_parent, daemon=True).start()
    # Under "forkserver", loader workers would import the stack again, and locks would outlive a killed job.
    multiprocessing.set_start_method("spawn" if sys.platform == "win32" else "fork", force=True)
    importlib.import_module(_PRELOAD)
    warnings.filters = filters
    try:
        job, arguments = pipe.recv()
    except EOFError:
        return
    _pipe, _memory_at_start = pipe, _resident_peak_mb()
    try:
        pipe.send(job(*arguments))
    except UserError as error:
        pipe.send(JobError(str(error), "stopped with an error"))
    except Exception as error:
        pipe.send(JobError(traceback.format_exc(), f"raised {type(error).__name__}"))


def _die_with_parent() -> None:
    """A job that outlived a killed benchmark would write into the folder that the next one resumes."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
