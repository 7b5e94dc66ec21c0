"""The base of every view."""

from PyQt6.QtWidgets import QFrame, QWidget

from ..state.session import Session


class SessionView(QFrame):
    """The window calls `refresh` on each visible view, at every tick of its clock."""

    def __init__(self, session: Session, *, card: bool = True) -> None:
        super().__init__()
        self.session = session
        self._shown: dict[str, tuple[object, ...]] = {}
        if card:
            self.setObjectName("card")

    def refresh(self) -> None:
        """Catch up with the session. With nothing new, this must cost next to nothing."""

    def figures(self) -> dict[str, QWidget]:
        """The widgets that are worth exporting as pictures, by title."""
        return {}

    def changed(self, topic: str, *values: object) -> bool:
        """Whether `values` differ from those of the last call on this topic."""
        differs = self._shown.get(topic) != values
        self._shown[topic] = values
        return differs
