import numpy as np
import pytest

from pyconv_gui.state.kernel_lab import matrix_text
from pyconv_gui.state.kernel_lab.experiment import Experiment, run_experiment
from pyconv_gui.state.kernel_lab.lessons import LESSONS


def outcome(lesson):
    return run_experiment(LESSONS[lesson].make())


@pytest.mark.parametrize(
    ("lesson", "expected"),
    [
        ("Max pooling", [[40, 14], [71, 20]]),
        ("Average pooling", [[18.25, 6.75], [21.25, 11]]),
        ("A box over itself", [[0.25, 0.5, 0.75, 1, 0.75, 0.5, 0.25]]),
    ],
)
def test_lessons_give_their_known_outputs(lesson, expected):
    assert outcome(lesson).scene.output.tolist() == expected


def test_the_nose_filter_gives_4_on_the_nose_and_0_on_an_eye():
    output = outcome("A nose detector").scene.output
    assert (output[2, 3], output[0, 0], np.sum(output == 4)) == (4, 0, 1)


def test_three_small_kernels_are_compared_with_one_large():
    result = outcome("Three 3×3 against one 7×7")
    assert np.count_nonzero(result.scene.output) == 49
    assert all(part in result.facts[-1] for part in ("7×7", "27·C²", "49·C²"))


def test_flipping_is_true_convolution():
    signal, kernel = matrix_text.parse("1 2 3 5"), matrix_text.parse("1 10 100")
    result = run_experiment(Experiment(signal, kernel, padding="full", flip=True))
    assert result.scene.output[0].tolist() == np.convolve([1, 2, 3, 5], [1, 10, 100]).tolist()


@pytest.mark.parametrize(
    "text",
    [
        "1 -2 0.5\n3 4 5",
        "\ufeff1\t−2\t0.5\r\n3\t4\t5\r\n",
        "1,-2,.5\n3,4,5,\n",
        "[[1, -2, 1/2],\n [3, 4, 5]]",
        "array([[ 1. , -2. ,  0.5],\n       [ 3. ,  4. ,  5. ]], dtype=float32)",
        "[1 -2 5e-1; 3 4 5]",
        "\n1 -2 0.5\n\n3 4 5\n\n",
        "1;-2;0.5\n3;4;5",
        "1 & -2 & 0.5 \\\\\n3 & 4 & 5",
        "| 1 | -2 | 0.5 |\n| 3 | 4 | 5 |",
    ],
)
def test_a_matrix_reads_the_same_however_it_is_written(text):
    assert matrix_text.parse(text)[..., 0].tolist() == [[1, -2, 0.5], [3, 4, 5]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "Type or paste"),
        ("1 2\n3", "Row 2 has 1"),
        ("1 x", "“x”"),
        ("1/0", "“1/0”"),
        ("nan 1", "“nan”"),
        ("0,5 1,5", "decimal commas"),
        ("0,5;1,5\n2,5;3,5", "decimal commas"),
        ("1\n2\n\n3\n4\n5", "2 rows and another has 3"),
    ],
)
def test_a_bad_matrix_is_refused_with_its_cause(text, cause):
    with pytest.raises(ValueError, match=cause):
        matrix_text.parse(text)


def test_every_lesson_draws_and_a_window_that_does_not_fit_loses_nothing(user):
    user.tab("Kernel lab")
    view = user.window.lab
    for name in reversed(LESSONS):
        user.pick(view.form.lesson, name)
        window = view.canvas.scene.window(*view.playhead.cell)
        assert user.numbers(view.canvas, "result") == pytest.approx([window.result], abs=0.01)
    user.type(view.form.dilation, "4")
    assert "9×9 window" in view.problem.text()
    user.type(view.form.dilation, "1")
    assert not view.problem.isVisible()
    assert user.numbers(view.canvas, "result") == [5]
