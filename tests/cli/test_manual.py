"""The manual's examples run, and print what it shows. In shown output, `...` stands for any text."""

import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["command-line.md", "model-file.md"])
def test_examples(cli, write, page):
    names = {}
    for language, block in re.findall(
        r"```(console|python)\n(.*?)```", (DOCS / page).read_text("utf-8"), re.S
    ):
        if language == "python":
            exec(block, names)
            continue
        for example in block.replace("\\\n", "").split("$ ")[1:]:
            command, *shown = example.splitlines()
            program, *arguments = shlex.split(command)
            if program == "python":
                subprocess.run([sys.executable, *arguments], check=True)
                continue
            outcome = cli(*arguments)
            assert outcome.status == any(line.startswith("Error:") for line in shown), outcome.err
            for line in shown:
                assert re.search(re.escape(line).replace(r"\.\.\.", ".*"), outcome.err + outcome.out), line
