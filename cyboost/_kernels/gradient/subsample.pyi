import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats, Indices

def choose_rows(uniforms: Floats, in_bag: NDArray[np.uint8], rows: Indices) -> None: ...
