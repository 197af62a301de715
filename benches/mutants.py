"""Makes mechanical edits to the export of market-etl, and counts those that `verify` catches.

Every edit that the rules below allow is made, one at a time. None is dropped for surviving.

Usage: python3 benches/mutants.py LOCKSTEP
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

LOCKSTEP = str(Path(sys.argv[1]).resolve())
STEP = r"^ *run\.(?:step|validate|transform|foreach)\(.*;\n"

# The kind of edit, what it looks for, and what it puts there.
RULES: list[tuple[str, str, str | Callable[[re.Match[str]], str]]] = [
    ("operator", r" >= ", " > "),
    ("operator", r" >= ", " <= "),
    ("operator", r" > ", " >= "),
    ("operator", r" and ", " or "),
    ("operator", r" - ", " + "),
    ("operator", r"\) / ", ") * "),
    ("operator", r"\$abs\(", "("),
    ("operator", r"\$sort\(", "("),
    ("constant", r"(>=? )(\d+)", lambda m: f"{m[1]}{int(m[2]) + 1}"),
    ("constant", r"\[-(\d)\]", lambda m: f"[-{int(m[1]) + 1}]"),
    ("constant", r"100, 4\)", "100, 3)"),
    ("constant", r"\* 100", "* 101"),
    ("constant", r"Number, 1\.5", "Number, 1.6"),
    ("constant", r', "NVDA"', ""),
    ("constant", r"#market-alerts", "#markets"),
    ("constant", r"temperature\(0\.0", "temperature(0.1"),
    ("constant", r'("maxLength": |"default": )(\d+)', lambda m: f"{m[1]}{int(m[2]) + 1}"),
    ("constant", r'"(ignore|price_observations|trade_date,symbol|llama3\.1)",', '"merge",'),
    ("dropped step", STEP, ""),
    ("doubled step", STEP, lambda m: m[0] * 2),
    ("swapped steps", f"({STEP})({STEP})", lambda m: m[2] + m[1]),
    ("retry", r"(exponential\()(\d+)", lambda m: f"{m[1]}{int(m[2]) + 1}"),
    ("retry", r"(exponential\(\d+, )(\d+)", lambda m: f"{m[1]}{int(m[2]) + 1}"),
    ("retry", r"(exponential\(\d+, \d+, )(\d+)", lambda m: f"{m[1]}{int(m[2]) + 1000}"),
    ("retry", r"Retry::exponential", "Retry::fixed"),
    ("retry", r"^ *request\.(retry|idempotent|pace)\(.*;\n", ""),
    ("retry", r"pace\(1\.0", "pace(2.0"),
    ("retry", r"\.retryable\(\)", ""),
    ("retry", r"(Method::Post.*;\n)", r"\1request.idempotent(true);\n"),
    ("error policy", r"OnError::Continue", "OnError::Fail"),
    ("error policy", r"run\.validate", "run.skip_unless"),
    ("error policy", r"^ *request\.fail_when\(.*;\n", ""),
    ("error policy", r"^ *each\.keep\(.*;\n", ""),
    ("header or query", r"^ *request\.(header|query)\(.*;\n", ""),
    ("header or query", r"\$\{SLACK_BOT_TOKEN\}", "${SUPABASE_KEY}"),
    ("field", r'^ *"(close|change_pct|threshold)": expr.*,\n', ""),
    ("field", r"^ *ask\.(context|system)\(.*;\n", ""),
    ("escaping", r"slack\(text!", "Template::from(text!"),
    (
        "escaping",
        r"\{\{ (summarize\.summary|move\.symbol|input\.table) \}\}",
        r"{{ $verbatim(\1) }}",
    ),
]


def mutants(source: str) -> Iterator[tuple[str, int, str, str]]:
    """Each edit's kind, line and description, and the source with it."""
    for kind, pattern, replacement in RULES:
        for found in re.finditer(pattern, source, re.MULTILINE):
            new = found.expand(replacement) if isinstance(replacement, str) else replacement(found)
            line = source.count("\n", 0, found.start()) + 1
            about = f"{found[0].strip()!r} -> {new.strip()!r}"
            yield kind, line, about, source[: found.start()] + new + source[found.end() :]


def verdict(*flags: str) -> str:
    command = [LOCKSTEP, "verify", "spec", "--export", "out", "--json", *flags]
    report = json.loads(subprocess.run(command, capture_output=True, check=False).stdout)
    return str(report["verdict"]) if report["scenarios"] > 0 else "unbuilt"


def fate() -> str:
    """Exploration runs the written scenarios too, so it catches whatever they do."""
    written = verdict("--explore", "0")
    if written != "equal":
        return "caught by written scenarios" if written == "different" else written
    return "caught by exploration" if verdict() == "different" else "survived"


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for arguments in (["templates", "copy", "market-etl", "spec"], ["export", "spec", "out"]):
        subprocess.run([LOCKSTEP, *arguments], stdout=subprocess.DEVNULL, check=True)
    if verdict() != "equal":
        sys.exit("the export differs before any edit")
    fates: Counter[str] = Counter()
    for file in sorted(Path("out/src").rglob("*.rs")):
        original = file.read_text()
        for kind, line, about, edited in mutants(original):
            file.write_text(edited)
            result = fate()
            fates[result] += 1
            print(f"{result}: {file.relative_to('out')}:{line}: {kind}: {about}", flush=True)
        file.write_text(original)
    print(f"{fates.total()} edits: {dict(fates)}")
