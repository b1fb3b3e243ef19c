"""busy.py FUNCTION: spends known amounts of processor time in awkward places."""
import importlib
import os
import sys
import threading
import time

SPIN = """
import time
def {name}(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(2000))
"""


def write_module(path: str, function: str) -> None:
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(path, "w") as module:
        module.write(SPIN.format(name=function))


def files_of_one_name() -> None:
    sys.path.insert(0, "site")
    for package in ("shop", "blog"):
        write_module(f"site/{package}/views.py", "index")
    importlib.import_module("shop.views").index(0.6)
    importlib.import_module("blog.views").index(0.3)


def second_interpreter() -> None:
    interpreters = importlib.import_module("_interpreters" if sys.version_info >= (3, 13) else "_xxsubinterpreters")
    write_module("plugins/tools/inner.py", "crunch")
    start = "import sys; sys.path.insert(0, 'plugins'); from tools import inner; inner.crunch(0.6)"
    interpreters.run_string(interpreters.create(), start)


def two_lines() -> None:
    """Prints each line's number and time."""
    first = second = 0.0
    while first + second < 1:
        start = time.thread_time()
        sum(range(600_000))
        middle = time.thread_time()
        sum(range(200_000))
        first, second = first + middle - start, second + time.thread_time() - middle
    line = sys._getframe().f_lineno
    print(line - 4, first, line - 2, second)


def two_lines_in_thread() -> None:
    """Without the global lock, a second thread has its own copy of the bytecode."""
    thread = threading.Thread(target=two_lines)
    thread.start()
    thread.join()


def generated() -> None:
    """Each function is freed before the next is made, which so gets its addresses."""
    for name, seconds in 10 * [("left", 0.06), ("rite", 0.03)]:
        names: dict = {}
        exec(SPIN.format(name=name) + f"{name}({seconds})", names)
        names.clear()


def descend(depth: int) -> None:
    if depth > 0:
        return descend(depth - 1)
    exec(SPIN.format(name="bottom") + "bottom(0.6)", {})


def deep() -> None:
    sys.setrecursionlimit(5000)
    descend(1500)


def too_deep() -> None:
    sys.setrecursionlimit(50_000)
    sum(range(10_000_000))
    descend(25_000 if sys.version_info >= (3, 11) else 6000)


def lambdas() -> None:
    for work in (
        lambda: sum(range(20_000_000)),
        lambda: sum(range(10_000_000)),
    ):
        work()


globals()[sys.argv[1]]()
