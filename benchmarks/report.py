"""Turns the results into the generated part of docs/speed.md, and its plot."""

from pathlib import Path

from matplotlib.figure import Figure

PAGE = Path(__file__).parents[1] / "docs" / "speed.md"
BEGIN, END = "<!-- generated: begin -->", "<!-- generated: end -->"
_HEADINGS = {"bleu": "BLEU", "same": "outputs equal to ours"}

_THROUGHPUTS = {
    "greedy": "1,000 captions, greedy",
    "beam": "1,000 captions, beam 4",
    "news, greedy": "997 sentences of news, greedy",
    "news, beam": "997 sentences of news, beam 4",
}


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def rates(title, unit, rows, *extra):
    ours = rows["ours"]["rate"]
    return table(
        [title, unit, "ours ÷ this", "peak MB", *(_HEADINGS[name] for name in extra)],
        [
            [name, f"{row['rate']:,}", f"{ours / row['rate']:.2f}×", f"{row['peak_mb']:,}"]
            + [row.get(column, "") for column in extra]
            for name, row in rows.items()
        ],
    )


def time_to_goal(ours, tutorial):
    """Both scores when ours has finished, and the tutorial's last. It is scored less often."""
    end = ours["curve"][-1]
    then = next((p for p in tutorial["curve"] if p["seconds"] >= end["seconds"]), None)
    points = [
        (f"ours, `--epochs {ours['epochs']}`", end, ours),
        ("the tutorial, at its next validation", then, tutorial),
        ("the tutorial, when it is stopped", tutorial["curve"][-1], tutorial),
    ]
    rows = [
        [name, round(point["seconds"]), f"{point['bleu']:.1f}", f"{run['peak_mb']:,}"]
        for name, point, run in points
        if point
    ]
    return table(["training on Multi30k", "seconds", "BLEU then", "peak MB"], rows)


def sections(results):
    training, translating = results["training"], results["translating"]
    yield rates("training", "target tokens/s", training["rates"])
    ours, peak = training["our_gflops"], training["matmul_gflops"]
    yield (
        f"Our training does {ours} useful GFLOP/s, which is {ours / peak:.0%} of the {peak} that "
        "NumPy's matmul reaches."
    )
    yield time_to_goal(results["ours-to-30"], results["tutorial-to-30"])
    yield table(
        ["whole command, beam 4", "seconds", "CTranslate2's", "peak MB", "CTranslate2's"],
        [
            [name, row["ours"][0], row["theirs"][0], round(row["ours"][1]), round(row["theirs"][1])]
            for name, row in translating["commands"].items()
        ],
    )
    for key, title in _THROUGHPUTS.items():
        if key in translating:
            yield rates(title, "sentences/s", translating[key], "bleu", "same")
    yield table(
        ["one sentence, greedy", "p50 ms", "p99 ms"],
        [[name, *row.values()] for name, row in translating["latency"].items()],
    )
    costs = translating["token_us"]
    yield table(["output tokens", *costs], [["mean µs per token", *map(round, costs.values())]])
    yield from served(results["serving"])


def served(results):
    offline, loads, soak = results["offline"], results["clients"], results["soak"]
    yield table(
        ["serving, clients", "sentences/s", "of offline rate", "p50 ms", "p99 ms", "server MB"],
        [
            [count, row["rate"], f"{row['rate'] / offline:.0%}", *list(row.values())[1:]]
            for count, row in loads.items()
        ],
    )
    yield (
        f"Offline, the same engine translates {offline} sentences/s. "
        f"64 clients get {loads['64']['rate'] / loads['1']['rate']:.1f}× the rate of one. "
        f"In a soak test of {soak['requests']:,} requests, {soak['wrong']} were lost or differed "
        "from the offline answer. The server's memory after each fifth of that test was "
        f"{', '.join(f'{mb:,}' for mb in soak['megabytes'])} MB."
    )
    yield (
        "One sentence takes {alone_ms} ms alone. During a request of 256 texts of 850 characters, "
        "which takes {large_seconds} s at a beam of 1, it takes {p50_ms} ms (p99: {p99_ms})."
    ).format(**results["small"])


def plot(results):
    translating = results["translating"]
    figure = Figure(figsize=(12, 6), dpi=90, layout="constrained")
    bars, (race, scaling, server) = figure.subplots(2, 3)
    panels = {
        "training, target tokens/s": results["training"]["rates"],
        "greedy, sentences/s": translating["greedy"],
        "beam 4, sentences/s": translating["beam"],
        "serving, sentences/s": {
            **{
                f"ours, {count} at once": row
                for count, row in results["serving"]["clients"].items()
            },
            "offline": {"rate": results["serving"]["offline"]},
        },
    }
    for axes, (title, rows) in zip([*bars, server], panels.items(), strict=True):
        colours = ["C0" if name.startswith("ours") else "0.7" for name in rows]
        drawn = axes.barh(list(rows), [row["rate"] for row in rows.values()], color=colours)
        axes.bar_label(drawn, fmt="{:,.0f}", padding=2)
        axes.margins(x=0.3)
        axes.invert_yaxis()
        axes.set_title(title)
    for name, colour in (("ours", "C0"), ("tutorial", "0.6")):
        points = [(p["seconds"] / 60, p["bleu"]) for p in results[f"{name}-to-30"]["curve"]]
        race.plot(*zip(*points, strict=True), "o-", color=colour, label=name)
    race.set(title="valid BLEU", xlabel="minutes", xlim=0)
    race.legend()
    costs = translating["token_us"]
    scaling.plot(list(map(int, costs)), list(costs.values()), "o-")
    scaling.set(title="µs per decoded token", xlabel="output tokens", xlim=0)
    scaling.set_ylim(0, 1.2 * max(costs.values()))
    return figure


def fill(page, parts, begin=BEGIN, end=END):
    before, rest = page.read_text("utf-8").split(begin)
    page.write_text(before + "\n\n".join([begin, *parts, end]) + rest.split(end, 1)[1], "utf-8")


def write(results):
    fill(PAGE, sections(results))
    plot(results).savefig(PAGE.with_name("images") / "speed.png")
