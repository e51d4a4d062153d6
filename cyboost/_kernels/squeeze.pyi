import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats

def gather(marks: NDArray[np.uint32], values: Floats, kept: Floats) -> None: ...
def scatter(marks: NDArray[np.uint32], kept: Floats, values: Floats) -> None: ...
