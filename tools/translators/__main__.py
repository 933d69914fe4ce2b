"""Makes a translator to ship, from public data. The same command again resumes.

python -m tools.translators NAME DATA WORK

NAME is zh-en, en-zh or en-fr, or any stage below. DATA holds `open-zh-en`, `open-fr-en`,
`tatoeba-zh-en`, `tatoeba-fr-en` and `flores200`. The SavedModel goes to WORK/NAME.
Generating and fitting want a GPU, with PyTorch and JAX. Only the first and the last stages need
TensorFlow, so WORK can move between machines.

If the GPU is gone once the text is generated, `run-NAME` trains the shipped weights further, in
WORK/run-NAME.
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
    "english": Stage("generating.write_english", ("corpora",)),
    "french": Stage("generating.translate_to_french", ("corpora",), arguments=("collected",)),
    "more-french": Stage("generating.translate_to_french", ("english",), arguments=("generated",)),
    "french-words": Stage("corpora.choose_french_words", ("french",)),
    "subwords-fr": Stage("corpora.learn_subwords", ("french",), arguments=("fr",)),
    "subwords-zh": Stage("corpora.learn_subwords", ("corpora",), arguments=("zh",)),
    "teacher": Stage("fitting.fit_teacher", ("subwords-zh",), "jax"),
    "chinese": Stage("generating.translate_by_teacher", ("teacher", "english"), "torch"),
    "both": Stage("continuing.train_both_directions", ("chinese",)),
    "run-en-fr": Stage("continuing.train_french", ("more-french", "french-words")),
}
for name in "zh-en", "en-zh":
    STAGES[f"run-{name}"] = Stage("continuing.train_one_direction", ("both",), arguments=(name,))
for name in "zh-en", "en-zh", "en-fr":
    needs = ("more-french", "french-words", "subwords-fr") if name == "en-fr" else ("chinese",)
    STAGES[f"student-{name}"] = Stage("fitting.fit_student", needs, "jax", (name,))
    STAGES[name] = Stage("shipping.export", (f"student-{name}",), arguments=(name,))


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
