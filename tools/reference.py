"""An MkDocs hook that writes the reference pages from the docstrings and from the commands' own help."""

import inspect
import subprocess
import sys

import sinapsa

MARK = "<!-- The site lists every entry here. -->"


def on_page_markdown(markdown, page, **_):
    writers = {"api.md": _library, "command-line.md": _commands}
    return markdown.replace(MARK, writers[page.file.src_uri]()) if MARK in markdown else markdown


def _text(content):
    return f"```text\n{content.strip()}\n```\n\n"


def _call(name, function):
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    plain = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return f"{name}{plain}"


def _entry(name, value):
    text = f"### {name}\n\n`{_call(name, value)}`\n\n{_text(inspect.getdoc(value))}"
    for member, found in inspect.getmembers(value) if inspect.isclass(value) else ():
        function = found.fget if isinstance(found, property) else found
        ours = inspect.isfunction(function) and function.__module__.startswith("sinapsa")
        if ours and not member.startswith(("_", "set_")):
            label = member if isinstance(found, property) else _call(member, function)
            text += f"- `{label}` {' '.join((function.__doc__ or '').split())}\n"
    return text + "\n"


def _library():
    import sinapsa.plots
    import sinapsa.theory

    return "".join(
        f"## {module.__name__}\n\n"
        + "".join(
            _entry(name, value) for name in sorted(module.__all__) if callable(value := getattr(module, name))
        )
        for module in (sinapsa, sinapsa.plots, sinapsa.theory)
    )


def _commands():
    from sinapsa.cli import app

    def help_of(name):
        command = [sys.executable, "-m", "sinapsa", name, "--help"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout

    names = [command.name or command.callback.__name__ for command in app.registered_commands]
    return "".join(f"### sinapsa {name}\n\n{_text(help_of(name))}" for name in names)
