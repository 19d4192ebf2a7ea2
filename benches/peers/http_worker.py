"""Doubles integers as Thresher's jobs, in eight threads over HTTP, and prints the µs an item."""

import json
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from typing import Any

THREADS = 8
# Camunda's clients fetch so many at once.
FETCH = 10

items, address, lot = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])


def call(connection: HTTPConnection, path: str, body: object = None) -> Any:
    """A POST with a body, and else a GET."""
    method, content = ("GET", None) if body is None else ("POST", json.dumps(body).encode())
    connection.request(
        method, f"/engine-rest/{path}", content, {"Content-Type": "application/json"}
    )
    response = connection.getresponse()
    answer = response.read()
    if response.status >= 300:
        raise RuntimeError(f"{path}: {response.status} {answer!r}")
    return json.loads(answer) if answer else None


def result(job: Any) -> object:
    """One item."""
    return {"result": {"value": job["variables"]["n"]["value"] * 2}}


def work(name: str) -> None:
    """Completes jobs until none is left."""
    connection = HTTPConnection(address)
    topics = [{"topicName": "double", "lockDuration": 60_000, "variables": ["n"]}]
    fetch = {"workerId": name, "maxTasks": max(lot, FETCH), "topics": topics}
    while jobs := call(connection, "external-task/fetchAndLock", fetch):
        if lot > 1:
            tasks = [{"id": job["id"], "variables": result(job)} for job in jobs]
            call(connection, "external-task/complete", {"workerId": name, "tasks": tasks})
            continue
        for job in jobs:
            completion = {"workerId": name, "variables": result(job)}
            call(connection, f"external-task/{job['id']}/complete", completion)


client = HTTPConnection(address)
began = time.perf_counter()
start = {"variables": {"numbers": {"value": list(range(items))}}}
instance = call(client, "process-definition/key/wide/start", start)["id"]
with ThreadPoolExecutor(THREADS) as pool:
    list(pool.map(work, (f"worker-{number}" for number in range(THREADS))))
results = call(client, f"process-instance/{instance}/variables/results")["value"]
seconds = time.perf_counter() - began
if results != [number * 2 for number in range(items)]:
    sys.exit("the results are wrong")
print(seconds / items * 1e6)
