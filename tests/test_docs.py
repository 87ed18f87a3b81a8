"""The manual's links, flags and examples. Its `make` goals run in test_recipes."""

import re
from pathlib import Path

import pytest
from conftest import COMMANDS, ROOT, run
from manual import shown_commands, write_small_inputs
from test_recipes import GOALS

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
OWN_PAGES = {"poincare": ["poincare", "hierarchy"], "line": ["line"], "rsfk-knn": ["rsfk-knn"]}


def flags_of(command):
    """Each flag's spellings, without dashes."""
    commands = [command, *getattr(command, "commands", {}).values()]
    options = [option for each in commands for option in each.params if not option.hidden]
    return [{spelling.lstrip("-") for spelling in option.opts} for option in options]


def flags_named(text):
    spans = re.findall(r"`([^`\n]+)`", text) + re.findall(r"^    (.+)", text, re.M)
    spans += re.findall(r"\$\((.+)\)", text)
    ours = [span for span in spans if span.split()[0] in COMMANDS or span.startswith("-")]
    return {flag for span in ours for flag in re.findall(r"(?<!\S)--?([a-z][a-z-]*)", span)}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", path.read_text().lower(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_page_names_its_flags_and_no_others(name):
    pages = [ROOT / "docs" / f"{page}.md" for page in OWN_PAGES.get(name, [name])]
    named, flags = flags_named("".join(map(Path.read_text, pages))), flags_of(COMMANDS[name])
    elsewhere = flags_named(
        "".join(
            (ROOT / "docs" / page).read_text()
            for page in ("files.md", "runs.md", "clusters.md", "cuda.md", "../README.md")
        )
    )
    assert named <= {"h"}.union(*flags)
    assert [sorted(flag) for flag in flags if not flag & (named | elsewhere)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page):
    """But those on a cluster or a GPU, which run beside those tests."""
    write_small_inputs()
    for name, *words in shown_commands(page):
        if name in COMMANDS and not {"-scheduler", "cuda"} & set(words):
            run(name, *words)
        elif name == "make":
            goals = [word for word in words if word[0] != "-" and "=" not in word]
            assert set(goals) <= {*GOALS.split(), "test"}
    for example in re.findall(r"```python\n(.*?)```", page.read_text(), re.S):
        exec(example, {})
