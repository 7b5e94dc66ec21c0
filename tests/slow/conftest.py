"""Tests marked `slow` run only when `-m` names the marker, as `make test-slow` does."""


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: takes long or much memory; runs only with -m slow")


def pytest_collection_modifyitems(config, items):
    if "slow" not in config.option.markexpr:
        slow = [item for item in items if item.get_closest_marker("slow")]
        items[:] = [item for item in items if not item.get_closest_marker("slow")]
        config.hook.pytest_deselected(items=slow)
