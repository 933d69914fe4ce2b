"""Makes a run's best checkpoint one of the shipped translators. Its model card stays.

python tools/ship.py RUN NAME [LENGTH_PENALTY]
"""

import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from tf_transformer.export.bundle import named_arrays
from tf_transformer.export.interpreters import make_thin
from tf_transformer.tasks.table import write_bundle
from tf_transformer.training.run_folder.best import load_best
from tf_transformer.training.run_folder.folder import RunFolder

SHIPPED = Path(__file__).parents[1] / "saved_models"


def main(run: str, name: str, length_penalty: str | None = None) -> None:
    bundle = load_best(RunFolder(Path(run)))
    if length_penalty is not None:
        manifest = replace(bundle.manifest, length_penalty=float(length_penalty))
        bundle = replace(bundle, manifest=manifest)
    with tempfile.TemporaryDirectory() as scratch:
        write_bundle(bundle, folder := Path(scratch, name))
        make_thin(folder, named_arrays(bundle.model).values())
        shutil.copy(SHIPPED / name / "README.md", folder)
        shutil.rmtree(SHIPPED / name)
        shutil.move(folder, SHIPPED / name)


if __name__ == "__main__":
    main(*sys.argv[1:])
