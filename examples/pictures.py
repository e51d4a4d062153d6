"""Draw the pictures in docs/images again, by running the code in docs/plots.md."""

import contextlib
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"

blocks = re.findall(r"```python\n(.*?)```", (DOCS / "plots.md").read_text("utf-8"), re.DOTALL)
with contextlib.chdir(DOCS / "images"):
    exec("".join(blocks), {})
