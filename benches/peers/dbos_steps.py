"""Doubles integers as the steps of one DBOS workflow on SQLite, and prints the µs an item."""

import sys
import time

from dbos import DBOS

DBOS(config={"name": "bench", "system_database_url": f"sqlite:///{sys.argv[2]}"})


@DBOS.step()
def double(number: int) -> int:
    """One item."""
    return number * 2


@DBOS.workflow()
def double_all(count: int) -> list[int]:
    """All items, in order."""
    return [double(number) for number in range(count)]


DBOS.launch()
items = int(sys.argv[1])
began = time.perf_counter()
results = double_all(items)
seconds = time.perf_counter() - began
DBOS.destroy()
if results != [number * 2 for number in range(items)]:
    sys.exit("the results are wrong")
print(seconds / items * 1e6)
