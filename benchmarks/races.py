"""The races, by name: who runs, on which networks, and under which settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from .environment import HOLD_TO_AVX2, KEEP_MEMORY, Launcher, install_peers
from .network import Network
from .parts_race import race_parts
from .results import Result
from .script_race import measure_accuracy, race_scripts
from .step_race import Contender, race_steps
from .workloads import STANDARD, UNET, random_networks

_PEERS_FOR = {
    "train": ("torch", "torch-compile", "tensorflow", "jax"),
    "predict": ("torch", "torch-compile", "onnxruntime"),
}


@dataclass(frozen=True)
class Options:
    """The command line's choices."""

    peers: Sequence[str]
    workloads: Sequence[str]
    python: str | None
    seed: int
    count: int
    seconds: float
    fashion_mnist: Path

    def known_networks(self) -> dict[str, Network]:
        """Return every network that `workloads` may name."""
        networks = (*STANDARD, UNET, *random_networks(self.seed, self.count))
        return {network.name: network for network in networks}

    def networks(self, usual: Sequence[Network]) -> Sequence[Network]:
        """Return the networks that were asked for, or else a race's usual ones."""
        return [self.known_networks()[name] for name in self.workloads] or usual

    def launchers(self, task: str, variables: Mapping[str, str] = {}) -> list[Launcher]:
        """Return pyconv's launcher, and those of the chosen peers that race at `task`."""
        peers = [self.peer(name, variables) for name in _PEERS_FOR[task] if name in self.peers]
        return [Launcher("pyconv", variables=variables), *peers]

    def peer(self, name: str, variables: Mapping[str, str]) -> Launcher:
        """Return a peer's launcher, installing the peers if need be."""
        return Launcher(name, self.python or install_peers(), {**KEEP_MEMORY, **variables})


def _against_peers(
    options: Options,
    title: str,
    networks: Sequence[Network],
    task: str = "train",
    variables: Mapping[str, str] = {},
) -> Result:
    launchers = options.launchers(task, variables)
    contenders = {launcher.engine: Contender(launcher, task) for launcher in launchers}
    referee = options.peer("torch", variables) if options.peers else None
    return race_steps(title, contenders, networks, options.seconds, referee)


def train(options: Options) -> Result:
    """A training step on the five standard networks."""
    return _against_peers(options, "Training step", options.networks(STANDARD))


def random(options: Options) -> Result:
    """A training step on networks drawn from --seed."""
    networks = options.networks(random_networks(options.seed, options.count))
    return _against_peers(options, "Training step on random networks", networks)


def unet(options: Options) -> Result:
    """A training step on a U-Net."""
    return _against_peers(options, "Training step on a U-Net", [UNET])


def predict(options: Options) -> Result:
    """Inference, at batch 1 and at the training batch."""
    networks = [
        replace(network, name=f"{network.name}, batch {batch}", batch=batch)
        for network in options.networks(STANDARD)
        for batch in (1, network.batch)
    ]
    return _against_peers(options, "Prediction", networks, "predict")


def avx2(options: Options) -> Result:
    """A training step, with every engine held to AVX2."""
    networks = options.networks(STANDARD)
    return _against_peers(options, "Training step with AVX2", networks, variables=HOLD_TO_AVX2)


def fit(options: Options) -> Result:
    """A step within pyconv's fit, against a bare one."""
    pyconv = Launcher("pyconv")
    contenders = {"fit": Contender(pyconv, "fit"), "train_on_batch": Contender(pyconv, "train")}
    result = race_steps(
        "A step within fit", contenders, options.networks(STANDARD), options.seconds
    )
    return replace(result, ratio_name="throughput")


def threads(options: Options) -> Result:
    """Two threads against one, in pyconv."""
    contenders = {
        name: Contender(Launcher("pyconv", variables={"OMP_NUM_THREADS": count}), "train")
        for name, count in (("two threads", "2"), ("one thread", "1"))
    }
    return race_steps("Training step", contenders, options.networks(STANDARD), options.seconds)


def parts(options: Options) -> Result:
    """Each layer, loss and optimizer alone, at three sizes, against PyTorch."""
    launchers = options.launchers("train")
    return race_parts([each for each in launchers if each.engine in ("pyconv", "torch")])


def script(options: Options) -> Result:
    """The time and peak memory of a whole script on Fashion-MNIST."""
    return race_scripts(options.launchers("train"), options.fashion_mnist)


def accuracy(options: Options) -> Result:
    """The test accuracy on Fashion-MNIST after 2 and 10 epochs, in pyconv."""
    return measure_accuracy(Launcher("pyconv"), options.fashion_mnist)


RACES: dict[str, Callable[[Options], Result]] = {
    race.__name__: race
    for race in (train, random, unet, predict, avx2, fit, threads, parts, script, accuracy)
}
