"""Label bank messages with a live model.

    python -m benchmarks.live_labels DATA_DIR plain.jsonl --method base --rows 800
    python -m benchmarks.live_labels DATA_DIR default.jsonl --beside plain.jsonl

`base` is one plain call. Each solution is stored with its log-probability, for tuning on.
For the seconds that a user waits for a row, pass `--calls 2` and a new results file.
"""

import csv
import random
from pathlib import Path
from statistics import fmean

from benchmarks.live_runs import arguments, collect, connection, read_lines, share
from jh_graph import create_jekyll_hyde

INSTRUCTIONS = "Classify a customer's message to a bank."
MOST_ROWS = 800


def is_right(row):
    return row["result"]["answer"] == row["gold"]


def show(name, rows):
    print(f"{name}\n  right: {share(map(is_right, rows))}")
    by_level = {}
    for row in rows:
        by_level.setdefault(row["result"]["support"]["level"], []).append(row)
    for level, some in by_level.items():
        print(f"    with support {level}: {share(map(is_right, some))}")
    for key in ("calls", "input_tokens", "output_tokens"):
        print(f"  {key} a row: {fmean(row['result']['usage'][key] for row in rows):.2f}")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--method", default="jekyll_hyde")
    parser.add_argument("--max-attempts", type=int)
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--trial", action="store_true", help="other rows, to try changes on")
    parser.add_argument("--beside", type=Path, help="another run's results")
    args = parser.parse_args()
    with (args.data_dir / "jobs" / "bank-messages.csv").open(encoding="utf-8", newline="") as file:
        messages = list(csv.DictReader(file))
    tried = random.Random(0).sample(range(len(messages)), MOST_ROWS)
    others = random.Random(0).sample(sorted(set(range(len(messages))) - set(tried)), MOST_ROWS)
    chosen = [messages[n] for n in (tried if args.trial else others)[: args.rows]]
    asked = [
        {"id": number, "question": each["text"], "gold": each["category"]}
        for number, each in enumerate(chosen)
    ]
    attempts = {"max_attempts": args.max_attempts} if args.max_attempts else {}
    graph = create_jekyll_hyde(
        args.model,
        method=args.method,
        instructions=INSTRUCTIONS,
        labels=sorted({each["category"] for each in messages}),
        logprobs=True,
        **attempts,
        **connection(args),
    )
    rows = collect(args, asked, lambda row: {"result": graph.invoke(row["question"])})
    show(args.results.name, rows)
    if args.beside:
        ids = {row["id"] for row in rows}
        show(args.beside.name, [row for row in read_lines(args.beside) if row["id"] in ids])


if __name__ == "__main__":
    main()
