"""An ONNX file that is cut, changed or greedy gives a model or a clear error."""

import tracemalloc
from itertools import product

import numpy as np
import onnx
import pytest
from compare import assert_close
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import graph
from onnx_graphs import floats, run, weights, written
from saved import every_layer

import pyconv
from pyconv import layers
from pyconv.formats.onnx.folding import FOLDERS
from pyconv.formats.onnx.operators import OPERATORS

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=300)
ODD_VALUES = [0, 1, -1, 7, 2**40, 0.5, np.nan, "x", [0], [2, 2], [-1, 2**31], [1] * 4, [0.5], ["a"]]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("damage") / "model.onnx"


def modern_layers():
    def connect(x):
        x = layers.DepthwiseConv2D(3, padding="same", depth_multiplier=2, activation="silu")(x)
        x = layers.LayerNormalization()(layers.Conv2D(4, 3, groups=2, activation="gelu")(x))
        gate = layers.Dense(4, "hard_sigmoid")(layers.GlobalAveragePooling2D()(x))
        x = layers.ReLU(6)(layers.GroupNormalization(2)(layers.Multiply()([x, gate])))
        x = layers.UpSampling2D(interpolation="bilinear", align_corners=True)(x)
        x = layers.Conv1D(2, 3, activation="hard_silu")(layers.Reshape((-1, 4))(x))
        return layers.GlobalMaxPooling1D()(layers.AveragePooling1D()(x))

    return graph((5, 6, 3), connect)


@pytest.fixture(scope="module", params=[every_layer, modern_layers])
def content(path, request):
    request.param().export(path)
    return path.read_bytes()


def assert_runs_or_is_refused(path, content):
    path.write_bytes(content)
    try:
        model = pyconv.load_model(path)
    except ValueError as error:
        message = str(error)
    else:
        shape = [side or 9 for side in model.input_shape[1:]]
        if max(np.prod(dims) for dims in model.dims_for(shape).values()) < 1e6:
            assert len(model(np.ones((2, *shape)))) == 2
        return
    assert message.startswith(str(path))


@seeded
@given(st.floats(0, 1))
def test_a_cut_file(path, content, share):
    path.write_bytes(content[: int(share * content.rindex(b"class_names") - 10 * share)])
    with pytest.raises(ValueError, match="cut short"):
        pyconv.load_model(path)


@seeded
@given(st.randoms())
def test_changed_bytes(path, content, random):
    changed = bytearray(content)
    changed[random.randrange(len(content))] = random.randrange(256)
    assert_runs_or_is_refused(path, changed)


@seeded
@given(st.data(), st.sampled_from(["operator", "attribute", "input", "constant"]))
def test_a_changed_graph(path, content, data, part):
    def pick(items):
        return items[data.draw(st.integers(0, len(items) - 1))]

    graph = (proto := onnx.load_model_from_string(content)).graph
    if part == "operator":
        pick(graph.node).op_type = pick(sorted({*OPERATORS, *FOLDERS}))
    elif part == "attribute":
        attribute = pick([attribute for node in graph.node for attribute in node.attribute])
        attribute.CopyFrom(onnx.helper.make_attribute(attribute.name, pick(ODD_VALUES)))
    elif part == "input":
        inputs = pick(graph.node).input
        inputs[pick(range(len(inputs)))] = pick([name for x in graph.node for name in x.input])
    else:
        tensor = pick(graph.initializer)
        tensor.CopyFrom(onnx.numpy_helper.from_array(np.array(pick(ODD_VALUES)), tensor.name))
    assert_runs_or_is_refused(path, proto.SerializeToString())


def test_a_foreign_file(path):
    path.write_text("<html>Not found</html>")
    with pytest.raises(ValueError, match="not an ONNX model"):
        pyconv.load_model(path)


def doubling(g):
    x = g.ConstantOfShape([10**8])
    g.Add("x", g.Concat(x, x, axis=0))


