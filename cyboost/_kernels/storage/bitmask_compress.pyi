import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats

def move(marks: NDArray[np.uint32], source: Floats, target: Floats, to_short: bool) -> None: ...
