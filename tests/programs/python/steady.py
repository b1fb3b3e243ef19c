"""steady.py DEPTH: does a fixed amount of work below so many different functions, and prints the seconds it took."""
import sys
import time


def level_0() -> None:
    total = 0
    for number in range(20_000_000):
        total = (total * 31 + number) % 1000003


depth = int(sys.argv[1])
for level in range(1, depth):
    # Every fourth call goes through C, as in a framework.
    call = f"list(map(lambda _: level_{level - 1}(), [0]))" if level % 4 == 0 else f"level_{level - 1}()"
    exec(compile(f"def level_{level}(): {call}", "levels.py", "exec"))
start = time.perf_counter()
globals()[f"level_{depth - 1}"]()
print(time.perf_counter() - start)
