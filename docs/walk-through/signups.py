"""Posts the number of today's sign-ups to a channel. It is the script that the manual replaces."""

import datetime
import json
import os
import urllib.request


def call(url: str, body: object = None) -> dict[str, list[object]]:
    headers = {"Authorization": "Bearer " + os.environ["ACME_TOKEN"]}
    data = None
    if body is not None:
        headers["Content-Type"] = "application/json"
        data = json.dumps(body).encode()
    with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as answer:
        parsed: dict[str, list[object]] = json.load(answer)
        return parsed


today = datetime.datetime.now(datetime.UTC).date().isoformat()
count = len(call(f"https://api.acme.test/signups?day={today}")["users"])
if count > 0:
    call("https://api.acme.test/messages", {"text": f"{count} sign-ups on {today}"})
print(f"done: {count}")
