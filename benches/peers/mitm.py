"""Makes mitmproxy answer every request with answer.json."""

from pathlib import Path

from mitmproxy import http  # type: ignore[import-not-found]

ANSWER = Path("answer.json").read_bytes()


def request(flow: http.HTTPFlow) -> None:
    flow.response = http.Response.make(200, ANSWER)
