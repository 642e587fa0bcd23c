"""Paging through a study's cases, and approving a page at once."""

from collections.abc import Callable
from functools import partial

from psygnal import Signal

from freqseg.progress import CancellationToken, Progress, ProgressCallback, raise_if_cancelled
from freqseg.study import (
    Case,
    CaseOrder,
    CaseQuery,
    Status,
    Study,
    get_case,
    list_all_cases,
    list_cases,
    record_decision,
)
from napari_freqseg.controllers.autosave import AutosaveController
from napari_freqseg.controllers.review import ReviewController
from napari_freqseg.executors import Executors
from napari_freqseg.features.gallery.case_results import (
    CaseResultCache,
    CaseResults,
    sort_by_quantity,
)
from napari_freqseg.features.gallery.tiles import Tile, load_tiles
from napari_freqseg.state.app_state import AppState

PAGE_SIZE = 8
SIGN_OFF_COMMENT = "Signed off in the gallery"


class GalleryController:
    changed = Signal()

    def __init__(
        self,
        state: AppState,
        executors: Executors,
        autosave: AutosaveController,
        review_controller: ReviewController,
    ) -> None:
        self._state = state
        self._study_executor = executors.study
        self._executor = executors.create_executor("gallery")
        self._autosave = autosave
        self._review_controller = review_controller
        self._cache = CaseResultCache()
        self._order = CaseOrder.NAME
        self._ranked_cases: list[Case] | None = None
        """All cases in the order of a quantity. Overrides `_order`."""
        self._rank_by_id: dict[str, int] = {}
        self.sort_key: str | None = None
        """The key of the quantity by which the cases are ranked."""
        self.image_shape = (280, 330)
        """The height and width of a tile's image, in device pixels."""
        self.tiles: list[Tile] = []
        self.flagged_ids: set[str] = set()
        """Cases that `approve_page` leaves pending."""
        self.is_pending_only = True
        self.is_loading = False

    def clear_cases(self) -> None:
        """Discard everything that belongs to the previous study."""
        self._order, self._ranked_cases, self.sort_key = CaseOrder.NAME, None, None
        self.flagged_ids.clear()
        self._executor.submit(list, self._set_tiles, supersede_key="page")
        self._set_tiles([])

    def set_pending_only(self, is_pending_only: bool) -> None:
        self.is_pending_only = is_pending_only
        self._load_page(None)

    def sort_by_order(self, order: CaseOrder) -> None:
        self._order, self._ranked_cases, self.sort_key = order, None, None
        self._load_page(None)

    def sort_by_result(
        self,
        key: str,
        descending: bool,
        on_progress: ProgressCallback,
        cancelled: CancellationToken,
        on_error: Callable[[BaseException], object],
    ) -> None:
        """Measure all cases, then show the first page in the order of the quantity `key`."""
        if (study := self._state.study) is None:
            return

        def rank_cases() -> list[CaseResults]:
            cases, results = list_all_cases(study), []
            for item in self._cache.iter_results(study, cases):
                raise_if_cancelled(cancelled)
                results.append(item)
                on_progress(Progress(len(results), len(cases)))
            return sort_by_quantity(results, key, descending)

        def on_ranked(results: list[CaseResults]) -> None:
            self._ranked_cases, self.sort_key = [item.case for item in results], key
            self._rank_by_id = {item.case.id: rank for rank, item in enumerate(results)}
            self._load_page(None)

        self._submit_page_job(rank_cases, on_ranked, on_error)

    def show_adjacent_page(self, backwards: bool = False) -> None:
        """Show the next or the previous page. At either end, the page stays."""
        if self.tiles and not self.is_loading:
            self._load_page(self.tiles[0 if backwards else -1].case, backwards)

    def reload_page(self) -> None:
        """Read the page's cases again, or the first page if none is shown."""
        self._cache.invalidate_case_list()
        study, case_ids = self._state.study, [tile.case.id for tile in self.tiles]
        if study is None or not case_ids:
            self._load_page(None)
            return
        self._submit_page_job(
            lambda: self._load_tiles(study, case_ids),
            self._set_tiles,
            lambda _: self._load_page(None),  # A case of the page was purged.
        )

    def reload_tile(self, case: Case) -> None:
        """Update the tile of `case`, if it is on the page."""
        study = self._state.study
        if self.is_loading and self.is_pending_only and case.status != Status.WAITING:
            return  # It was approved with the page that is being replaced.
        if study and any(tile.case.id == case.id and tile.case != case for tile in self.tiles):
            self._executor.submit(
                lambda: self._load_tiles(study, [case.id])[0],
                self._replace_tile,
                supersede_key=case.id,
            )

    def toggle_flag(self, case: Case) -> None:
        self.flagged_ids ^= {case.id}
        self.changed.emit()

    def list_approvable_cases(self) -> list[Case]:
        return [
            tile.case
            for tile in self.tiles
            if tile.is_approvable and tile.case.id not in self.flagged_ids and not self.is_loading
        ]

    def approve_page(self) -> None:
        """Approve the displayed mask of every unflagged pending case, then show the next page.

        After the last page comes the first, with the cases that were flagged or had no mask yet.
        """
        study, cases = self._state.study, self.list_approvable_cases()
        if study is None or not cases or not self._review_controller.check_can_decide():
            return
        self._state.show_message("")
        for case in cases:
            approve_case = partial(
                record_decision,
                study,
                case,
                Status.APPROVED,
                self._state.reviewer,
                comment=SIGN_OFF_COMMENT,
            )
            self._autosave.enqueue_write(study, approve_case)
        self._load_page(self.tiles[-1].case, wraps=self.is_pending_only)

    def _load_page(self, after: Case | None, backwards: bool = False, wraps: bool = False) -> None:
        if (study := self._state.study) is None:
            return
        current_ids = [tile.case.id for tile in self.tiles] if after else []

        def load_page() -> list[Tile]:
            cases = self._list_page_cases(study, after, backwards)
            if wraps and not cases:
                cases = self._list_page_cases(study, None, backwards)
            case_ids = [case.id for case in (cases[::-1] if backwards else cases)]
            return self._load_tiles(study, case_ids or current_ids)

        self._submit_page_job(load_page, self._set_tiles, self._state.show_error)

    def _load_tiles(self, study: Study, case_ids: list[str]) -> list[Tile]:
        return load_tiles(self._cache.get_live_results(study), case_ids, self.image_shape)

    def _list_page_cases(self, study: Study, after: Case | None, backwards: bool) -> list[Case]:
        status = Status.WAITING if self.is_pending_only else None
        if (ranked_cases := self._ranked_cases) is None:
            return list_cases(study, CaseQuery(self._order, status), PAGE_SIZE, after, backwards)
        step = -1 if backwards else 1
        rank = self._rank_by_id.get(after.id, -1) + step if after else 0
        cases: list[Case] = []
        while 0 <= rank < len(ranked_cases) and len(cases) < PAGE_SIZE:
            case = get_case(study, ranked_cases[rank].id)
            if status in (None, case.status):
                cases.append(case)
            rank += step
        return cases

    def _submit_page_job[Result](
        self,
        compute_result: Callable[[], Result],
        on_result: Callable[[Result], object],
        on_error: Callable[[BaseException], object],
    ) -> None:
        def compute_after_writes() -> Result:
            self._study_executor.wait_until_idle()
            return compute_result()

        def on_job_error(error: BaseException) -> None:
            self._set_tiles(self.tiles)
            on_error(error)

        self._autosave.flush_edits()
        self.is_loading = True
        self.changed.emit()
        self._executor.submit(compute_after_writes, on_result, on_job_error, supersede_key="page")

    def _set_tiles(self, tiles: list[Tile]) -> None:
        self.tiles, self.is_loading = tiles, False
        self.changed.emit()

    def _replace_tile(self, new_tile: Tile) -> None:
        self.tiles = [new_tile if tile.case.id == new_tile.case.id else tile for tile in self.tiles]
        self.changed.emit()
