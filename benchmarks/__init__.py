"""cyboost against its peers: see `make bench ARGS=--help`."""

import os
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]

# `python -m` puts the checkout first, where its source folder would shadow an installed cyboost.
sys.path.sort(key=lambda entry: Path(entry).resolve() == CHECKOUT)

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # onnxruntime's
