"""The README and the pages under docs/."""

import re
import tomllib
from pathlib import Path

import pytest

from planish.settings import validated

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def pages_with(text):
    pages = [page for page in PAGES if text in page.read_text("utf-8")]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pages_with("```python")
def test_examples_run_and_print_what_the_page_shows(page, capsys):
    text = page.read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```\n(?:\n```\n(.*?)```)?", text, re.DOTALL)
    assert len(examples) == text.count("```python")
    for code, shown in examples:
        exec(code, {"__name__": page.stem})
        assert shown in capsys.readouterr().out


@pages_with("```toml")
def test_settings_load(page):
    for block in re.findall(r"```toml\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        if not block.startswith("# acme.toml"):  # a device profile, which tests/payloads tries
            validated(tomllib.loads(block))


@pages_with("](")
def test_links_resolve(page):
    for link in re.findall(r'(?:\]\(|src=")(?!https?:)([^)"]+)', prose(page)):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        assert not anchor or anchor in anchors(target), link


def test_the_readme_lists_every_page():
    assert [page.name for page in PAGES[1:] if f"](docs/{page.name}) |" not in prose(PAGES[0])] == []
