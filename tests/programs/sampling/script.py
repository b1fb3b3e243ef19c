"""script.py FUNCTION: spends known amounts of time in Python functions."""
import json
import multiprocessing
import os
import sys
import threading
import time


def spin(seconds: float) -> None:
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))


class Modèle:
    def step(self) -> None:
        spin(0.6)


def key(seconds: float) -> float:
    spin(seconds)
    return seconds


def parse() -> None:
    end = time.thread_time() + 0.6
    while time.thread_time() < end:
        json.loads("[" + "1.5, " * 20000 + "0]")


def back_off() -> None:
    time.sleep(0.5)


def crunch(_: int = 0) -> None:
    total, end = 0, time.monotonic() + 1.5
    while time.monotonic() < end:
        for number in range(10000):
            total = (total * 31 + number) % 1000003


def in_turn() -> None:
    Modèle().step()
    sorted([0.3], key=key)
    parse()
    back_off()
    if os.fork() == 0:
        key(0.3)
        os._exit(0)
    os.wait()


def in_threads() -> None:
    for _ in range(3):
        threading.Thread(target=crunch).start()


def in_processes() -> None:
    with multiprocessing.Pool(2) as pool:
        pool.map(crunch, range(2))


globals()[sys.argv[1]]()
