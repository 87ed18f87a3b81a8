"""Fast hyperbolic embeddings, graph embeddings and nearest-neighbour graphs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from embedgraph.api.first_order_line import FirstOrderLINE
    from embedgraph.api.line import LINE
    from embedgraph.api.poincare import PoincareEmbedding
    from embedgraph.api.rsfk import RSFK
    from embedgraph.api.rsfk_transformer import RSFKTransformer

__all__ = ["LINE", "RSFK", "FirstOrderLINE", "PoincareEmbedding", "RSFKTransformer"]

_MODULES = {
    "FirstOrderLINE": "first_order_line",
    "LINE": "line",
    "PoincareEmbedding": "poincare",
    "RSFK": "rsfk",
    "RSFKTransformer": "rsfk_transformer",
}


def __getattr__(name: str) -> Any:
    """Load a class, or `io`, on first use, so that importing the package is cheap."""
    if name == "io":
        return import_module(f"{__name__}.io")
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.api.{_MODULES[name]}"), name)
