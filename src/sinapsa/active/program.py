"""The user's own program as a function: no shell, a time limit, and no process left behind."""

import os
import re
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired
from typing import Any, Self

import psutil

from sinapsa.active.calls import FailedRunError
from sinapsa.compute.arrays import Array

_KEPT_BYTES, _QUOTED_CHARACTERS = 2**16, 600
_HAS_GROUPS = os.name == "posix"
# Ctrl-C must reach only the sampler: a program that it ended first would be recorded as a failed run.
_APART: dict[str, Any] = {
    "start_new_session": _HAS_GROUPS,
    "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
}
_NUMBER = re.compile(r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed][-+]?\d+)?|nan|inf|infinity)", re.I)
_LABEL = re.compile(r"\b[^\W\d]\w*\s*=")
_COLOR = re.compile(r"\x1b\[[\d;]*m")


def read_numbers(output: str) -> list[float]:
    """The last line that is not blank, which may hold only numbers, brackets and labels like `drag=`."""
    lines = _COLOR.sub("", output).strip().splitlines()
    if not lines:
        raise FailedRunError("printed nothing")
    line, quoted = lines[-1], repr(lines[-1][:200])
    words = re.findall(r"[^\s,;()\[\]]+", _LABEL.sub(" ", line))
    # Picking the digits out of "error 42" would put rubbish into the model.
    if len(line) >= _KEPT_BYTES - 2 or not words or not all(map(_NUMBER.fullmatch, words)):
        raise FailedRunError(f"its last line is not a list of numbers: {quoted}")
    if "." not in line and re.search(r"\d,\d", line):
        raise FailedRunError(f"{quoted} may have a decimal comma; print a point, and spaces between numbers")
    return [float(word.lower().replace("d", "e")) for word in words]


def _locate(name: str) -> str:
    """The program's path. Windows would not start `simulate.bat` by the name `simulate`."""
    if path := shutil.which(name):
        return path
    problem = "was not found"
    if shutil.which(nearby := os.path.join(os.curdir, name)):
        problem = f"is not on the PATH; write {nearby}"
    elif os.path.isfile(name):
        problem = "is not executable; if it is a script, put its interpreter before it"
    elif " " in name:
        problem += "; there is no shell, so give its arguments as separate words"
    raise ValueError(f"the program {name!r} {problem}")


class _Tail(threading.Thread):
    """Drains a pipe and keeps its end, so that endless output neither blocks a program nor fills memory."""

    def __init__(self, pipe: Any) -> None:
        super().__init__(daemon=True)
        self.pipe, self.last = pipe, b""
        self.start()

    def run(self) -> None:
        with self.pipe:
            while block := self.pipe.read(_KEPT_BYTES):
                self.last = (self.last + block)[-_KEPT_BYTES:]

    def text(self) -> str:
        self.join(2)  # a daemon that the program started may hold the pipe for ever
        return self.last.decode(errors="replace")


class Program:
    """Call it with a point, from any thread, inside a `with` block. Leaving the block ends every run."""

    def __init__(self, command: Sequence[str], names: Sequence[str], timeout: float | None) -> None:
        self.path, self.arguments = _locate(command[0]), list(command[1:])
        self.names, self.timeout = list(names), timeout
        for name in names:
            if not any(f"{{{name}}}" in argument for argument in self.arguments):
                raise ValueError(f"no argument of the program holds {{{name}}}, so it would never see {name}")
        self._placeholder = re.compile("|".join(re.escape(f"{{{name}}}") for name in names))
        self._lock, self._closed = threading.Lock(), False
        self._running: set[Popen[bytes]] = set()
        self._guard: Popen[bytes] | None = None

    def __enter__(self) -> Self:
        if _HAS_GROUPS:
            script = [sys.executable, "-I", "-S", str(Path(__file__).with_name("guard.py"))]
            self._guard = Popen(script, bufsize=0, stdin=PIPE, stdout=DEVNULL, **_APART)
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._closed = True
            for process in list(self._running):
                self._end(process)
        if self._guard:
            self._guard.communicate()

    def __call__(self, x: Array) -> float | list[float]:
        process = self._start(x)
        output, errors, problem = _Tail(process.stdout), _Tail(process.stderr), ""
        try:
            if status := process.wait(self.timeout):
                problem = f"exit status {status}" if status > 0 else f"killed by signal {-status}"
        except TimeoutExpired:
            problem = f"still running after {self.timeout:g} s"
        with self._lock:
            interrupted = process not in self._running
            self._end(process)
        printed, complaint = output.text(), errors.text()
        if interrupted and problem:
            raise KeyboardInterrupt  # no failure of this point, which a resumed run may try again
        if problem:
            complaint = complaint.strip() or printed
        else:
            try:
                numbers = read_numbers(printed)
                return numbers if len(numbers) > 1 else numbers[0]
            except FailedRunError as error:
                problem = str(error)
        quoted = " ".join(complaint.split())[-_QUOTED_CHARACTERS:]
        raise FailedRunError(f"{problem}; it said: {quoted}" if quoted else problem)

    def _start(self, x: Array) -> Popen[bytes]:
        values = {f"{{{name}}}": repr(value) for name, value in zip(self.names, x.tolist(), strict=True)}
        arguments = [self._placeholder.sub(lambda found: values[found[0]], word) for word in self.arguments]
        with self._lock:
            if self._closed:
                raise KeyboardInterrupt
            process = Popen([self.path, *arguments], 0, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, **_APART)
            self._running.add(process)
            self._tell_guard(process.pid)
        return process

    def _end(self, process: Popen[bytes]) -> None:
        """The program, the descendants that left its group, and the group."""
        if process not in self._running:
            return
        with suppress(psutil.Error):
            for child in (
                psutil.Process(process.pid).children(recursive=True) if process.poll() is None else ()
            ):
                with suppress(psutil.Error):
                    child.kill()
        if _HAS_GROUPS:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGKILL)
        process.kill()
        process.wait()
        self._running.remove(process)
        self._tell_guard(-process.pid)

    def _tell_guard(self, number: int) -> None:
        if self._guard and self._guard.stdin:
            with suppress(OSError):
                self._guard.stdin.write(b"%d\n" % number)
