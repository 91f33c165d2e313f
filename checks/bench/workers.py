"""Runs each task in a process of its own, so that a crash loses that task alone."""

from __future__ import annotations

import multiprocessing
from collections.abc import Callable, Iterator, Sequence
from multiprocessing.connection import wait
from typing import Any, TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def run_isolated(
    work: Callable[[Task], Result], tasks: Sequence[Task], cores: int
) -> Iterator[tuple[Task, Result | None]]:
    """Yields each task as it ends, with its result, or with None if its process died."""
    context = multiprocessing.get_context("fork")
    waiting = list(reversed(tasks))
    running: dict[Any, tuple[Task, Any]] = {}

    def work_and_send(task: Task, sender: Any) -> None:
        sender.send(work(task))

    while waiting or running:
        while waiting and len(running) < cores:
            task = waiting.pop()
            receiver, sender = context.Pipe(duplex=False)
            process = context.Process(target=work_and_send, args=(task, sender))
            process.start()
            sender.close()
            running[receiver] = (task, process)

        ready: Any = wait(list(running))[0]
        task, process = running.pop(ready)
        try:
            result = ready.recv()
        except EOFError:
            result = None

        ready.close()
        process.join()
        yield task, result
