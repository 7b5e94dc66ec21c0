"""The thread that trains, and between batches looks inside the model."""

import threading
import time

from .state.inspection.frame import FrameRequest, Inspector, Mode
from .state.session import Session
from .state.training.run import TrainingRun

_IDLE_SECONDS = 0.01
# Training gets this many times as long as looking took, before the next look.
_TRAINING_SHARE = 4


class Worker:
    """Serves the session's `subject`, and publishes its `frame`. It never touches a widget."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._inspector = Inspector()
        self._next_frame = self._next_batch = 0.0
        self._tick = 0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="pyconv-worker")
        self._thread.start()

    def stop(self) -> None:
        """Finish the batch in hand and end the thread."""
        self._stopping.set()
        self._thread.join()

    def _serve(self) -> None:
        while not self._stopping.is_set():
            wait = _IDLE_SECONDS
            if subject := self._session.subject:
                try:
                    self._inspect(*subject)
                    wait = self._train(subject[0])
                except Exception as bug:  # noqa: BLE001 - raised again on the app's thread
                    subject[0].pause()
                    self._session.bugs.append(bug)
            if wait > 0:
                self._stopping.wait(min(wait, _IDLE_SECONDS))

    def _inspect(self, run: TrainingRun, request: FrameRequest) -> None:
        started, seen = time.perf_counter(), self._session.inspected
        if seen == (run, request, run.step):
            return
        only_trained = seen is not None and seen[:2] == (run, request)
        due = self._session.ticks != self._tick and started >= self._next_frame
        if only_trained and run.wants_step and not due:
            return
        self._tick = self._session.ticks  # more than one frame a tick would never be seen
        try:
            self._session.frame = self._inspector.inspect(run, request)
        except (ValueError, MemoryError) as error:
            if not only_trained:
                shown = "its gradients" if request.mode is Mode.GRADIENTS else "this image"
                self._session.tell(f"The network cannot show {shown}. {error}")
        finally:
            self._session.inspected = (run, request, run.step)
        self._next_frame = started + (time.perf_counter() - started) * (1 + _TRAINING_SHARE)

    def _train(self, run: TrainingRun) -> float:
        """Train a batch if one is due, and return how long there is nothing to do."""
        if not run.wants_step:
            return _IDLE_SECONDS
        now, pace = time.perf_counter(), self._session.pace
        if run.playing and pace:
            if now < self._next_batch <= now + 1 / pace:
                return self._next_batch - now
            late = now - self._next_batch
            self._next_batch = (self._next_batch if 0 <= late < 1 / pace else now) + 1 / pace
        run.training = True
        try:
            if run.wants_step and (problem := run.advance()):
                self._session.tell(problem)
        finally:
            run.training = False
        return 0
