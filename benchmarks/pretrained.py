"""Check ImageNet's VGG-16 and ResNet-18 against PyTorch, then race their speed and memory.

Run `python -m benchmarks.pretrained`. It downloads 600 MB of weights once.
"""

import argparse
import sys
from contextlib import closing
from dataclasses import replace

import numpy as np
from huggingface_hub import hf_hub_download

import pyconv
from pyconv.models import resnet, vgg

from .environment import CACHE, KEEP_MEMORY, Launcher, install_peers
from .published import Published
from .remote import Remote
from .results import Result, Row, advantage
from .step_race import Contender, race_steps

RELEASES = {"resnet18": resnet.RELEASE, "vgg16": vgg.RELEASE}
PEERS = ("torch", "torch-compile", "onnxruntime")
BATCHES = (1, 16)
TOLERANCE = 1e-3


def workload(name: str) -> Published:
    """The built-in photo as the publisher prepares it, and then parts of it."""
    release, photo = RELEASES[name], pyconv.data.photo()
    corners = np.random.default_rng(0).integers((0, 0), (150, 300), (max(BATCHES) - 1, 2))
    parts = [photo[top : top + 150, left : left + 150] for top, left in corners]
    images = np.stack([release.recipe((224, 224, 3)).prepare(part) for part in (photo, *parts)])
    file = hf_hub_download(release.repository, "model.safetensors")
    return Published(name, images.shape[1:], len(images), name, file, images)


def agrees(network: Published, torch: Launcher) -> bool:
    """Whether every probability is within the tolerance of PyTorch's, and the photo is a cat."""
    model = getattr(pyconv.models, network.words)(weights="imagenet")
    with closing(Remote(torch)) as remote:
        [theirs] = remote.call("results", network, "predict")
    # Each batch size has its own choice of algorithms.
    ours = np.stack([model.predict(network.images, batch_size=batch) for batch in BATCHES])
    error, best = abs(ours - theirs).max(), ours[0, 0].argmax()
    print(
        f"{network.name}: within {error:.1e} of PyTorch on {len(theirs)} images; "
        f"the photo is {model.class_names[best]!r} at {ours[0, 0, best]:.3f}"
    )
    return bool(error < TOLERANCE) and model.class_names[best].endswith(" cat")


def race_memory(networks: list[Published], launchers: list[Launcher]) -> Result:
    """The peak of a fresh process that loads the weights and predicts."""
    rows = []
    for network in networks:
        peaks: dict[str, float | None] = {}
        for launcher in launchers:
            with closing(Remote(launcher)) as remote:
                remote.call("prepare", network, "predict")
                peaks[launcher.engine] = remote.call("peak_megabytes")
        rows.append(Row(network.name, peaks, advantage(peaks)))
    return Result("Peak memory of a pretrained prediction, MB", rows, "saving", summarised=False)


def main() -> int:
    """Return 1 if a network disagreed with PyTorch, or an engine failed."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pretrained", description=__doc__)
    checks = ("agreement", "speed", "memory")
    parser.add_argument("--networks", nargs="+", choices=list(RELEASES), default=list(RELEASES))
    parser.add_argument("--checks", nargs="+", choices=checks, default=checks)
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=PEERS, help="for the speed")
    parser.add_argument("--python", help="an interpreter that already has the peers")
    options = parser.parse_args()
    python = options.python or install_peers()
    ours, torch = Launcher("pyconv"), Launcher("torch", python)
    networks = [workload(name) for name in options.networks]
    if "agreement" in options.checks and not all(agrees(each, torch) for each in networks):
        return 1
    networks = [
        replace(network, name=f"{network.name}, batch {batch}", batch=batch)
        for network in networks
        for batch in BATCHES
    ]
    results = {}
    if "speed" in options.checks:
        launchers = [ours, *(Launcher(peer, python, KEEP_MEMORY) for peer in options.peers)]
        contenders = {launcher.engine: Contender(launcher, "predict") for launcher in launchers}
        results["pretrained"] = race_steps("Pretrained prediction", contenders, networks, 0.25)
    if "memory" in options.checks:
        results["pretrained-memory"] = race_memory(networks, [ours, torch])
    for race, result in results.items():
        result.show()
        result.save(race, CACHE / "results.json")
    return int(any(result.failed for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
