"""The data sets that are fetched once, checked, and kept in the cache."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from ...support.parallel import Report
from ..cache import cache_folder
from ..dataset import Dataset
from ..readers.cifar import load_cifar
from ..readers.idx import load_idx
from ..readers.listing import MissingPartError

_KERAS = "https://storage.googleapis.com/tensorflow/tf-keras-datasets/"
_CIFAR = "cifar-10-python.tar.gz"
_TIMEOUT_SECONDS = 30
_CHUNK_BYTES = 1 << 16


class Download(NamedTuple):
    """Where a set's files are, their checksums, and how to read a split from their folder."""

    mirrors: tuple[str, ...]
    checksums: dict[str, str]
    read: Callable[[Path, str], Dataset]
    class_names: tuple[str, ...] = ()


# The addresses and checksums are those that torchvision and Keras use.
SETS = {
    "mnist": Download(
        ("https://ossci-datasets.s3.amazonaws.com/mnist/", "http://yann.lecun.com/exdb/mnist/"),
        {
            "train-images-idx3-ubyte.gz": "md5:f68b3c2dcbeaaa9fbdd348bbdeb94873",
            "train-labels-idx1-ubyte.gz": "md5:d53e105ee54ea40749a09fcbcd1e9432",
            "t10k-images-idx3-ubyte.gz": "md5:9fb629c4189551a2d022fa330f9573f3",
            "t10k-labels-idx1-ubyte.gz": "md5:ec29112dd5afa0611ce80d1b7f02629c",
        },
        load_idx,
        tuple("0123456789"),
    ),
    "fashion-mnist": Download(
        (_KERAS, "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/"),
        {
            "train-images-idx3-ubyte.gz": (
                "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"
            ),
            "train-labels-idx1-ubyte.gz": (
                "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"
            ),
            "t10k-images-idx3-ubyte.gz": (
                "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"
            ),
            "t10k-labels-idx1-ubyte.gz": (
                "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"
            ),
        },
        load_idx,
        (
            *("T-shirt/top", "Trouser", "Pullover", "Dress", "Coat"),
            *("Sandal", "Shirt", "Sneaker", "Bag", "Ankle boot"),
        ),
    ),
    "cifar10": Download(
        (_KERAS, "https://www.cs.toronto.edu/~kriz/"),
        {_CIFAR: "6d958be074577803d12ecdefd02955f39262c83c16fe9348329d7fe0b5c001ce"},
        lambda folder, split: load_cifar(folder / _CIFAR, split),
    ),
}

DOWNLOADS = tuple(SETS)
"""The names that `load` downloads."""


def load_download(name: str, split: str, report: Report) -> Dataset:
    """Fetch the files that are missing or damaged, and load a split. `report` counts bytes."""
    if split == "validation":
        raise MissingPartError(f"{name!r} has no validation part. Hold one out with .split(0.2).")
    download, folder = SETS[name], cache_folder() / name
    for file in download.checksums:
        _fetch(download, file, folder, report)
    data = download.read(folder, split)
    data.class_names = list(download.class_names) or data.class_names
    return data


class _CancelledError(Exception):
    """Carries whatever `report` raised past the handling of a mirror's errors."""


def _fetch(download: Download, file: str, folder: Path, report: Report) -> None:
    import pooch
    import requests

    def stream(url: str, target: str, _: object) -> None:
        with (
            requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response,
            Path(target).open("wb") as output,
        ):
            response.raise_for_status()
            total = int(response.headers.get("content-length", 0))
            for chunk in response.iter_content(_CHUNK_BYTES):
                output.write(chunk)
                try:
                    report(output.tell(), max(total, output.tell()))
                except Exception as error:
                    raise _CancelledError(error) from error

    failures = []
    for mirror in download.mirrors:
        try:
            # pooch moves the file into place only once it is whole and its checksum is right.
            pooch.retrieve(mirror + file, download.checksums[file], file, folder, downloader=stream)
        except _CancelledError as cancelled:
            raise cancelled.args[0] from None
        except requests.HTTPError as error:
            failures.append(str(error))
        except requests.RequestException as error:
            failures.append(f"{mirror + file}: the connection failed ({type(error).__name__})")
        except ValueError:
            failures.append(f"{mirror + file}: the checksum is wrong")
        else:
            return
    tried = "".join(f"  {failure}\n" for failure in failures)
    raise OSError(
        f"{file} could not be downloaded.\n{tried}Put {', '.join(download.checksums)} in "
        f"{str(folder)!r} by hand, or load the folder of a copy that you have."
    )
