"""How closely a simulation resembles the real data that it was made from."""

from .comparison import Comparison, compare
from .figure import draw

__all__ = ["Comparison", "compare", "draw"]
