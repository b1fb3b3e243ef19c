"""Spends its time in one line that calls machine code, and waits in another."""
import os
import select
import time
import zlib


def work(data):
    while time.process_time() < 0.6:
        zlib.compress(data)  # hot
    select.select([os.pipe()[0]], [], [], 0.3)  # wait


work(os.urandom(200_000))
