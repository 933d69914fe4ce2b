"""The README's commands and programs on a tiny budget, and generated files for them to read."""

import ast
import re
import shlex

from tests.fresh_process import ROOT
from tests.tiny import number_pairs

BUDGETS = ("minutes", "epochs", "steps")
TRAINERS = ("demo", "train", "finetune", "pretrain", "multitask")


def examples(page="README.md"):
    """In order, ("sh", a command's line) and ("python", a program)."""
    text = (ROOT / page).read_text("utf-8")
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            yield language, block
        elif language == "sh":
            lines = block.replace("\\\n", " ").splitlines()
            yield from ((language, line) for line in lines if words_of(line))
        else:
            assert language == "text", f"{page}: no test knows how to run a ```{language} block"


def words_of(line):
    return shlex.split(line, comments=True)


def brief_command(arguments):
    """The arguments of `tf-transformer`, with two steps in place of any budget."""
    if arguments[0] not in TRAINERS:
        return arguments
    line = re.sub(rf" --({'|'.join(BUDGETS)})[ =]\S+", "", shlex.join(arguments))
    return [*shlex.split(line), "--steps", "2"]


def brief_program(program):
    """The program, with two steps in place of the budget of each `fit`, `train` and so on."""
    tree = ast.parse(program)
    for call in (node for node in ast.walk(tree) if isinstance(node, ast.Call)):
        name = ast.unparse(call.func).rpartition(".")[2]
        if name == "fit" or name in TRAINERS:
            budget = {"steps_per_epoch": 2, "epochs": 1} if name == "fit" else {"steps": 2}
            call.keywords = [each for each in call.keywords if each.arg not in (*BUDGETS, *budget)]
            call.keywords += [ast.keyword(key, ast.Constant(budget[key])) for key in budget]
    return ast.unparse(tree)


def write_files(folder):
    """Generates what the README supposes that its reader has."""
    pairs = number_pairs(300, seed=0)
    units = (
        f'<tu><tuv xml:lang="en"><seg>{en}</seg></tuv><tuv xml:lang="zh"><seg>{zh}</seg></tuv></tu>'
        for zh, en in pairs
    )
    files = {
        "pairs.tsv": ["zh\ten", *map("\t".join, pairs[10:])],
        "test.tsv": ["zh\ten", *map("\t".join, pairs[:10])],
        "memory.tmx": ['<tmx version="1.4"><header srclang="en"/><body>', *units, "</body></tmx>"],
        "reviews.csv": ["text,label", *(f"{en},{'six' in en}" for _, en in pairs[:60])],
        "books/numbers.txt": [en for _, en in pairs * 5],
        "guide.md": ["# The door", "", "Please open the **door**, and then run `ls`."],
    }
    for name, lines in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("\n".join(lines) + "\n", "utf-8")
