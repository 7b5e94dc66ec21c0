"""The theme, the text's size and the layout, remembered from one start to the next."""

from PyQt6.QtCore import QSettings, Qt
from PyQt6.QtGui import QActionGroup, QFont, QFontDatabase, QKeySequence
from PyQt6.QtWidgets import QApplication, QMainWindow, QMenu, QSplitter

from .drawing import theme
from .views import controls

_THEMES = {"Follow the system": None, "Light": theme.LIGHT, "Dark": theme.DARK}
_ZOOM_STEP = 1.125
_ZOOMS = range(-2, 9)


class Appearance:
    """Fills the View menu, and applies what it chooses."""

    def __init__(self, app: QApplication, window: QMainWindow, menu: QMenu) -> None:
        self._app, self._window = app, window
        self._stored = QSettings(
            QSettings.Format.IniFormat, QSettings.Scope.UserScope, "pyconv", "app"
        )
        self._theme = str(self._stored.value("theme", ""))
        self._zoom = int(self._stored.value("zoom", 0, type=int))
        self._font = QFontDatabase.systemFont(QFontDatabase.SystemFont.GeneralFont)

        keys = QKeySequence.StandardKey
        larger = controls.command(menu, "&Larger text", lambda: self._set_zoom(self._zoom + 1))
        larger.setShortcuts([QKeySequence(keys.ZoomIn), QKeySequence("Ctrl+=")])
        controls.command(
            menu, "&Smaller text", lambda: self._set_zoom(self._zoom - 1), keys.ZoomOut
        )
        controls.command(menu, "&Usual text size", lambda: self._set_zoom(0), "Ctrl+0")
        controls.command(menu, "&Full screen", self._toggle_full_screen, "F11")
        menu.addSeparator()
        group = QActionGroup(menu)
        for name in _THEMES:
            entry = controls.command(menu, name, lambda: self._set_theme(group))
            entry.setCheckable(True)
            entry.setChecked(_THEMES[name] is _THEMES.get(self._theme))
            group.addAction(entry)
        self._hints = app.styleHints()
        if self._hints:
            self._hints.colorSchemeChanged.connect(self._apply)
        self._apply()

    def restore_layout(self) -> None:
        """Put the window and its dividers where they last were."""
        if geometry := self._stored.value("geometry"):
            self._window.restoreGeometry(geometry)
        for splitter in self._window.findChildren(QSplitter):
            if state := self._stored.value(f"splits/{splitter.objectName()}"):
                splitter.restoreState(state)

    def save(self) -> None:
        """Remember everything."""
        self._stored.setValue("theme", self._theme)
        self._stored.setValue("zoom", self._zoom)
        self._stored.setValue("geometry", self._window.saveGeometry())
        for splitter in self._window.findChildren(QSplitter):
            self._stored.setValue(f"splits/{splitter.objectName()}", splitter.saveState())

    def _apply(self) -> None:
        dark = self._hints is not None and self._hints.colorScheme() == Qt.ColorScheme.Dark
        font = QFont(self._font)
        font.setPointSizeF(max(font.pointSizeF(), 10) * _ZOOM_STEP**self._zoom)
        self._app.setFont(font)
        theme.apply(self._app, _THEMES.get(self._theme) or (theme.DARK if dark else theme.LIGHT))

    def _set_zoom(self, zoom: int) -> None:
        if zoom in _ZOOMS:
            self._zoom = zoom
            self._apply()

    def _set_theme(self, group: QActionGroup) -> None:
        if entry := group.checkedAction():
            self._theme = entry.text()
            self._apply()

    def _toggle_full_screen(self) -> None:
        self._window.setWindowState(self._window.windowState() ^ Qt.WindowState.WindowFullScreen)
