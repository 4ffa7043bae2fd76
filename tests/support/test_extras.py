import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[2]
MENTIONS = (r'import_extra\("[\w.]+", "(\w+)"', r"`(\w+)` extra", r"(?:'\.|qexpress)\[([\w,]+)\]")


def test_every_extra_that_is_named_exists():
    files = ("*.md", "*.toml", "docs/*.md", "src/**/*.py", "examples/*.py", "benchmarks/*.py")
    text = "\n".join(path.read_text("utf-8") for pattern in files for path in ROOT.glob(pattern))
    found = [",".join(re.findall(mention, text)).split(",") for mention in MENTIONS]
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    # A pattern that finds nothing gives the empty name, and so fails too.
    assert set().union(*found) <= set(project["optional-dependencies"])
