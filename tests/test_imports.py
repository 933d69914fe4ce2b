"""Imports point one way, heavy ones wait until they are needed, and public names have examples."""

import ast
import importlib
from importlib.util import resolve_name

import pytest

import tf_transformer
from tests.fresh_process import ROOT, run_python
from tools.build_reference import PAGE, reference

PACKAGE = ROOT / "tf_transformer"
# A part may import the parts on earlier lines.
ORDER = [
    {"errors", "lazy", "backprop"},
    {"files", "base"},
    {"dense", "text", "search", "plots"},
    {"data"},
    {"documents"},
    {"positions"},
    {"attention"},
    {"layers"},
    {"models"},
    {"objectives", "export"},
    {"tasks"},
    {"pretrained"},
    {"training"},
    {"serving"},
    {"cli"},
    {"__main__"},
]
RANK = {part: rank for rank, parts in enumerate(ORDER) for part in parts}
ANY_BACK_END = ["base", "dense", "attention", "positions", "layers", "models", "search"]
PARTS = sorted({path.relative_to(PACKAGE).parts[0] for path in PACKAGE.rglob("*.py")})
PARTS = [part.removesuffix(".py") for part in PARTS if part != "__init__.py"]


def module_name(path):
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def nodes(path):
    return ast.walk(ast.parse(path.read_text(encoding="utf-8")))


def imports(part):
    """Every dotted name that a part imports, inside functions too, and the file that does."""
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for node in nodes(path):
            if isinstance(node, ast.Import):
                yield from ((alias.name, path.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                relative = "." * node.level + (node.module or "")
                module = resolve_name(relative, module_name(path.with_name("__init__.py")))
                yield from ((f"{module}.{alias.name}", path.name) for alias in node.names)


def own_imports(part):
    """The other parts that a part imports, and a file that does."""
    found = {}
    for name, file in imports(part):
        package, _, rest = name.partition(".")
        if package == "tf_transformer" and rest not in ("", "__version__"):
            found[tf_transformer._HOMES.get(rest, rest).partition(".")[0]] = file
    found.pop(part, None)
    return found


@pytest.mark.parametrize("part", PARTS)
def test_imports_point_one_way(part):
    assert part in RANK, f"give {part} a place in ORDER"
    allowed = {other for other in RANK if RANK[other] < RANK[part]}
    if part in ANY_BACK_END:
        allowed &= {*ANY_BACK_END, *ORDER[0]}
    assert {other: file for other, file in own_imports(part).items() if other not in allowed} == {}


def test_the_import_reader_sees_lazy_and_top_level_names():
    assert {"export", "training"} <= own_imports("cli").keys()
    assert {"layers", "search"} <= own_imports("models").keys()


@pytest.mark.parametrize("part", ANY_BACK_END)
def test_the_layers_name_no_back_end(part):
    packages = {name.partition(".")[0] for name, _ in imports(part)}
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


def modules_with_public_names():
    for path in sorted(PACKAGE.rglob("*.py")):
        if any(isinstance(node, ast.Name) and node.id == "__all__" for node in nodes(path)):
            yield module_name(path)


@pytest.mark.parametrize("name", list(modules_with_public_names()))
def test_every_public_name_has_an_example(name):
    module = importlib.import_module(name)
    # `__doc__`, because `inspect.getdoc` would fall back on a base class's example.
    docstrings = {public: getattr(module, public).__doc__ or "" for public in module.__all__}
    assert [public for public, text in docstrings.items() if ">>>" not in text] == []


def test_the_reference_is_current():
    assert PAGE.read_text("utf-8") == reference(), "make reference"
