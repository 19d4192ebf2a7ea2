"""A long-lived worker for `thresher map --worker`: it doubles each item."""

import json
import sys

for line in sys.stdin:
    job = json.loads(line)
    answer = {"id": job["id"], "variables": {"result": job["variables"]["item"] * 2}}
    print(json.dumps(answer), flush=True)
