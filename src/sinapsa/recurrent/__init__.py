"""Networks with feedback, and networks for sequences."""

from sinapsa.recurrent.series import lagged, mackey_glass

__all__ = ["lagged", "mackey_glass"]
