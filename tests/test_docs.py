"""The manual's code samples and the example scripts run as printed."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)[^\n]*\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
# Fewer replications than the script's own default, which is meant for a figure.
SCRIPT_ARGUMENTS = {"paper.py": ["paper.png", "20"]}


def blocks(page, *languages):
    """Each block, after as many empty lines as make a traceback point into the page."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, found.start(3)) + textwrap.dedent(found[3])
        for found in FENCE.finditer(text)
        if found[2] in languages
    ]


def commands(page):
    """The arguments of each call of the program that needs no pipe and ends by itself."""
    for block in blocks(page, "sh", "bash", "shell", "console"):
        for line in block.replace("\\\n", " ").splitlines():
            if line.removeprefix("$ ").startswith("hidden-telegraph "):
                words = shlex.split(line.removeprefix("$ "), comments=True)[1:]
                waits = words[0] == "watch" and not {"--no-follow", "--idle"} & set(words)
                if not waits and not {"|", "<", ">", "&", "&&"} & set(words):
                    yield words


def lacks_input(words):
    """Whether the call names a file that only the reader has."""
    return words[0] in ("fit", "watch") and words[1][0] != "-" and not Path(words[1]).exists()


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    shutil.copy(ROOT / "examples/trace.csv", tmp_path)
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    yield
    plt.close("all")


def by_name(argument, paths):
    return pytest.mark.parametrize(argument, paths, ids=lambda path: path.name)


@by_name("page", [page for page in PAGES if blocks(page, "python")])
def test_python_blocks_run(page):
    namespace = {"__name__": "__main__"}
    for block in blocks(page, "python"):
        exec(compile(block, str(page), "exec"), namespace)


@by_name("page", [page for page in PAGES if any(commands(page))])
def test_commands_run(page):
    ran = 0
    for words in commands(page):
        if lacks_input(words):
            assert not words[1].startswith("examples/"), f"{words[1]} is not among the examples"
            continue
        command = [sys.executable, "-m", "hidden_telegraph", *words]
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", timeout=120
        )
        assert done.returncode == 0, f"{shlex.join(words)}\n{done.stderr}"
        ran += 1
    if not ran:
        pytest.skip("every command on this page needs the reader's own files")


@by_name("script", sorted(ROOT.glob("examples/*.py")))
def test_example_scripts_run(script, monkeypatch):
    monkeypatch.setattr(sys, "argv", [str(script), *SCRIPT_ARGUMENTS.get(script.name, [])])
    runpy.run_path(str(script), run_name="__main__")
