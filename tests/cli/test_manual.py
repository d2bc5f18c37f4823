"""The manual's examples run, and print what it shows. In shown output, `...` stands for any text."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if "```python" in p.read_text("utf-8") or "$ sinapsa" in p.read_text("utf-8")],
    ids=lambda page: page.name,
)
def test_examples(cli, write, page):
    names = {}
    for language, block in re.findall(r"```(console|python)\n(.*?)```", page.read_text("utf-8"), re.S):
        if language == "python":
            exec(block, names)
            continue
        for example in block.replace("\\\n", "").split("$ ")[1:]:
            command, *shown = example.splitlines()
            program, *arguments = shlex.split(command)
            if program == "python":
                subprocess.run([sys.executable, *arguments], check=True)
                continue
            outcome = cli(*(sys.executable if word == "python" else word for word in arguments))
            assert outcome.status == any(line.startswith("Error:") for line in shown), outcome.err
            for line in shown:
                assert re.search(re.escape(line).replace(r"\.\.\.", ".*"), outcome.err + outcome.out), line


@pytest.mark.parametrize("page", [*PAGES, *sorted(ROOT.glob("docs/*/*.md"))], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
