"""Parks threads in many kinds of frame, until its input ends.

It first prints each one's frames as Python itself sees them, outermost first, and the line of the innermost.
"""
import asyncio
import json
import sys
import threading
import time
from typing import Callable, Iterator

gate = threading.Lock()


def in_generator() -> None:
    def numbers() -> Iterator[bool]:
        yield True
        yield gate.acquire()

    list(number for number in numbers())


def in_coroutine() -> None:
    async def handle() -> None:
        await asyncio.sleep(0)
        gate.acquire()

    async def serve() -> None:
        await handle()

    asyncio.run(serve())


def in_callback() -> None:
    sorted([1], key=lambda _: gate.acquire())


class Größe:
    def __init__(self, waits: bool) -> None:
        if waits:
            gate.acquire()


def in_constructor() -> None:
    for count in range(200, -1, -1):  # by then the call is specialised
        Größe(count == 0)


def 計算() -> None:
    try:
        raise ValueError
    except ValueError:
        max(
            0,
            gate.acquire(),
        )


def in_crowd() -> None:
    gate.acquire()


def frames_of(thread: threading.Thread) -> list:
    frame, frames = sys._current_frames()[thread.ident], []
    while frame:
        name = getattr(frame.f_code, "co_qualname", frame.f_code.co_name)
        place = f" at line {frame.f_code.co_firstlineno}" if name.endswith(("<lambda>", "<genexpr>")) else ""
        frames.insert(0, (name + place, frame.f_lineno))
        frame = frame.f_back
    return frames


def park(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, daemon=True)
    thread.start()
    while "gate.acquire" not in source.get(frames_of(thread)[-1][1], ""):
        time.sleep(0.001)
    return thread


with open(__file__, encoding="utf-8") as text:
    source = dict(enumerate(text, 1))
gate.acquire()
threads = [park(work) for work in [in_generator, in_coroutine, in_callback, in_constructor, 計算] + 40 * [in_crowd]]
time.sleep(0.05)
stacks = [frames_of(thread) for thread in threads]
print(json.dumps([{"names": [name for name, _ in stack], "line": stack[-1][1]} for stack in stacks]), flush=True)
sys.stdin.read()
