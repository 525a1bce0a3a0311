"""Any application over a cohort, with one table of results and a list to review. Names load on first use."""

from typing import TYPE_CHECKING

from anatomykit.lazy import lazy_names

if TYPE_CHECKING:
    from anatomykit.batch.reviewing import open_case, review_list, save_review
    from anatomykit.batch.running import BatchResult, run

TIME_LIMIT_SECONDS = 1800.0

__all__ = ["TIME_LIMIT_SECONDS", "BatchResult", "open_case", "review_list", "run", "save_review"]
__getattr__ = lazy_names(
    __name__, {"reviewing": ("open_case", "review_list", "save_review"), "running": ("BatchResult", "run")}
)
