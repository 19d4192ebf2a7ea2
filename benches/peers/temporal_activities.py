"""Doubles integers as parallel activities of one Temporal workflow, and prints the µs an item."""

import asyncio
import sys
import time
from datetime import timedelta

from temporalio import activity, workflow
from temporalio.client import Client
from temporalio.worker import Worker


@activity.defn
async def double(number: int) -> int:
    """One item."""
    return number * 2


@workflow.defn
class DoubleAll:
    """All items, in order."""

    @workflow.run
    async def run(self, count: int) -> list[int]:
        timeout = timedelta(minutes=5)
        each = (
            workflow.execute_activity(double, number, start_to_close_timeout=timeout)
            for number in range(count)
        )
        return list(await asyncio.gather(*each))


async def connect(address: str) -> Client:
    """Waits for the server, which is started beside this script."""
    for _ in range(100):
        try:
            return await Client.connect(address)
        except RuntimeError:
            await asyncio.sleep(0.2)
    sys.exit("the server did not start")


async def main(items: int, address: str) -> None:
    client = await connect(address)
    async with Worker(client, task_queue="bench", workflows=[DoubleAll], activities=[double]):
        # The first workflow pays for the end of the server's start.
        await client.execute_workflow(DoubleAll.run, 1, id="first", task_queue="bench")
        began = time.perf_counter()
        results = await client.execute_workflow(DoubleAll.run, items, id="all", task_queue="bench")
        seconds = time.perf_counter() - began
    if results != [number * 2 for number in range(items)]:
        sys.exit("the results are wrong")
    print(seconds / items * 1e6)


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1]), sys.argv[2]))
