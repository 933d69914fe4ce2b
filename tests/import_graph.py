"""Who imports whom in a package, read from its source without running it."""

import ast
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name


class ImportGraph:
    """`imports` has, for each module, the dotted names that it imports, inside functions too.

    A name that a package's `__init__` offers lazily counts as an import of the module that
    defines it, by whoever uses the name, and not by that `__init__`.
    """

    def __init__(self, package):
        self.imports, self._lazy_homes = {}, {}
        for path in sorted(package.rglob("*.py")):
            *folders, stem = path.relative_to(package.parent).with_suffix("").parts
            folder = ".".join(folders)
            tree = ast.parse(path.read_text("utf-8"))
            if stem == "__init__":
                for block in [node for node in tree.body if _is_only_for_types(node)]:
                    tree.body.remove(block)
                    for name in _imported_names(block, folder):
                        self._lazy_homes[f"{folder}.{name.rpartition('.')[2]}"] = name
            module = folder if stem == "__init__" else f"{folder}.{stem}"
            self.imports[module] = set(_imported_names(tree, folder))

    def own_imports(self, module):
        """The package's modules that `module` imports."""
        return {self._home(name) for name in self.imports[module]} - {"", module}

    def _home(self, name):
        while name in self._lazy_homes and name not in self.imports:
            name = self._lazy_homes[name]
        while name and name not in self.imports:
            name = name.rpartition(".")[0]
        return name

    def circle_in(self, folder):
        """Files and subfolders of which each imports the next, if the folder has such a circle."""

        def entry(module):
            return module.removeprefix(folder).lstrip(".").partition(".")[0] or "__init__"

        inside = {module for module in self.imports if f"{module}.".startswith(f"{folder}.")}
        order = TopologicalSorter()
        for module in sorted(inside):
            order.add(
                entry(module), *{*map(entry, self.own_imports(module) & inside)} - {entry(module)}
            )
        try:
            order.prepare()
        except CycleError as error:
            return error.args[1][::-1]
        return None


def _is_only_for_types(node):
    return isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")


def _imported_names(tree, folder):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), folder)
            yield from (f"{module}.{alias.name}" for alias in node.names)
