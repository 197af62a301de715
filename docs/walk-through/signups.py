"""Posts the number of today's new sign-ups. It is the script that the manual replaces."""

import datetime
import json
import os
import pathlib
import urllib.request

CURSOR = pathlib.Path(__file__).with_name("cursor.txt")


def call(url: str, body: object = None) -> dict[str, list[dict[str, int]]]:
    headers = {"Authorization": "Bearer " + os.environ["ACME_TOKEN"]}
    data = None
    if body is not None:
        headers["Content-Type"] = "application/json"
        data = json.dumps(body).encode()
    with urllib.request.urlopen(urllib.request.Request(url, data, headers)) as answer:
        parsed: dict[str, list[dict[str, int]]] = json.load(answer)
        return parsed


today = datetime.datetime.now(datetime.UTC).date().isoformat()
after = CURSOR.read_text() if CURSOR.exists() else "0"
users = call(f"https://api.acme.test/signups?day={today}&after={after}")["users"]
if users:
    call("https://api.acme.test/messages", {"text": f"{len(users)} sign-ups on {today}"})
    CURSOR.write_text(str(users[-1]["id"]))
print(f"done: {len(users)}")
