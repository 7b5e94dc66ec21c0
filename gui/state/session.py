"""What is open, and everything that the user can do with it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pyconv import Model

from .inspection.frame import Frame, FrameRequest
from .inspection.outline import LayerInfo
from .inspection.playhead import Playhead
from .inspection.probe import Probe
from .inspection.scene import is_vector
from .jobs import BackgroundJob, JobPool
from .training import catalogue, fit_log
from .training.catalogue import Data, ModelSource, ReadyMade
from .training.config import FitSettings, RunConfig
from .training.curve import Curve
from .training.design import Design, ShapeMismatch
from .training.run import TrainingRun
from .training.snapshots import copy_of
from .training.undo import UndoStack

T = TypeVar("T")

PACES = (1, 2, 5, 10, 20, 50, 100, None)  # batches a second; None is full speed
_EARLIER_CURVES = 5
_MANY_CLASSES = 1000


@dataclass(frozen=True, eq=False)
class Notice:
    """Something to tell the user."""

    text: str
    problem: bool = True


class Session:
    """Its methods belong to the app's thread. The worker reads `subject`, and sets `frame`."""

    def __init__(self) -> None:
        self.jobs = JobPool(self.tell)
        self.subject: tuple[TrainingRun, FrameRequest] | None = (
            None  # one value, so that the two always match
        )
        self.frame: Frame | None = None
        self.inspected: tuple[TrainingRun, FrameRequest, int] | None = (
            None  # the last subject seen, and its step
        )
        self.pace: int | None = 20
        self.channel = 0
        self.ticks = 0  # of the window’s clock
        self.playhead = Playhead(place=0.3)
        self.earlier: tuple[Curve, ...] = ()
        self.mismatch: ShapeMismatch | None = None  # an edit that could not be built
        self.notice: Notice | None = None
        self.question: Callable[[], object] | None = None  # waits for "discard the training?"
        self.bugs: deque[Exception] = deque()
        self.untouched = True  # still the demo, which is never worth asking about
        self._fork_rate = 0.0
        self._undo_stack = UndoStack()
        self._runs = 0
        self._select_next: str | None = None

    @property
    def run(self) -> TrainingRun | None:
        """The present run; None until the first has opened."""
        return self.subject and self.subject[0]

    @property
    def request(self) -> FrameRequest | None:
        """What the user is looking at."""
        return self.subject and self.subject[1]

    @property
    def rewound(self) -> int | None:
        """The earlier step that the views show, if they do."""
        return self.request.step if self.request else None

    @property
    def settled(self) -> bool:
        """Whether every job is done, and `frame` answers the last thing asked of the worker."""
        if self.jobs.active or self.subject is None:
            return not self.jobs.active
        run, inspected = self.subject[0], self.inspected
        if inspected is None or inspected[:2] != self.subject:
            return False
        return run.playing or not (run.training or run.wants_step or inspected[2] != run.step)

    def poll(self) -> None:
        """Take in what other threads have finished; raise here what went wrong there."""
        self.ticks += 1
        self.jobs.poll()
        if self.bugs:
            raise self.bugs.popleft()

    def tell(self, text: str, *, problem: bool = True) -> None:
        """Show a message. Any thread may call this."""
        self.notice = Notice(text, problem)

    # Opening

    def open(
        self,
        title: str,
        choose: Callable[[BackgroundJob], tuple[Data, ModelSource]],
        *,
        play: bool = False,
        then: Callable[[], object] | None = None,
    ) -> None:
        """Start afresh on what `choose` returns, which runs in the background.

        Unsaved training is asked about first. If it fails or is cancelled, nothing changes.
        """
        kept = self.run.config.settings if self.run else FitSettings()

        def make(job: BackgroundJob) -> TrainingRun:
            data, network = choose(job)
            same_data = self.run is not None and self.run.config.data is data
            suited = FitSettings(**network.training)
            config = RunConfig(
                data, network, replace(kept, optimizer=None) if same_data else suited
            )
            job.report(0, 0)
            return TrainingRun(config, config.initial_model(), network.name)

        self.unless_unsaved(
            lambda: self._replace(title, make, play=play, undoable=False, then=then)
        )

    def open_data(
        self, title: str, load: Callable[[BackgroundJob], Data], *, play: bool = False
    ) -> None:
        """Open other data, with a network that fits it."""
        self.open(title, lambda job: (data := load(job), catalogue.propose(data)), play=play)

    def open_built_in(self, load: Callable[[], Data]) -> None:
        """Open one of `catalogue.BUILT_IN`, and train on it if the last run was training."""
        self.open_data("Loading", lambda job: load(), play=self.run is None or self.run.playing)

    def open_ready_made(self, ready: ReadyMade) -> None:
        """Put another network on the present data."""
        if run := self.run:
            chosen = (run.config.data, ready.network(run.config.data))
            self.open(f"Making {ready.name}", lambda job: chosen, play=run.playing)

    @property
    def unsaved(self) -> bool:
        """Whether closing now would lose training that the user set up."""
        if (run := self.run) is None or self.untouched:
            return False
        # Just after a reset, the training that only undo can bring back is still at stake.
        reset = run.from_start and not len(run.curve.batches)
        replaced = self._undo_stack.entries[-1:] if reset else []
        return any(each.step != each.saved_step for each in (run, *(old for old, _ in replaced)))

    def unless_unsaved(self, action: Callable[[], object]) -> None:
        """Do `action` now, or once the user agrees to lose the unsaved training."""
        if self.unsaved:
            self.question = action
        else:
            action()

    def with_model(
        self,
        title: str,
        work: Callable[[Model, BackgroundJob], T],
        then: Callable[[T], object] | None = None,
        *,
        key: str | None = None,
        to_train: bool = True,
    ) -> None:
        """Run `work` in the background on a copy of the model that the views show."""
        if run := self.run:
            model = self._shown_model(run)

            def on_a_copy(job: BackgroundJob) -> T:
                with model.lock:
                    job.report(0, 0)  # it may have been cancelled while it waited
                    own = copy_of(model, to_train=to_train)
                return work(own, job)

            self.jobs.start(title, on_a_copy, then, key=key)

    def see(self, **changes: Any) -> None:
        """Change fields of the `FrameRequest`."""
        if self.subject:
            self.subject = (self.subject[0], replace(self.subject[1], **changes))

    def select(self, node: LayerInfo, row: int, column: int, channel: int) -> None:
        """Pin the sliding window on one value of a layer."""
        self.see(layer=node.name)
        if is_vector(node.maps):
            self.playhead.resize(1, node.maps[2])
            self.playhead.pin(0, channel)
        else:
            self.channel = channel
            self.playhead.resize(*node.maps[:2])
            self.playhead.pin(row, column)

    # Training

    def toggle(self) -> None:
        """Play or pause. From an earlier step, playing forks a new run."""
        if (run := self.run) and run.playing:
            run.pause()
        elif self.rewound is not None:
            self.fork(play=True)
        elif run and self._may_train(run):
            run.playing = True

    def step(self) -> None:
        """Pause, and train one batch."""
        if (run := self.run) and self._may_train(run):
            self.see(step=None)
            run.playing, run.target = False, max(run.target, run.step) + 1

    @property
    def learning_rate(self) -> float:
        """The rate of the next batch: of the fork to come, while looking back."""
        return (
            self._fork_rate if self.rewound is not None or not self.run else self.run.learning_rate
        )

    @learning_rate.setter
    def learning_rate(self, rate: float) -> None:
        self.untouched = False
        if self.rewound is not None:
            self._fork_rate = rate
        elif self.run:
            self.run.learning_rate = rate

    def rewind(self, step: float) -> None:
        """Pause, and show the network at the snapshot nearest to `step`."""
        if run := self.run:
            run.pause()
            nearest = min([run.step, *run.snapshots.models], key=lambda at: abs(at - step))
            rates = run.curve.rates
            self._fork_rate = [rates[0], *(each for each in rates if each[0] < nearest)][-1][1]
            self.see(step=None if nearest == run.step else nearest)

    def fork(self, *, play: bool = False) -> None:
        """Start a new run from the step that the views show."""
        if run := self.run:
            model, rate, name = self._shown_model(run), self.learning_rate, f"From {self.rewound}"
            self._replace(
                "Forking",
                lambda job: TrainingRun(
                    run.config,
                    copied := copy_of(model),
                    name,
                    learning_rate=rate,
                    parent=run,
                    from_start=False,
                    past=fit_log.until(run.fit_calls, copied.step),
                ),
                play=play,
            )

    def reset(self, settings: FitSettings | None = None, data: Data | None = None) -> None:
        """Start a new run from the untrained network. Undo brings this one back."""
        if run := self.run:
            config, rate = (
                replace(
                    run.config,
                    settings=settings or run.config.settings,
                    data=data or run.config.data,
                ),
                run.learning_rate,
            )
            self._replace(
                "Resetting",
                lambda job: TrainingRun(
                    config, config.initial_model(), config.network.name, learning_rate=rate
                ),
                play=run.playing,
            )

    def configure(self, settings: FitSettings) -> None:
        """Go on from the present weights with other settings."""
        if run := self.run:
            self._continue(run, replace(run.config, settings=settings), copy_of, "New settings")

    # Editing

    @property
    def design(self) -> Design | None:
        """The layers as the user last left them."""
        return self.mismatch.design if self.mismatch else self.run.design if self.run else None

    def edit(self, design: Design, name: str, select: str | None = None) -> None:
        """Go on with other layers, and the weights that still fit them, as the run `name`."""
        if (run := self.run) is None:
            return
        if mismatch := design.mismatch(run.model.input.dims):
            self._undo_stack.push(run, self.mismatch)
            run.pause()
            self.mismatch = mismatch
            self.tell(mismatch.message)
        else:
            config = replace(run.config, design=design)
            self._continue(run, config, lambda model: design.build(model, keep_weights=True), name)
            self._select_next = select

    @property
    def can_undo(self) -> bool:
        """Whether there is an edit, a reset or a fork to take back."""
        return bool(self._undo_stack.entries)

    def undo(self) -> None:
        """Bring back the run before the last edit, reset or fork, with its weights."""
        if self.jobs.running("run"):  # the last one has yet to take effect
            self.jobs.cancel("run")
        elif self.can_undo:
            run, mismatch = self._undo_stack.entries.pop()
            self._adopt(run)
            self.mismatch = mismatch

    def _may_train(self, run: TrainingRun) -> bool:
        training_error = self.mismatch.message if self.mismatch else run.training_error
        self.notice = Notice(training_error) if training_error else None
        if not self.mismatch and _knows_other_classes(run):
            self.tell(
                f"This network knows other classes than those of {run.config.data.name}. "
                "Look inside it with any image. To train, choose one with a new head.",
                problem=False,
            )
        return not training_error

    def _shown_model(self, run: TrainingRun) -> Model:
        step = self.rewound
        return run.model if step is None else run.snapshots.models.get(step, run.model)

    def _continue(
        self, run: TrainingRun, config: RunConfig, derive: Callable[[Model], Model], name: str
    ) -> None:
        same_rule = config.settings.optimizer in (None, run.optimizer)
        play, rate = run.playing, self.learning_rate if same_rule else None
        source = self._shown_model(run)
        run.pause()

        def make(job: BackgroundJob) -> TrainingRun:
            fresh = run.from_start and not len(run.curve.batches)
            with source.lock:
                past = () if fresh else fit_log.until(run.fit_calls, source.step)
                model = config.initial_model() if fresh else derive(source)
            made = TrainingRun(config, model, name, learning_rate=rate, from_start=fresh, past=past)
            if run.step != run.saved_step:
                made.saved_step = -1  # it carries that training
            return made

        self.untouched = False
        self._replace("Rebuilding the network", make, play=play)

    def _replace(
        self,
        title: str,
        make: Callable[[BackgroundJob], TrainingRun],
        *,
        play: bool,
        undoable: bool = True,
        then: Callable[[], object] | None = None,
    ) -> None:
        def adopt(run: TrainingRun) -> None:
            if self.run and undoable:
                self._undo_stack.push(self.run, self.mismatch)
            elif self.run:
                self._undo_stack = UndoStack()
                self.untouched = False
            self._runs += 1
            run.curve.name = f"{self._runs}. {run.curve.name}"
            self._adopt(run)
            run.playing = self._may_train(run) and play
            if not undoable and run.config.network.remark:
                self.tell(run.config.network.remark, problem=False)
            if then:
                then()

        self.jobs.start(title, make, adopt, key="run")

    def _adopt(self, run: TrainingRun) -> None:
        # A network that knows ImageNet has more to say about a photo than about the data.
        request = FrameRequest(
            Probe.cat()
            if _knows_other_classes(run)
            else Probe.from_set(run.config.data.validation, 0)
        )
        curves: tuple[Curve, ...] = ()
        if self.subject:
            old, seen = self.subject
            old.pause()
            request = FrameRequest(request.probe, self._select_next or seen.layer, seen.mode)
            if old.config.data is run.config.data:
                curves = (*self.earlier, old.curve) if len(old.curve.batches) else self.earlier
                if old.model.input_shape == run.model.input_shape:
                    request = replace(request, probe=seen.probe)
        self.earlier = tuple(curve for curve in curves if curve is not run.curve)[-_EARLIER_CURVES:]
        self.mismatch = self.notice = self._select_next = None
        self.subject = (run, request)


def _knows_other_classes(run: TrainingRun) -> bool:
    return bool(run.training_error) and len(run.model.class_names or ()) >= _MANY_CLASSES
