"""Turns the results into the generated parts of docs/variants.md and docs/recurrent.md."""

from matplotlib.figure import Figure

from benchmarks.attention import PEER
from benchmarks.report import PAGE, fill, table

NAMES = {PEER: "keras.layers.MultiHeadAttention"}


def costs(mode, by_length):
    short, middle, long = (by_length[length] for length in ("2048", "8192", "16384"))
    return table(
        [
            f"{mode}, ms",
            *(f"{int(length):,}" for length in by_length),
            "Keras ÷ this at 8,192",
            "MB at 16,384",
            "time, memory from 2,048 to 16,384",
        ],
        [
            [
                name,
                *(f"{row[name]['ms']:,.0f}" for row in by_length.values()),
                f"{middle[PEER]['ms'] / middle[name]['ms']:.2f}×",
                f"{long[name]['mb']:,.0f}",
                ", ".join(f"{long[name][unit] / short[name][unit]:.1f}×" for unit in ("ms", "mb")),
            ]
            for name in short
        ],
    )


def plot(results):
    figure = Figure(figsize=(10, 6.5), dpi=90, layout="constrained")
    grid = figure.subplots(2, 2, sharex=True, sharey="row")
    for column, (mode, by_length) in zip(grid.T, results.items(), strict=True):
        lengths = list(map(int, by_length))
        for axes, unit in zip(column, ("ms", "mb"), strict=True):
            for name in by_length["512"]:
                values = [row[name][unit] for row in by_length.values()]
                style = "k--" if name == PEER else "o-"
                axes.loglog(lengths, values, style, label=NAMES.get(name, name))
            axes.set_xticks(lengths, [f"{length:,}" for length in lengths])
            axes.minorticks_off()
            axes.grid(alpha=0.3)
        column[0].set_title(mode)
        column[1].set_xlabel("tokens")
    grid[0, 0].set_ylabel("forward and backward, ms")
    grid[1, 0].set_ylabel("peak memory, MB")
    figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=6)
    return figure


def write(results):
    page, recurrent = PAGE.with_name("variants.md"), results["recurrent"]
    learning = [
        [f"`{flag}`" if flag else "the defaults", f"{row['bleu']:.1f}", f"{row['loss']:.2f}"]
        for flag, row in results["variants"].items()
    ]
    groups = [f"{group} ({count:,})" for group, count in recurrent["sentences"].items()]
    models = [
        [name, f"{row['parameters']:,}", f"{row['epochs']:.1f}", *row["bleu"].values()]
        for name, row in recurrent["models"].items()
    ]
    parts = {
        "costs": [costs(mode, by_length) for mode, by_length in results["attention"].items()],
        "learning": [table(["flag", "valid BLEU", "valid loss"], learning)],
    }
    for name, tables in parts.items():
        fill(page, tables, f"<!-- generated: {name} -->")
    tables = [table(["model", "parameters", "epochs", *groups], models)]
    fill(PAGE.with_name("recurrent.md"), tables, "<!-- generated: recurrent -->")
    plot(results["attention"]).savefig(PAGE.with_name("images") / "long_sequences.png")
