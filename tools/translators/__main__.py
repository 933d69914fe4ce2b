"""Makes a translator to ship, from public data. The same command again resumes.

python -m tools.translators NAME DATA WORK

NAME is zh-en, en-zh or en-fr, or any stage below. DATA holds `open-zh-en`, `open-fr-en`,
`tatoeba-zh-en`, `tatoeba-fr-en` and `flores200`. The SavedModel goes to WORK/NAME. Run it in a
clone of the repository, since it starts from the weights of an earlier release.

With a GPU, `distilled-zh-en` and `distilled-en-zh` fit a teacher and new students instead, with
PyTorch and JAX. Only their first and last stages need TensorFlow, so WORK can change machines.
"""

import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from typing import NamedTuple


class Stage(NamedTuple):
    function: str
    needs: tuple[str, ...] = ()
    backend: str = "tensorflow"  # Keras has one in a process, so each stage has its own process
    arguments: tuple[str, ...] = ()


STAGES = {
    "corpora": Stage("corpora.collect"),
    "release": Stage("continuing.fetch_release"),
    "french": Stage("distilling.translate_sentences", ("corpora",)),
    "french-words": Stage("distilling.translate_words", ("french",)),
    "run-en-fr": Stage(
        "continuing.train_further", ("french-words", "release"), arguments=("en-fr",)
    ),
    "en-fr": Stage("shipping.export_run", ("run-en-fr",), arguments=("en-fr",)),
    # With a GPU
    "english": Stage("generating.write_english", ("corpora",)),
    "subwords": Stage("corpora.learn_subwords", ("corpora",)),
    "teacher": Stage("fitting.fit_teacher", ("subwords",), "jax"),
    "chinese": Stage("generating.translate_by_teacher", ("teacher", "english"), "torch"),
}
for name in "zh-en", "en-zh":
    run, student, own = f"run-{name}", f"student-{name}", (name,)
    STAGES[run] = Stage("continuing.train_further", ("corpora", "release"), arguments=own)
    STAGES[name] = Stage("shipping.export_run", (run,), arguments=own)
    STAGES[student] = Stage("fitting.fit_student", ("chinese",), "jax", own)
    STAGES[f"distilled-{name}"] = Stage("shipping.export_student", (student,), arguments=own)


def main(name: str, data: Path, work: Path) -> None:
    stage, done = STAGES[name], work / "done" / name
    if done.exists():
        return
    for needed in stage.needs:
        subprocess.run([sys.executable, "-m", __package__, needed, data, work], check=True)
    print(f"stage {name}", flush=True)
    os.environ["KERAS_BACKEND"] = stage.backend
    done.parent.mkdir(parents=True, exist_ok=True)
    module, function = stage.function.split(".")
    arguments = (data,) if name == "corpora" else stage.arguments
    getattr(import_module(f"{__package__}.{module}"), function)(work, *arguments)
    done.touch()


if __name__ == "__main__":
    if len(sys.argv) != 4 or sys.argv[1] not in STAGES:
        sys.exit(__doc__)
    main(sys.argv[1], Path(sys.argv[2]), Path(sys.argv[3]))
