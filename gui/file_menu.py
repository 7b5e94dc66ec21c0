"""Opening and saving models, and running one over a folder."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from PyQt6.QtGui import QKeySequence
from PyQt6.QtWidgets import QMenu

from pyconv import Model
from pyconv.support.atomic import written_atomically

from .state import open_actions
from .state.files import notes, tables
from .state.files.request import Request
from .state.jobs import BackgroundJob
from .state.session import Session
from .state.training.run import TrainingRun
from .views import controls
from .views.file_dialogs import FileDialogs
from .views.result_words import class_columns
from .views.results import ResultsView

_NAMED_FILES = 3


class FileMenu:
    """Adds the entries, and remembers the file that the open model belongs to."""

    def __init__(
        self, session: Session, menu: QMenu, results: ResultsView, ask: FileDialogs
    ) -> None:
        self._session, self._results, self._ask = session, results, ask
        self._saved: tuple[object, object, Path] | None = None  # a run's network and curve
        keys = QKeySequence.StandardKey
        controls.command(menu, "&Open model…", self._ask_for_model, keys.Open)
        controls.command(menu, "&Save model", self.save, keys.Save)
        controls.command(menu, "Save model as…", self.save_as, "Ctrl+Shift+S")
        menu.addSeparator()
        controls.command(menu, "Classify a &folder…", self._ask_for_images)
        menu.addSeparator()
        self.scores = controls.button(
            "Scores to CSV…",
            "Write the table of scores, and the confusion matrix if there is one",
            self._export_scores,
        )
        self.classify = controls.button(
            "Classify a folder…",
            "Run the network over new images: masks go to a folder, and the rest to a CSV file",
            self._ask_for_images,
        )
        results.buttons.addWidget(self.scores)
        results.buttons.addWidget(self.classify)

    @property
    def path(self) -> Path | None:
        """The file that the present network was last saved to, or else came from."""
        run = self._session.run
        if run and self._saved and self._saved[0] is run.config.network:
            return self._saved[2]
        return run.config.network.path if run else None

    def open(self, path: Path) -> None:
        """Open a model."""
        open_actions.open_files(self._session, Request(model=path))

    def save(self, then: Callable[[], object] | None = None) -> None:
        """Only a later step of the run that a file holds replaces it without a question."""
        run, saved = self._session.run, self._saved
        if run and saved and saved[1] is run.curve and self._session.rewound is None:
            self._write(then, saved[2])
        else:
            self.save_as(then)

    def save_as(self, then: Callable[[], object] | None = None) -> None:
        """Ask for a name, save the model in view, and if that went well call `then`."""
        if run := self._session.run:
            name = self.path or run.config.data.name
            self._ask.save(
                "Save model", name, {"pyconv": "pyconv model"}, partial(self._write, then)
            )

    def _write(self, then: Callable[[], object] | None, path: Path) -> None:
        def write(run: TrainingRun, model: Model, job: BackgroundJob) -> int:
            notes.write(model, run.config, path)
            job.report(0, 0)
            model.save(path)
            return model.step

        def written(run: TrainingRun, step: int) -> None:
            run.saved_step, self._saved = step, (run.config.network, run.curve, path)
            self._session.tell(f"Saved step {step:,} as {path}.", problem=False)
            if then:
                self._session.unless_unsaved(then)

        if run := self._session.run:
            self._session.with_model(
                f"Saving {path.name}", partial(write, run), partial(written, run)
            )

    def _ask_for_model(self) -> None:
        self._ask.open_file("Open model", "Models (*.pyconv *.onnx)", self.open)

    def _ask_for_images(self) -> None:
        def ask_for_target(folder: Path) -> None:
            if (run := self._session.run) is None:
                return
            if len(run.model.output_shape) == len(run.model.input_shape):
                title = "Choose an empty folder for the masks"
                self._ask.open_folder(title, partial(self._answer, _segment, folder))
            else:
                stem, write = f"{folder.name} answers", partial(self._answer, _classify, folder)
                self._ask.save("Save the answers", stem, {"csv": "CSV table"}, write)

        self._ask.open_folder("Choose the images", ask_for_target)

    def _answer(self, work: "_Work", folder: Path, target: Path) -> None:
        def answer(model: Model, job: BackgroundJob) -> tuple[str, bool]:
            from pyconv.files import find_images

            if not (images := find_images(folder)):
                raise ValueError(f"{folder} holds no images, so nothing was written.")
            skipped = work(model, images, target, job)
            text = f"Wrote the answers for {len(images) - len(skipped):,} images to {target}."
            reasons = " ".join(reason for _, reason in skipped[:_NAMED_FILES])
            return (f"{text} Skipped {len(skipped):,}: {reasons}" if skipped else text), bool(
                skipped
            )

        self._session.with_model(
            f"Answering for {folder.name}",
            answer,
            lambda told: self._session.tell(told[0], problem=told[1]),
        )

    def _export_scores(self) -> None:
        session, results = self._session, self._results.results
        if not (results and (scores := results.review.scores)):
            session.tell("There are no scores to write yet.")
            return

        def write(path: Path, job: BackgroundJob) -> None:
            names = results.review.class_names
            columns = [(each.title, each.values) for each in class_columns(scores, names)]
            if scores.counts is not None:
                called = [f"called {name}" for name in names]
                columns += zip(called, scores.counts.T.tolist(), strict=True)
            heading, values = zip(*columns, strict=True)
            tables.write_csv(path, [heading, *zip(*values, strict=True)])

        def start(path: Path) -> None:
            session.jobs.start(
                f"Writing {path.name}",
                partial(write, path),
                lambda _: session.tell(f"Wrote {path}.", problem=False),
            )

        self._ask.save("Export scores", "scores", {"csv": "CSV table"}, start)


_Skipped = list[tuple[str, str]]
_Work = Callable[[Model, list[Path], Path, BackgroundJob], _Skipped]


def _classify(model: Model, images: list[Path], target: Path, job: BackgroundJob) -> _Skipped:
    from pyconv.files import classify_to_csv

    options = {"encoding": "utf-8", "errors": "backslashreplace", "newline": ""}
    with written_atomically(target, "w", **options) as stream:
        return classify_to_csv(model, images, stream, progress=job.report)


def _segment(model: Model, images: list[Path], target: Path, job: BackgroundJob) -> _Skipped:
    from pyconv.files import segment_to_png

    return segment_to_png(model, images, target, progress=job.report)
