"""The networks that are raced: five standard ones, a U-Net, and others drawn from a seed."""

import itertools
from collections.abc import Callable
from dataclasses import replace
from random import Random

from ..engines.workload import Workload

MNIST_CONVNET = Workload("mnist-convnet", (28, 28, 1), 128, "c32 P c64 P d10")
CIFAR_VGG = Workload(
    "cifar-vgg", (32, 32, 3), 64, "c32sb c32sb P c64sb c64sb P c128sb c128sb P d128 d10"
)
STANDARD = (
    Workload("lenet5", (28, 28, 1), 64, "c6k5s P c16k5 P d120 d84 d10"),
    MNIST_CONVNET,
    Workload("rgb60", (60, 60, 3), 32, "c32 P c64 P c128 P d256 d1"),
    Workload("tiny-vgg", (64, 64, 3), 32, "c10 c10 P c10 c10 P d10"),
    CIFAR_VGG,
)
UNET = Workload(
    "unet",
    (128, 128, 1),
    4,
    "c16sb c16sb [ P c32sb c32sb [ P c64sb c64sb [ P c128sb c128sb "
    "u64 ] c64sb c64sb u32 ] c32sb c32sb u16 ] c16sb c16sb c1k1",
)

_SIDES = ((28, 28), (32, 48), (150, 150), (45, 37), (64, 64), (96, 72), (40, 110), (57, 57))
_BATCHES = (4, 8, 16, 32, 50, 64)
_KERNELS = (1, 2, 3, 3, 3, 3, 3, 3, 4, 5, 5, 6, 7, 7)
_GROUPED_KERNELS = (3, 3, 3, 5, 5, 7, 9)
# Bounds on the work of a step, so that it is a real network and its race takes seconds.
_GFLOP = (0.1, 10)


def random_networks(seed: int, count: int) -> list[Workload]:
    """Draw networks that nobody tuned for.

    They have odd channel counts, kernels from 1×1 to 7×7, strides, tanh, BatchNorm and each kind
    of pooling. Any eight in a row cover every input size and batch size above.
    """
    return _drawn("random", seed, count, _draw_layers)


def grouped_networks(seed: int, count: int) -> list[Workload]:
    """Draw networks of depthwise and grouped convolutions, with 1×1 ones between them.

    They have odd widths, strides, and kernels of 3 to 9 a side, of which some are not square.
    """
    return _drawn("grouped", seed, count, _draw_blocks)


def _drawn(
    family: str, seed: int, count: int, draw: Callable[[Workload, Random], Workload]
) -> list[Workload]:
    rng = Random(seed)
    sides = itertools.cycle(rng.sample(_SIDES, len(_SIDES)))
    batches = itertools.cycle(rng.sample(_BATCHES, len(_BATCHES)))
    networks = []
    for index in range(count):
        dims = (*next(sides), rng.choice((1, 3, 3, 4)))
        empty = Workload(f"{family}-{seed}-{index}", dims, next(batches), "")
        drawn = (draw(empty, rng) for _ in itertools.count())
        networks.append(next(net for net in drawn if _GFLOP[0] <= net.gflop <= _GFLOP[1]))
    return networks


def _draw_blocks(network: Workload, rng: Random) -> Workload:
    batch_norm = "b" * (rng.random() < 0.7)
    width, side = rng.randint(8, 32), min(network.input_dims[:2])
    words = [f"c{width}/{rng.choice((1, 2))}s"]
    for _ in range(rng.randint(3, 6)):
        wide = round(width * rng.uniform(1, 4))
        each = 1 if rng.random() < 0.6 else rng.choice((2, 3, 4, 8, 12, 16))  # channels in a group
        groups = max(2, wide // each)
        size = rng.choice(_GROUPED_KERNELS)
        kernel = f"k{size}" + f"x{rng.choice(_GROUPED_KERNELS)}" * (rng.random() < 0.25)
        strided = side >= 16 and rng.random() < 0.45
        side, width = side // (1 + strided), round(width * rng.uniform(1, 1.6))
        middle = f"c{groups * each}{kernel}{'/2' * strided}g{groups}s"
        words += [f"c{groups * each}k1", middle, f"c{width}k1"]
    head = f"G d{rng.choice((3, 10, 100))}"
    return replace(network, words=" ".join([*(word + batch_norm for word in words), head]))


def _draw_layers(network: Workload, rng: Random) -> Workload:
    def extended(word: str) -> Workload:
        """Add a layer, unless it would leave a map under 2×2."""
        longer = replace(network, words=f"{network.words} {word}".strip())
        return longer if min(longer.output_dims[:-1], default=2) >= 2 else network

    batch_norm = "b" * (rng.random() < 0.35)
    tanh = "t" * (rng.random() < 0.25)
    width = rng.randint(5, 40)
    for _ in range(rng.randint(2, 4)):
        strided = rng.random() < 0.25
        for position in range(rng.choice((1, 1, 2))):
            kernel = rng.choice(_KERNELS)
            size = f"k{kernel}" * (kernel != 3)
            stride = "/2" * (strided and position == 0)
            same = "s" * (kernel in (3, 5, 7) and rng.random() < 0.5)
            network = extended(f"c{width}{size}{stride}{same}{batch_norm}{tanh}")
        if not strided:
            network = extended(rng.choice("PPA"))
        width = round(width * rng.uniform(1.2, 2.2))
    if rng.random() < 0.3:
        network = extended("G")
    if rng.random() < 0.6:
        network = extended(f"d{rng.randint(20, 200)}{tanh}")
    return extended(f"d{rng.choice((1, 3, 7, 10, 26, 100))}")
