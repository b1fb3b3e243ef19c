"""Multiplies matrices for as many seconds as the argument says, and prints the time that it took."""
import sys
import time

import numpy


def solve(seconds):
    a = numpy.ones((900, 900))
    start = time.thread_time()
    while time.thread_time() - start < seconds:
        a @ a
    return time.thread_time() - start


print(solve(float(sys.argv[1])))
