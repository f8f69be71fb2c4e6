import doctest
from pathlib import Path
from pkgutil import resolve_name

import pytest

import planish

ROOT = Path(planish.__file__).parent
WITH_EXAMPLES = [
    ".".join(["planish", *source.relative_to(ROOT).with_suffix("").parts]).removesuffix(".__init__")
    for source in sorted(ROOT.rglob("*.py"))
    if ">>> " in source.read_text("utf-8")
]


@pytest.mark.parametrize("module", WITH_EXAMPLES)
def test_examples_run_as_written(module):
    failed, attempted = doctest.testmod(resolve_name(module), optionflags=doctest.NORMALIZE_WHITESPACE)
    assert attempted
    assert not failed


@pytest.mark.parametrize("name", planish.__all__)
def test_every_public_name_has_an_example(name):
    assert ">>> " in getattr(planish, name).__doc__
