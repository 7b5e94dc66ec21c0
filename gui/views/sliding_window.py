"""The sum behind each pixel of the selected map."""

import time

from PyQt6.QtWidgets import QWidget

from pyconv import layers

from ..state.inspection.frame import Frame
from ..state.inspection.scene import Scene, colour_names, is_vector
from ..state.session import Session
from . import controls
from .player import Player

_READING_SECONDS = 0.5


class SlidingWindow(Player):
    """Follows the layer and the map that are selected in the network view."""

    def __init__(self, session: Session) -> None:
        super().__init__(session, session.playhead)
        self.map = controls.spin("Map", "Which of the layer’s maps to follow", 0, 0, self._pick_map)
        self.map.setPrefix("map ")
        title = controls.label("Sliding window ", "title")
        self.setLayout(
            controls.column(controls.row(title, self.map, self.transport()), self.canvas)
        )

    def figures(self) -> dict[str, QWidget]:
        """The window as it stands."""
        return {"Sliding window": self.canvas}

    def refresh(self) -> None:
        """Follow the newest frame."""
        super().refresh()
        frame = self.session.frame
        current = frame and frame.request.layer == (self.session.request or frame.request).layer
        if frame and current and self._due(frame):
            scene = _scene(frame, self.session.channel)
            controls.show_value(self.map, scene.channel, frame.scan.y.shape[2] - 1)
            self.map.setEnabled(not scene.vector_out)
            self.present(scene)

    def _due(self, frame: Frame) -> bool:
        """Whether to show this frame. Numbers that changed with every batch could not be read."""
        asked = self.changed(
            "asked", frame.run, frame.request, self.session.channel, frame.run.playing
        )
        moved = self.changed("moved", self.playhead.index, int(time.monotonic() / _READING_SECONDS))
        hurried = frame.run.playing and not (asked or moved)
        return not hurried and self.changed("scene", frame, self.session.channel)

    def _pick_map(self) -> None:
        self.session.channel = self.map.value()


def _scene(frame: Frame, channel: int) -> Scene:
    node = frame.outline.nodes[frame.scan.layer]
    channel = min(channel, node.maps[2] - 1)
    source, image = frame.outline.nodes[node.inputs[0]], frame.outline.input
    single = is_vector(node.maps) or node.maps[2] == 1
    return Scene(
        frame.scan,
        channel,
        x_limit=max(frame.activations[name].limit for name in node.inputs),
        y_limit=frame.activations[node.name].limit,
        input_name=" and ".join(node.inputs),
        output_name=node.name if single else f"{node.name}, map {channel}",
        channel_names=colour_names(frame.scan.x.shape[2]) if source.dims == image.dims else (),
        x_photo=source is image and frame.probe.image.dtype.kind == "u",
        flattens=isinstance(node.layer, layers.Flatten),
    )
