"""The loss and a score that fits the task, live. A click on a curve goes back to that step."""

import html
import time
from functools import partial

import numpy as np
import pyqtgraph as pg
from PyQt6.QtCore import Qt
from PyQt6.QtGui import QColor, QMouseEvent
from PyQt6.QtWidgets import QLabel, QWidget

from ..drawing import theme
from ..drawing.numbers import duration
from ..state import train_actions
from ..state.session import Session
from ..state.training import curve as columns
from ..state.training.curve import Curve
from ..state.training.run import TrainingRun
from . import controls
from .view import SessionView

_POINTS = 250
_REDRAW_SECONDS = 0.25
_KEYS = {"tags": "auc", "numbers": "r2"}  # which only a whole validation part has
_TITLES = {"loss": "loss", "accuracy": "accuracy (%)", "auc": "mean AUC", "r2": "R²"}


class _Plot(pg.PlotWidget):  # type: ignore[misc]
    """One score against the step, for the present run and the earlier ones."""

    def __init__(self, session: Session, key: str, raw: int, smoothed: int) -> None:
        super().__init__(enableMenu=False)
        self._session, self.key, self._raw, self._smoothed = session, key, raw, smoothed
        self.logarithmic = False
        self.setMouseEnabled(x=False, y=False)
        self.hideButtons()
        self.disableAutoRange()
        self.setCursor(Qt.CursorShape.PointingHandCursor)
        self.setToolTip(controls.tip("Click to see the network as it was at that step"))
        self.setMinimumSize(120, 100)
        self.lines = {name: pg.PlotCurveItem() for name in ("raw", "smoothed", "validation")}
        self._earlier: list[pg.PlotCurveItem] = []
        self._marks: list[pg.InfiniteLine] = []
        self._dots = pg.ScatterPlotItem(size=6, pen=None)
        self._cursor = pg.InfiniteLine()
        for item in (*self.lines.values(), self._dots, self._cursor):
            self.addItem(item)

    @property
    def _thick(self) -> float:
        return float(2 * self.devicePixelRatioF())  # these pens count device pixels

    def apply_theme(self, colours: theme.Theme) -> None:
        """Take the theme's colours and the text's size."""
        self.setBackground(colours.panel)
        font = self.font()
        font.setPixelSize(int(0.85 * self.fontInfo().pixelSize()))
        for side in ("left", "bottom"):
            axis = self.getAxis(side)
            axis.setPen(colours.line)
            axis.setTextPen(colours.muted)
            axis.setStyle(tickFont=font, tickLength=3, maxTickLevel=1, hideOverlappingLabels=False)
            axis.setTickDensity(0.75)
        self.getAxis("left").setWidth(3.2 * font.pixelSize())
        self.getAxis("bottom").setHeight(1.7 * font.pixelSize())
        self.getAxis("left").setScale(100 if self.key == "accuracy" else 1)
        title = f"{_TITLES[self.key]} by step"
        self.setTitle(title, color=colours.muted, size=f"{font.pixelSize()}px")
        self.plotItem.titleLabel.setMaximumHeight(1.5 * font.pixelSize())
        self.plotItem.layout.setRowFixedHeight(0, 1.5 * font.pixelSize())
        self.plotItem.layout.setContentsMargins(0, 0, font.pixelSize(), 0)
        faint = QColor(colours.training)
        faint.setAlpha(70)
        self.lines["raw"].setPen(pg.mkPen(faint))
        self.lines["smoothed"].setPen(pg.mkPen(colours.training, width=self._thick))
        self.lines["validation"].setPen(pg.mkPen(colours.validation, width=self._thick))
        self._dots.setBrush(colours.validation)
        self._cursor.setPen(pg.mkPen(colours.marker, width=self._thick))

    def decorate(self, run: TrainingRun, earlier: tuple[Curve, ...], colours: theme.Theme) -> None:
        """Draw what seldom changes: earlier runs, and changes of the learning rate."""
        for item in (*self._earlier, *self._marks):
            self.removeItem(item)
        self._earlier = []
        for curve, colour in zip(earlier, colours.earlier_runs, strict=False):
            dashed = pg.mkPen(colour, style=Qt.PenStyle.DashLine)
            self._earlier += [
                pg.PlotCurveItem(
                    *self._batches(curve, self._smoothed), pen=pg.mkPen(colour, width=self._thick)
                ),
                pg.PlotCurveItem(*self._validation(curve), pen=dashed),
            ]
        self._marks = [
            pg.InfiniteLine(
                step,
                pen=pg.mkPen(colours.muted, style=Qt.PenStyle.DotLine),
                label=f"{rate:g}" if self.key == "loss" else None,
                labelOpts={"position": 0.93 - place % 4 * 0.11, "color": colours.muted},
            )
            for place, (step, rate) in enumerate(run.curve.rates[1:][-12:])
        ]
        for item in (*self._earlier, *self._marks):
            item.setZValue(-1)
            self.addItem(item)

    def follow(self, run: TrainingRun, rewound: int | None) -> None:
        """Draw the present run."""
        self.lines["raw"].setData(*self._batches(run.curve, self._raw))
        self.lines["smoothed"].setData(*self._batches(run.curve, self._smoothed))
        steps, scores = self._validation(run.curve)
        if not np.array_equal(scores, self.lines["validation"].yData):
            self.lines["validation"].setData(steps, scores)
            self._dots.setData(steps[-40:], scores[-40:])
        self._cursor.setVisible(rewound is not None)
        self._cursor.setValue(rewound or 0)
        drawn = [line.getData() for line in (*self.lines.values(), *self._earlier)]
        first = min(run.snapshots.models)
        steps, scores = (np.concatenate(part) for part in zip(*drawn, strict=True))
        # Ranges grow in jumps, so that the axes are seldom drawn again.
        last = first + 1.25 ** np.ceil(np.log(max(steps.max(initial=0) - first, 20)) / np.log(1.25))
        if self.key != "loss":  # R² has no floor, and below −1 it is only bad
            low, high = -1.0 if scores.min(initial=0) < 0 else 0.0, 1.0
        elif self.logarithmic:
            low, high = np.floor(scores.min(initial=0)), np.ceil(2 * scores.max(initial=0.1)) / 2
        else:
            # An earlier run that diverged must not flatten this one, so only its start counts.
            present = len(self.lines)
            tops = [y.max(initial=0) for _, y in drawn[:present]]
            tops += [y[:1].max(initial=0) for _, y in drawn[present:]]
            low, high = 0.0, float(max(tops) or 1)
        self.setRange(xRange=(first, last), yRange=(low, high + 0.03 * (high - low)), padding=0)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        """Go back to the step under the pointer."""
        train_actions.rewind(self._session, self.getViewBox().mapSceneToView(event.position()).x())

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        """Drag through the past."""
        if event.buttons() & Qt.MouseButton.LeftButton:
            self.mousePressEvent(event)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        """The scene saw no press, so it needs no release."""

    def _batches(self, curve: Curve, column: int) -> tuple[np.ndarray, np.ndarray]:
        rows = curve.batches[: 0 if self.key in _KEYS.values() else None]
        stride = 1 << (len(rows) // _POINTS).bit_length()  # so that the points drawn stay put
        rows = np.concatenate([rows[:-1:stride], rows[-1:]])
        return self._plottable(rows[:, columns.STEP], rows[:, column])

    def _validation(self, curve: Curve) -> tuple[np.ndarray, np.ndarray]:
        scores = [(step, logs.get(f"val_{self.key}", np.nan)) for step, logs in curve.epochs]
        return self._plottable(*np.array(scores).reshape(-1, 2).T)

    def _plottable(self, steps: np.ndarray, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kept = np.isfinite(scores)
        steps, scores = steps[kept], scores[kept]
        return steps, np.log10(np.maximum(scores, 1e-7)) if self.logarithmic else scores


class CurvesView(SessionView):
    """The two plots, their legend, and the way back from an earlier step."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self.loss = _Plot(session, "loss", columns.LOSS, columns.SMOOTHED_LOSS)
        self.accuracy = _Plot(session, "accuracy", columns.ACCURACY, columns.SMOOTHED_ACCURACY)
        self.speed = controls.label(style="muted", shrink=True)
        self.log = controls.button(
            "Log", "Show the loss on a logarithmic scale", self.refresh, checkable=True
        )
        self.fork = controls.button(
            "Fork", "Start a new run from this step", partial(train_actions.fork, session)
        )
        self.now = controls.button(
            "Latest", "Show the latest step again", lambda: session.see(step=None)
        )
        self.legend = QLabel()
        self.legend.setTextFormat(Qt.TextFormat.RichText)
        self.legend.setAlignment(Qt.AlignmentFlag.AlignCenter)
        self.legend.setWordWrap(True)
        plots = controls.row(self.loss, self.accuracy, spacing=0)
        self._figure = controls.panel(controls.column(plots, self.legend, spacing=0, margin=0))
        title = controls.label("Training ", "title")
        header = controls.row(title, self.speed, self.fork, self.now, self.log)
        self.setLayout(controls.column(header, self._figure))
        self._next_redraw = 0.0

    def figures(self) -> dict[str, QWidget]:
        """Both plots and their legend."""
        return {"Curves": self._figure}

    def refresh(self) -> None:
        """Redraw a few times a second: more would take time from training, and show no more."""
        session, colours, plots = self.session, theme.of(self), (self.loss, self.accuracy)
        self.accuracy.key = _KEYS.get(session.run.task if session.run else "", "accuracy")
        if self.changed("theme", colours, self.font(), self.accuracy.key):
            for plot in plots:
                plot.apply_theme(colours)
        if self.changed("rewound", rewound := session.rewound):
            self.fork.setVisible(rewound is not None)
            self.now.setVisible(rewound is not None)
        if (run := session.run) is None:
            return
        log = self.loss.logarithmic = self.log.isChecked()
        if self.changed("runs", run, session.earlier, run.curve.rates, log, colours):
            self.loss.getAxis("left").setLogMode(log)
            self.legend.setText(_legend(run, session.earlier, colours))
            for plot in plots:
                plot.decorate(run, session.earlier, colours)
        now = time.perf_counter()
        if now >= self._next_redraw and self.changed(
            "curves", run, run.step, run.playing, rewound, log
        ):
            self._next_redraw = now + _REDRAW_SECONDS
            self.speed.setText(_speed(run, rewound))
            for plot in plots:
                plot.follow(run, rewound)


def _speed(run: TrainingRun, rewound: int | None) -> str:
    if rewound is not None:
        return f"at step {rewound:,}"
    if (left := run.seconds_left) is None:
        return f"step {run.step:,}"
    return f"{run.images_per_second:,.0f} images/s · {duration(left)} left"


def _legend(run: TrainingRun, earlier: tuple[Curve, ...], colours: theme.Theme) -> str:
    keys = [(colours.training, "━ training"), (colours.validation, "● validation")]
    if earlier:
        keys.insert(0, (colours.text, f"{run.curve.name}:"))
    keys += [
        (colour, f"─ {curve.name}")
        for curve, colour in zip(earlier, colours.earlier_runs, strict=False)
    ]
    spans = (
        f'<span style="color:{colour}">{html.escape(text).replace(" ", "&nbsp;")}</span>'
        for colour, text in keys
    )
    return f"<small>{' &nbsp; '.join(spans)}</small>"
