"""Run the code on a page of the manual. As a script, renew the pages' outputs and pictures.

python tests/manual.py [PAGE ...]
"""

import contextlib
import io
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|output)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_page(page):
    """Its text, in which each output block holds what the block before it printed."""
    namespace, printed = {}, ""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])

    def run(match):
        nonlocal printed
        language, code = match.groups()
        if language == "output":
            return f"```output\n{printed}```"
        if language == "python":
            with contextlib.redirect_stdout(io.StringIO()) as stream:
                exec(compile(code, page.name, "exec"), namespace)
            printed = stream.getvalue()
        else:
            environment = os.environ | {"PATH": path}
            done = subprocess.run(
                ["sh", "-ec", code], capture_output=True, text=True, env=environment
            )
            assert done.returncode == 0, done.stderr
            printed = done.stdout
        return match[0]

    return BLOCK.sub(run, page.read_text(encoding="utf-8"))


def renew(page):
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        text = run_page(page)
        for picture in Path().glob("*.png"):
            if f"](pictures/{picture.name})" in text:
                shutil.copy(picture, page.parent / "pictures")
    page.write_text(text, encoding="utf-8")


if __name__ == "__main__":
    named = [Path(name).resolve() for name in sys.argv[1:]]
    for each in named or [page for page in PAGES if "```output" in page.read_text("utf-8")]:
        renew(each)
