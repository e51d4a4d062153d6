import numpy as np
from numpy.typing import NDArray

from cyboost._types import Floats

def find_draws(weights: Floats, uniforms: Floats, rows: NDArray[np.intp]) -> None: ...
def count_draws(weights: Floats, uniforms: Floats, counts: Floats) -> None: ...
