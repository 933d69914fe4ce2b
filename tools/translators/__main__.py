"""Makes a translator to ship, from public data. The same command again resumes.

python -m tools.translators NAME DATA WORK

NAME is zh-en, en-zh or en-fr, or any stage below. DATA holds `open-zh-en`, `open-fr-en`,
`tatoeba-zh-en`, `tatoeba-fr-en` and `flores200`. The SavedModel goes to WORK/NAME. Run it in a
clone of the repository, since it starts from the weights of an earlier release.
"""

import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import NamedTuple


class Stage(NamedTuple):
    function: str
    needs: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()


STAGES = {
    "corpora": Stage("corpora.collect"),
    "release": Stage("training.fetch_release"),
    "french": Stage("distilling.translate_sentences", ("corpora",)),
    "french-words": Stage("distilling.translate_words", ("french",)),
    "run-zh-en": Stage("training.train_further", ("corpora", "release"), ("zh-en",)),
    "run-en-zh": Stage("training.train_further", ("zh-en",), ("en-zh",)),
    "run-en-fr": Stage("training.train_further", ("french-words", "release"), ("en-fr",)),
}
for name in "zh-en", "en-zh", "en-fr":
    STAGES[name] = Stage("training.export", (f"run-{name}",), (name,))


def main(name: str, data: Path, work: Path) -> None:
    stage, done = STAGES[name], work / "done" / name
    if done.exists():
        return
    for needed in stage.needs:  # each in a process of its own, which gives its memory back
        subprocess.run([sys.executable, "-m", __package__, needed, data, work], check=True)
    print(f"stage {name}", flush=True)
    done.parent.mkdir(parents=True, exist_ok=True)
    module, function = stage.function.split(".")
    arguments = (data,) if name == "corpora" else stage.arguments
    getattr(import_module(f"{__package__}.{module}"), function)(work, *arguments)
    done.touch()


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