@pytest.mark.parametrize(
    "build",
    [
        doubling,
        lambda g: g.Conv("x", g.ConstantOfShape([10**8, 3, 1, 1])),
        lambda g: g.Add("x", g.Add(g.ConstantOfShape([10**5, 1]), g.ConstantOfShape([10**5]))),
        lambda g: g.Add("x", g.Cast(g.Expand(floats(1), [10**10]), to=1)),
        lambda g: g.Add("x", g.Reshape(g.Expand(floats([1, 2]), [10**9, 2]), [-1])),
        lambda g: g.Add("x", g.Gather(g.ConstantOfShape([1, 10**6]), [0] * 10**4)),
        lambda g: g.Add("x", g.Range(0, 10**10, 1)),
        lambda g: g.Add("x", g.Pow(g.ConstantOfShape([10**5, 1]), g.ConstantOfShape([10**5]))),
        lambda g: g.Conv("x", g.ConstantOfShape([3 * 10**8, 1, 1, 1]), group=3),
        lambda g: g.Resize("x", "", floats([1, 1, 30000, 30000])),
        lambda g: g.Flatten(g.Resize("x", "", floats([1, 1, 2000, 2000]))),
    ],
)
def test_a_small_file_cannot_ask_for_much(path, build):
    assert_refused_at_once(written(path, build))


@pytest.mark.parametrize(
    ("build", "shape"),
    [
        (lambda g: g.LayerNormalization("x", floats([1])), ("n", 10**9)),
        (lambda g: g.GroupNormalization("x", *floats([[1], [0]]), num_groups=1), ("n", 10**9)),
        (lambda g: g.Gather(g.Reshape("x", [-1]), g.Expand(0, [1, 10**9])), ("n", 10**9)),
        (lambda g: g.ConvTranspose("x", weights(10**5, 1, 1, 1), group=10**5), ("n", 10**5, 5, 5)),
    ],
)
def test_nor_can_one_with_countless_channels(path, build, shape):
    assert_refused_at_once(written(path, build, shape))


def assert_refused_at_once(path):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="the limit is"):
            pyconv.load_model(path)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(("count", "what"), [(4097, "layers"), (65537, "nodes")])
def test_a_graph_that_is_too_long(path, count, what):
    def build(g):
        x = "x"
        for _ in range(count):
            x = g.Relu(x)

    with pytest.raises(ValueError, match=f"number of {what} is {count:,}"):
        pyconv.load_model(written(path, build, ("n", 3)))


def test_countless_empty_nodes_are_refused_unparsed(path):
    path.write_bytes(b"\x3a\x80\x80\x80\x02" + b"\x0a\x00" * 2**21)  # a graph of 2**22 bytes
    with pytest.raises(ValueError, match="number of fields"):
        pyconv.load_model(path)


@pytest.fixture
def external(tmp_path):
    """A model whose weights lie beside it, as PyTorch exports it."""
    (tmp_path / "inner").mkdir()
    path = written(tmp_path / "inner" / "m.onnx", lambda g: g.Gemm("x", weights(6, 2)), ("n", 6))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="w", size_threshold=0)
    return path


def test_external_data_is_read(external):
    x = weights(2, 6)
    assert_close(pyconv.load_model(external)(x), run(external, x))
    external.with_name("w").write_bytes(bytes(10))
    with pytest.raises(ValueError, match="'w', is cut short"):
        pyconv.load_model(external)
    external.with_name("w").unlink()
    with pytest.raises(ValueError, match="'w', which must lie beside it"):
        pyconv.load_model(external)


def test_external_data_stays_in_the_models_folder(external, tmp_path):
    outside = external.with_name("w").rename(tmp_path / "w")
    external.with_name("link").symlink_to(outside)
    for location, in_a_node in product(["../w", str(outside), "link"], [False, True]):
        proto = onnx.load(external, load_external_data=False)
        tensor = proto.graph.initializer[0]
        tensor.external_data[0].value = location
        if in_a_node:
            proto.graph.node.insert(0, onnx.helper.make_node("Constant", [], ["c0"], value=tensor))
        (changed := external.with_name("changed.onnx")).write_bytes(proto.SerializeToString())
        with pytest.raises(ValueError, match="outside the model's folder"):
            pyconv.load_model(changed)
