"""One solver on questions of five datasets under `auto`: how often it is read, and right.

    python -m benchmarks.live_questions DATA_DIR new.jsonl [--beside old.jsonl]

`--trial` takes 200 other questions, for choosing a model or a wording. To run an earlier release
on the same model, start `benchmarks.model_server` and put that release first on the path:

    PYTHONPATH=OLD_CHECKOUT:. python -P -m benchmarks.live_questions DATA_DIR old.jsonl \\
        --model openai:any --base-url http://127.0.0.1:8101/v1
"""

from pathlib import Path
from random import Random
from statistics import fmean

from scipy.stats import binomtest, bootstrap

from benchmarks.live_runs import arguments, collect, connection, read_lines, share
from jh_graph import create_jekyll_hyde, load_cases

DATASETS = ("svamp", "gsm8k", "csqa", "strategyqa", "date")
EACH = 40
# The seed and size of each draw that has been used to choose a model or a wording.
TRIAL_DRAWS = ((10, 20), (11, 40), (10, 28))
SEED = 12


def questions(folder, trial):
    by_dataset = []
    for name in DATASETS:
        tried = {
            case.id: case
            for seed, size in TRIAL_DRAWS
            for case in load_cases(name, data_dir=folder, limit=size, seed=seed)
        }
        fresh = [case for case in load_cases(name, data_dir=folder) if case.id not in tried]
        by_dataset.append(
            list(tried.values())[:EACH] if trial else Random(SEED).sample(fresh, EACH)
        )
    # In turn, so that a run that is stopped early still covers every dataset.
    return [
        {"id": case.question, "dataset": case.dataset, "gold": case.gold.value}
        for turn in zip(*by_dataset, strict=True)
        for case in turn
    ]


def is_right(row):
    """Not by the package's scorer, so that two releases are held to one rule."""
    answer = row["result"]["answer"]
    try:
        return abs(float(answer) - float(row["gold"])) < 1e-6
    except (TypeError, ValueError):
        return str(answer).lower() == row["gold"].lower()


def was_read(row):
    result = row["result"]
    return result["usage"]["calls"] == 1 and result["solutions"][0]["answer"] is not None


def show(name, rows):
    usages = [row["result"]["usage"] for row in rows]
    print(f"{name}\n  right: {share(map(is_right, rows))}")
    for dataset in DATASETS:
        print(f"    {dataset}: {share(is_right(r) for r in rows if r['dataset'] == dataset)}")
    print(f"  read with no call: {share(map(was_read, rows))}")
    print(f"  cut off: {share(row['result']['solutions'][0]['truncated'] for row in rows)}")
    for key in ("calls", "input_tokens", "output_tokens"):
        print(f"  {key} a question: {fmean(usage[key] for usage in usages):.2f}")


def compare(rows, others):
    gains = [is_right(ours) - is_right(theirs) for ours, theirs in zip(rows, others, strict=True)]
    won, lost = gains.count(1), gains.count(-1)
    print(f"Won {won} and lost {lost}: {100 * fmean(gains):+.1f} points")
    if won + lost:
        low, high = bootstrap([gains], fmean, vectorized=False, rng=0).confidence_interval
        chance = binomtest(won, won + lost).pvalue
        print(f"95% interval {100 * low:+.1f} to {100 * high:+.1f}; McNemar's p = {chance:.2g}")


def main():
    parser = arguments(__doc__)
    parser.add_argument("--trial", action="store_true")
    parser.add_argument("--rows", type=int, help="only the first so many")
    parser.add_argument("--beside", type=Path, help="another run's results")
    args = parser.parse_args()
    graph = create_jekyll_hyde(args.model, method="base", **connection(args))
    asked = questions(args.data_dir / "datasets", args.trial)[: args.rows]
    rows = collect(args, asked, lambda row: {"result": graph.invoke(row["id"])})
    if not args.beside:
        show(args.results.name, rows)
        return
    by_id = {row["id"]: row for row in read_lines(args.beside)}
    rows = [row for row in rows if row["id"] in by_id]
    others = [by_id[row["id"]] for row in rows]
    show(args.results.name, rows)
    show(args.beside.name, others)
    compare(rows, others)


if __name__ == "__main__":
    main()
