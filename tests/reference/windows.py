"""Convolution and pooling. Each function gives its output and a function that goes backward."""

import numpy as np


def sides(padding):
    """Spell out a padding or cropping as ((top, bottom), (left, right))."""
    amounts = np.asarray(padding)
    if amounts.shape == (2,):
        amounts = amounts[:, None]
    elif amounts.shape == (4,):
        amounts = amounts.reshape(2, 2)
    return np.broadcast_to(amounts, (2, 2)).tolist()


def spans(kernel_size, dilation):
    return [(size - 1) * gap + 1 for size, gap in zip(kernel_size, dilation, strict=True)]


class Windows:
    """The windows of a sliding layer over images of one size."""

    def __init__(self, size, kernel_size, strides, padding, dilation=(1, 1)):
        self.size, self.strides, self.dilation = size, strides, dilation
        self.taps = list(np.ndindex(*kernel_size))
        self.padding, self.count = [], []
        for axis, span in enumerate(spans(kernel_size, dilation)):
            side, stride = size[axis], strides[axis]
            if padding == "same":
                total = max((-(-side // stride) - 1) * stride + span - side, 0)
                before, after = total // 2, total - total // 2
            else:
                before, after = sides(0 if padding == "valid" else padding)[axis]
            self.padding.append((before, after))
            self.count.append((side + before + after - span) // stride + 1)

    def _under(self, tap):
        along = zip(tap, self.dilation, self.strides, self.count, strict=True)
        return slice(None), *(slice(t * d, t * d + (n - 1) * s + 1, s) for t, d, s, n in along)

    def gather(self, x, fill=0.0):
        """Turn (n, h, w, c) images into (n, rows, columns, taps, c) patches."""
        padded = np.pad(x, [(0, 0), *self.padding, (0, 0)], constant_values=fill)
        return np.stack([padded[self._under(tap)] for tap in self.taps], axis=3)

    def scatter(self, patches):
        """Add patches back where `gather` takes them from."""
        (top, bottom), (left, right) = self.padding
        h, w = self.size
        padded = np.zeros((len(patches), top + h + bottom, left + w + right, patches.shape[-1]))
        for index, tap in enumerate(self.taps):
            padded[self._under(tap)] += patches[:, :, :, index]
        return padded[:, top : top + h, left : left + w]


def _apply(patches, kernel):
    return np.tensordot(patches, kernel.reshape(-1, *kernel.shape[2:]), 2)


def _spread(y, kernel):
    return np.tensordot(y, kernel.reshape(-1, *kernel.shape[2:]), (3, 2))


def _correlate(patches, y, kernel):
    return np.tensordot(patches, y, ([0, 1, 2], [0, 1, 2])).reshape(kernel.shape)


def conv(x, kernel, strides=(1, 1), padding="valid", dilation=(1, 1)):
    """The kernel is (kh, kw, in, out); backward gives dx and dkernel."""
    windows = Windows(x.shape[1:3], kernel.shape[:2], strides, padding, dilation)
    patches = windows.gather(x)

    def backward(dy):
        return windows.scatter(_spread(dy, kernel)), _correlate(patches, dy, kernel)

    return _apply(patches, kernel), backward


def grouped_conv(x, kernel, *window):
    """As `conv`. A kernel with fewer inputs than x has is one convolution for each group."""
    groups = x.shape[-1] // kernel.shape[2]
    pairs = zip(np.split(x, groups, axis=-1), np.split(kernel, groups, axis=-1), strict=True)
    ys, backwards = zip(*(conv(*pair, *window) for pair in pairs), strict=True)

    def backward(dy):
        parts = (f(part) for f, part in zip(backwards, np.split(dy, groups, axis=-1), strict=True))
        return [np.concatenate(each, axis=-1) for each in zip(*parts, strict=True)]

    return np.concatenate(ys, axis=-1), backward


def conv_transpose(x, kernel, strides=(1, 1), padding="valid", dilation=(1, 1)):
    """The kernel is (kh, kw, out, in); backward gives dx and dkernel."""
    size = []
    for axis, span in enumerate(spans(kernel.shape[:2], dilation)):
        side, stride = x.shape[1 + axis], strides[axis]
        if padding == "same":
            size.append(side * stride)
        elif padding == "valid":
            size.append(side * stride + max(span - stride, 0))
        else:
            size.append((side - 1) * stride + span - sum(sides(padding)[axis]))
    windows = Windows(size, kernel.shape[:2], strides, padding, dilation)

    def backward(dy):
        patches = windows.gather(dy)
        return _apply(patches, kernel), _correlate(patches, x, kernel)

    return windows.scatter(_spread(x, kernel)), backward


class Winners:
    """Where each window of a max pool has its first largest value."""

    def __init__(self, x, pool_size, strides, padding):
        self.windows = Windows(x.shape[1:3], pool_size, strides, padding)
        patches = self.windows.gather(x, -np.inf)
        self.largest = patches.max(axis=3)
        self.leads = self.largest[:, :, :, None] - patches
        taps = np.arange(len(self.windows.taps))[:, None]
        self.chosen = taps == patches.argmax(axis=3)[:, :, :, None]

    def place(self, y):
        return self.windows.scatter(self.chosen * y[:, :, :, None])

    def pick(self, x):
        return (self.chosen * self.windows.gather(x)).sum(axis=3)


def average_pool(x, pool_size, strides, padding):
    """Padding is not counted; backward gives dx."""
    windows = Windows(x.shape[1:3], pool_size, strides, padding)
    inside = windows.gather(np.ones_like(x))
    shares = inside / inside.sum(axis=3, keepdims=True)
    y = (windows.gather(x) * shares).sum(axis=3)
    return y, lambda dy: windows.scatter(shares * dy[:, :, :, None])
