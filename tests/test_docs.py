import re

import click
import pytest
from conftest import COMMANDS, ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / target).exists()


def test_the_commands_shown_parse():
    lines = [
        line.split() for page in PAGES for line in re.findall(r"^    (.+)", page.read_text(), re.M)
    ]
    shown = [words for words in lines if words[0] in COMMANDS]
    assert len(shown) > 10
    for name, *words in shown:
        command = COMMANDS[name]
        if isinstance(command, click.Group) and words[0] in command.commands:
            command = command.commands[words.pop(0)]
        command.make_context(name, words)


def test_the_python_example_runs():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.S)
    names = {}
    exec(example, names)
    assert names["ids"].shape == (1000, 10)
