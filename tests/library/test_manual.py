import re
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("page", ["pipelines.md", "regression.md"])
def test_examples_run_and_print_what_the_page_shows(page, capsys):
    examples = re.findall(r"```python\n(.*?)```\n(?:\n```\n(.*?)```)?", (DOCS / page).read_text("utf-8"), re.DOTALL)
    assert examples
    for code, shown in examples:
        exec(code, {})
        assert shown in capsys.readouterr().out
