"""The rules of docs/architecture.md, checked on the source's syntax."""

import ast
import re
from collections import Counter
from graphlib import TopologicalSorter

from shared_data import ROOT

PACKAGE = ROOT / "src" / "priorsmith"
# Each may import only from itself and from those before it.
LAYERS = [
    "errors",
    "display",
    "progress",
    "numerics",
    "distributions",
    "likelihoods",
    "bayes",
    "estimation",
    "families",
    "findings",
    "elicitation",
    "diagnostics",
    "decisions",
    "wavelets",
    "io",
    "columns",
    "vectors",
    "execution",
    "results",
    "output",
    "api",
    "cli",
    "__main__",
    "__init__",
]
TREES = {
    path.relative_to(PACKAGE).with_suffix("").parts: ast.parse(path.read_text("utf-8"))
    for path in PACKAGE.rglob("*.py")
}


def imports(file):
    """The package's files that this one imports: at its top, in a function, or for types alone."""
    for node in ast.walk(TREES[file]):
        if isinstance(node, ast.ImportFrom) and node.level:
            home = (*file[: -node.level], *(node.module.split(".") if node.module else ()))
            for alias in node.names:
                named = (*home, alias.name)
                options = named, (*named, "__init__"), home, (*home, "__init__")
                yield next(option for option in options if option in TREES)


def nodes(kind, outside=()):
    for file, tree in TREES.items():
        if file[0] not in outside:
            yield from (("/".join(file), n) for n in ast.walk(tree) if isinstance(n, kind))


def test_imports_point_only_up_the_list():
    wrong = [
        f"{'/'.join(file)} -> {'/'.join(used)}"
        for file in TREES
        for used in imports(file)
        if LAYERS.index(used[0]) > LAYERS.index(file[0])
    ]
    assert wrong == []


def test_no_files_import_each_other_in_a_circle():
    graph = {file: set(imports(file)) for file in TREES}
    assert len(list(TopologicalSorter(graph).static_order())) == len(TREES)  # a circle raises


def test_no_other_file_asks_which_likelihood_it_has():
    kinds = {"Likelihood"}
    for _ in range(3):  # subclasses of subclasses
        classes = (node for _, node in nodes(ast.ClassDef))
        kinds |= {own.name for own in classes if kinds & set(map(ast.unparse, own.bases))}
    assert {"Estimates", "Integrated"} < kinds
    asking = [
        f"{file}:{call.lineno}"
        for file, call in nodes(ast.Call, outside=["likelihoods"])
        if ast.unparse(call.func) == "isinstance"
        and (kinds - {"Likelihood"}) & set(re.findall(r"\w+", ast.unparse(call.args[1])))
    ]
    assert asking == []


def test_no_other_file_compares_a_links_name():
    comparing = [
        f"{file}:{node.lineno}"
        for file, node in nodes(ast.Compare, outside=["numerics"])
        if re.search(r"\.name (==|!=|in|not in) \(?'(identity|log|logit)'", ast.unparse(node))
    ]
    assert comparing == []


def test_the_name_of_a_class_or_a_type_has_one_meaning():
    names = Counter(node.name for _, node in nodes(ast.ClassDef) if node.name[0] != "_")
    for statement in (statement for tree in TREES.values() for statement in tree.body):
        for target in getattr(statement, "targets", [getattr(statement, "target", None)]):
            if isinstance(target, ast.Name) and target.id[0].isupper() and not target.id.isupper():
                names[target.id] += 1
    assert [name for name, count in names.items() if count > 1] == []


def test_every_folder_of_the_source_has_its_tests():
    folders = {file[0] for file in TREES if len(file) > 1}
    assert [name for name in folders if not any((ROOT / "tests" / name).glob("test_*.py"))] == []
