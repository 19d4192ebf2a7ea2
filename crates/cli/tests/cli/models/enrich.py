"""A worker that asks the test's mock service about each row."""

import http.client
import json
import sys

service = http.client.HTTPConnection(sys.argv[1])
for line in sys.stdin:
    job = json.loads(line)
    row = job["variables"]["item"]
    service.request("GET", f"/{row['id']}/{row['email']}")
    response = service.getresponse()
    body = response.read().decode()
    if response.status == 200:
        # The body goes on as it came, since Python would round its numbers.
        print(f'{{"id": "{job["id"]}", "variables": {{"result": {body}}}}}', flush=True)
        continue
    error: dict[str, object] = {"message": body, "permanent": response.status == 422}
    if response.status == 429:
        error["retryAfter"] = 0.05
    print(json.dumps({"id": job["id"], "error": error}), flush=True)
