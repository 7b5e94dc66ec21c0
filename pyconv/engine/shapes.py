"""The shapes that kernels take. The fields are those of the C++ structs, in the same order."""

import math
from typing import NamedTuple


def ceil_div(a: int, b: int) -> int:
    """The quotient, rounded up."""
    return -(-a // b)


def round_up(a: int, multiple: int) -> int:
    """The nearest multiple at or above `a`."""
    return ceil_div(a, multiple) * multiple


class Plane(NamedTuple):
    """One sample of a channels-last tensor."""

    height: int
    width: int
    channels: int

    @classmethod
    def of(cls, dims: tuple[int, ...]) -> "Plane":
        """A sample of any rank, with its last axis as the channels."""
        *leading, width, channels = (1, 1, *dims)
        return cls(math.prod(leading), width, channels)

    @property
    def pixels(self) -> int:
        """Height times width."""
        return self.height * self.width

    @property
    def size(self) -> int:
        """How many floats it holds."""
        return self.pixels * self.channels


class Geometry(NamedTuple):
    """A sliding window. `top` and `left` are the padding before the first row and column.

    The channels fall into `groups`, and each group's outputs read only its own inputs.
    """

    in_h: int
    in_w: int
    in_c: int
    out_h: int
    out_w: int
    out_c: int
    kernel_h: int = 1
    kernel_w: int = 1
    stride_h: int = 1
    stride_w: int = 1
    dilation_h: int = 1
    dilation_w: int = 1
    top: int = 0
    left: int = 0
    groups: int = 1

    @property
    def input(self) -> Plane:
        """What the window slides over."""
        return Plane(self.in_h, self.in_w, self.in_c)

    @property
    def output(self) -> Plane:
        """One pixel for each place of the window."""
        return Plane(self.out_h, self.out_w, self.out_c)

    @property
    def one_group(self) -> "Geometry":
        """The convolution that each group is."""
        return self._replace(
            in_c=self.in_c // self.groups, out_c=self.out_c // self.groups, groups=1
        )

    @property
    def is_pointwise(self) -> bool:
        """Whether each output pixel reads the input's pixel in the same place, and no other."""
        steps = self.kernel_h, self.kernel_w, self.stride_h, self.stride_w
        return (
            steps == (1, 1, 1, 1) and self.input[:2] == self.output[:2] and not self.top + self.left
        )

    @property
    def patch(self) -> int:
        """How many input values one output reads."""
        return self.kernel_h * self.kernel_w * self.in_c // self.groups
