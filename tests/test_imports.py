"""Imports point one way and form no circle, and heavy ones wait until they are needed."""

import re

import pytest

from tests.fresh_process import ROOT, run_python
from tests.import_graph import ImportGraph

PACKAGE = ROOT / "tf_transformer"
# A part may import the parts on earlier lines.
ORDER = [
    {"errors", "lazy", "backprop", "internals", "interception"},
    {"files", "process", "base", "bfloat16"},
    {"primitives", "text", "search", "plots"},
    {"data"},
    {"documents"},
    {"positions"},
    {"attention"},
    {"layers"},
    {"models"},
    {"objectives", "export"},
    {"translation"},
    {"tasks"},
    {"pretrained"},
    {"training"},
    {"serving"},
    {"cli"},
    {"__main__"},
]
RANK = {part: rank for rank, parts in enumerate(ORDER) for part in parts}
ANY_BACK_END = ["base", "primitives", "attention", "positions", "layers", "models", "search"]
GRAPH = ImportGraph(PACKAGE)
PARTS = sorted({module.split(".")[1] for module in GRAPH.imports if "." in module})
FOLDERS = sorted({module.rpartition(".")[0] for module in GRAPH.imports} - {""})


def modules_of(part):
    return [module for module in GRAPH.imports if module.split(".")[1:2] == [part]]


def own_imports(part):
    """The other parts that a part imports, and a module that does."""
    pairs = ((other, module) for module in modules_of(part) for other in GRAPH.own_imports(module))
    found = {other.split(".")[1]: module for other, module in pairs if "." in other}
    found.pop(part, None)
    return found


@pytest.mark.parametrize("part", PARTS)
def test_imports_point_one_way(part):
    assert part in RANK, f"give {part} a place in ORDER"
    allowed = {other for other in RANK if RANK[other] < RANK[part]}
    if part in ANY_BACK_END:
        allowed &= {*ANY_BACK_END, *ORDER[0], "bfloat16"}
    assert {other: file for other, file in own_imports(part).items() if other not in allowed} == {}


@pytest.mark.parametrize("folder", FOLDERS)
def test_no_folder_has_an_import_circle(folder):
    assert GRAPH.circle_in(folder) is None


def test_no_module_imports_an_underscore_name():
    """Ruff's SLF001 refuses `other._name`, but no rule of its sees this within one package."""
    imports = [(module, name) for module, names in GRAPH.imports.items() for name in names]
    assert [(module, name) for module, name in imports if re.search(r"\._[^_]", name)] == []


LAZY_INIT = "if TYPE_CHECKING:\n from toy.a import A"


@pytest.mark.parametrize(
    ("files", "circle"),
    [
        ({"a": "import toy.b", "b": "def f():\n from .a import A"}, {"a", "b"}),
        ({"a": "from toy import b", "b": "if TYPE_CHECKING:\n import toy.a"}, {"a", "b"}),
        ({"a": "import toy.sub.x", "sub/x": "", "sub/y": "from ..a import A"}, {"a", "sub"}),
        ({"__init__": "from toy.a import A", "a": "import toy"}, {"__init__", "a"}),
        ({"__init__": LAZY_INIT, "a": "import toy.b", "b": "from toy import A"}, {"a", "b"}),
        ({"__init__": LAZY_INIT, "a": "import toy", "b": "from toy import A"}, set()),
    ],
)
def test_each_kind_of_circle_is_found(files, circle, tmp_path):
    (tmp_path / "toy/sub").mkdir(parents=True)
    for name, source in files.items():
        (tmp_path / f"toy/{name}.py").write_text(source)
    assert set(ImportGraph(tmp_path / "toy").circle_in("toy") or ()) == circle


@pytest.mark.parametrize("part", ANY_BACK_END)
def test_the_layers_name_no_back_end(part):
    # The loops of a TensorFlow graph are loaded only on that back end.
    modules = set(modules_of(part)) - {"tf_transformer.search.graph_control"}
    packages = {name.partition(".")[0] for module in modules for name in GRAPH.imports[module]}
    assert "keras" in packages
    assert not packages & {"tensorflow", "jax", "torch"}


def test_the_layers_import_without_the_optional_packages():
    blocked = ["tensorflow_text", "tensorflow_datasets", "keras_nlp", "keras_hub", "matplotlib"]
    lines = [f"import sys; sys.modules.update(dict.fromkeys({blocked}))"]
    lines += [f"import tf_transformer.{part}" for part in ANY_BACK_END]
    run_python("-c", "\n".join(lines))


@pytest.mark.parametrize(
    "arguments", [("-c", "import tf_transformer"), ("-m", "tf_transformer", "--help")], ids=" ".join
)
def test_starting_imports_nothing_heavy(arguments):
    lines = run_python("-X", "importtime", *arguments).stderr.splitlines()
    packages = {line.rpartition("|")[2].strip().partition(".")[0] for line in lines}
    assert "tf_transformer" in packages
    assert not packages & {"keras", "tensorflow", "jax", "matplotlib"}
