"""What is open, and what the user is looking at. The `*_actions` modules change the run."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pyconv import Model

from .files.request import DataQuestion, ModelQuestion, Request
from .inspection.frame import Frame, FrameRequest
from .inspection.outline import LayerInfo
from .inspection.playhead import Playhead
from .inspection.scene import is_vector
from .jobs import BackgroundJob, JobPool
from .training.curve import Curve
from .training.design import Design, ShapeMismatch
from .training.run import TrainingRun
from .training.snapshots import copy_of
from .training.undo import UndoStack

T = TypeVar("T")

PACES = (1, 2, 5, 10, 20, 50, 100, None)  # batches a second; None is full speed


@dataclass(frozen=True, eq=False)
class Notice:
    """Something to tell the user."""

    text: str
    problem: bool = True
    refused: Request | None = None  # data that did not open, and might with other options


class Session:
    """Its methods belong to the app's thread. The worker reads `subject`, and sets `frame`."""

    def __init__(self) -> None:
        self.jobs = JobPool(lambda error: self.tell(str(error)))
        # One value, so that the two always match.
        self.subject: tuple[TrainingRun, FrameRequest] | None = None
        self.frame: Frame | None = None
        # The last subject that the worker saw, and its step.
        self.inspected: tuple[TrainingRun, FrameRequest, int] | None = None
        self.pace: int | None = 20
        self.channel = 0
        self.ticks = 0  # of the window’s clock
        self.playhead = Playhead(place=0.3)
        self.earlier: tuple[Curve, ...] = ()
        self.mismatch: ShapeMismatch | None = None  # an edit that could not be built
        self.notice: Notice | None = None
        self.question: Callable[[], object] | None = None  # waits for "discard the training?"
        self.unclear: DataQuestion | ModelQuestion | None = None  # waits to be asked
        self.new_data = False  # the user has yet to see how it was read
        self.bugs: deque[Exception] = deque()
        self.untouched = True  # still the demo, which is never worth asking about
        self.fork_rate = 0.0  # the learning rate for a fork from the step that is shown
        self.undo_stack = UndoStack()
        self.run_count = 0  # numbers the curves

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

    @property
    def learning_rate(self) -> float:
        """The rate of the next batch: of the fork to come, while looking back."""
        return (
            self.fork_rate if self.rewound is not None or not self.run else self.run.learning_rate
        )

    @property
    def design(self) -> Design | None:
        """The layers as the user last left them."""
        return self.mismatch.design if self.mismatch else self.run.design if self.run else None

    @property
    def can_undo(self) -> bool:
        """Whether there is an edit, a reset or a fork to take back."""
        return bool(self.undo_stack.entries)

    @property
    def shown_model(self) -> Model:
        """The model that the views show: the run's own, or a snapshot. A run must be open."""
        run, step = self.run, self.rewound
        assert run is not None
        return run.model if step is None else run.snapshots.models.get(step, run.model)

    @property
    def unsaved(self) -> bool:
        """Whether closing now would lose training that the user set up."""
        if (run := self.run) is None or self.untouched:
            return False
        # Just after a reset, the training that only undo can bring back is still at stake.
        reset = run.from_start and not len(run.curve.batches)
        replaced = self.undo_stack.entries[-1:] if reset else []
        return any(each.step != each.saved_step for each in (run, *(old for old, _ in replaced)))

    def poll(self) -> None:
        """Take in what other threads have finished; raise here what went wrong there."""
        self.ticks += 1
        self.jobs.poll()
        if self.bugs:
            raise self.bugs.popleft()

    def tell(self, text: str, *, problem: bool = True) -> None:
        """Show a message. Any thread may call this."""
        self.notice = Notice(text, problem)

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
        if self.run:
            model = self.shown_model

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
