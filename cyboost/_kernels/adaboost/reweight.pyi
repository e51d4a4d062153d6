from cyboost._types import Floats, Indices, PoolState

def raise_to_floor(
    pool_state: PoolState | None, weights: Floats, total: float, factor: float
) -> None: ...
def weigh_mistakes(
    pool_state: PoolState | None,
    weights: Floats,
    labels: Indices,
    leaves: Indices,
    votes: Indices,
    mistakes: Indices,
) -> tuple[float, float, int]: ...
def scale_by_mistake(
    pool_state: PoolState | None, weights: Floats, mistakes: Indices, wrong: float, right: float
) -> float: ...
def scale_by_leaf(
    pool_state: PoolState | None, weights: Floats, labels: Indices, leaves: Indices, factors: Floats
) -> float: ...
def weigh_losses(
    pool_state: PoolState | None,
    weights: Floats,
    y: Floats,
    leaves: Indices,
    predictions: Floats,
    loss: str,
    losses: Floats,
) -> tuple[float, float]: ...
def scale_by_loss(
    pool_state: PoolState | None, weights: Floats, losses: Floats, rate: float
) -> float: ...
