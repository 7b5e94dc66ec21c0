"""Changed and cut files give a data set or a clear error, and nothing else."""

import gzip
import io
import pickle
import struct

import imagecodecs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from image_files import fill, load_quietly, noise
from PIL import Image

# Libraries remark on some damage before they read on or give up.
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def written(write, **options):
    write(stream := io.BytesIO(), **options)
    return stream.getvalue()


IMAGES, LABELS = noise(3, 2, 2), np.uint8([0, 1, 0])
IDX = struct.pack(">4I", 0x803, 3, 2, 2) + IMAGES.tobytes()
PIXELS = b"0,10,200,30,140\n1,250,60,170,80\n0,90,100,110,220\n"
FILES = {
    "train-images-idx3-ubyte": IDX,
    "train-images-idx3-ubyte.gz": gzip.compress(IDX, mtime=0),
    "bare.csv": PIXELS,
    "titled.csv": b"label,p1,p2,p3,p4\n" + PIXELS,
    "packed.csv.gz": gzip.compress(PIXELS, mtime=0),
    "files.csv": b'file,label,split\na.png,"x",train\nb,y,train\n',
    "plain.npz": written(np.savez, x=IMAGES, y=LABELS),
    "packed.npz": written(np.savez_compressed, x=IMAGES, y=LABELS),
    "data_batch_1": pickle.dumps({"labels": [1], "data": np.zeros((1, 3072), np.uint8)}, 4),
    "a/1.png": written(Image.fromarray(noise(4, 4, 4)).save, format="PNG"),
    "a/1.jpg": written(Image.fromarray(noise(4, 4, 3)).save, format="JPEG"),
    "a/1.tif": imagecodecs.tiff_encode(noise(4, 5, 3).astype(np.uint16)),
}
PIECES = st.binary(max_size=3) | st.sampled_from(
    [b",", b";", b'"', b"\n", b"\0", b"-", b".", b"e9", b"nan", b"\xff\xff\xff\x7f", b"9" * 5000]
)
EDITS = st.lists(st.tuples(st.integers(0, 700), st.booleans(), PIECES), max_size=3)


@pytest.mark.parametrize("name", FILES)
def test_a_changed_or_cut_file_loads_or_is_explained(tmp_path, name):
    path = tmp_path / name
    path.parent.mkdir(exist_ok=True)
    source = path if path.name.endswith((".csv", ".csv.gz", ".npz")) else tmp_path
    if "idx" in name:
        (tmp_path / "train-labels-idx1-ubyte").write_bytes(struct.pack(">2I3B", 0x801, 3, *LABELS))
    if name == "files.csv":
        fill(tmp_path, "a.png", "b.png")
    path.write_bytes(FILES[name])
    assert len(load_quietly(source))

    @settings(derandomize=True, max_examples=60, deadline=None, database=None)
    @given(EDITS, st.none() | st.integers(0, len(FILES[name])))
    def check(edits, end):
        content = bytearray(FILES[name])
        for place, overwrites, piece in edits:
            place %= len(content)
            content[place : place + overwrites * len(piece)] = piece
        path.write_bytes(content[:end])
        try:
            loaded = load_quietly(source)
        except ValueError as error:
            outcome = tmp_path.name in str(error)
        else:
            outcome = len(loaded.images) == len(loaded.labels) and np.isfinite(loaded.images).all()
        assert outcome

    check()
