"""What `fit`, `fit_steps` and `evaluate` report, and how training stops."""

import numpy as np
import pytest
from compare import assert_close, assert_same_arrays, chain, running_on
from networks import classifier, stripes
from numpy.testing import assert_array_equal
from reference import Twin

import pyconv
from pyconv import layers, optimizers


def test_history_has_the_keys_of_keras():
    model = classifier()
    model.compile(optimizers.Adam(0.02))
    history = model.fit(
        *stripes(), epochs=8, batch_size=8, validation_split=0.25, verbose=0
    ).history
    assert set(history) == {"loss", "accuracy", "val_loss", "val_accuracy"}
    assert all(len(values) == 8 for values in history.values())
    assert history["loss"][-1] < history["loss"][0] / 10
    assert history["val_accuracy"][-1] == 1


def test_a_short_last_batch_counts_by_its_samples():
    model = chain((1,), layers.Dense(1, use_bias=False))
    model.compile("sgd", "mse")
    x, y = np.zeros((3, 1)), np.array([[2.0], [4.0], [3.0]])
    history = model.fit(
        x, y, batch_size=2, shuffle=False, validation_data=(x, y), verbose=0
    ).history
    expected = {"loss": 29 / 3, "val_loss": 29 / 3, "val_mae": 3, "val_r2": -13.5}
    assert history == {key: [pytest.approx(value)] for key, value in expected.items()}
    assert model.evaluate(x, y, batch_size=2, verbose=0)[0] == pytest.approx(29 / 3)


def test_fit_steps_gives_a_record_a_batch():
    x, y = stripes(20)
    records = list(classifier().fit_steps(x, y, epochs=2, batch_size=8, validation_data=(x, y)))
    assert [(r.step, r.epoch, r.batch, r.samples, r.ends_epoch) for r in records] == [
        (1, 1, 1, 8, False),
        (2, 1, 2, 8, False),
        (3, 1, 3, 4, True),
        (4, 2, 1, 8, False),
        (5, 2, 2, 8, False),
        (6, 2, 3, 4, True),
    ]
    assert ["val_loss" in record.logs for record in records] == [r.ends_epoch for r in records]
    for key in "loss", "accuracy":
        mean = np.average([getattr(record, key) for record in records[3:]], weights=[8, 8, 4])
        assert records[-1].logs[key] == pytest.approx(mean)


def test_an_epoch_shows_every_sample_once_in_a_new_order():
    model = chain((1,), layers.Dense(1, use_bias=False))
    model.compile("sgd", "mse")
    steps = model.fit_steps(np.zeros((20, 1)), np.arange(20.0)[:, None], epochs=2, batch_size=1)
    seen = [round(record.loss**0.5) for record in steps]
    assert sorted(seen[:20]) == sorted(seen[20:]) == list(range(20))
    assert sorted(seen[:20]) != seen[:20] != seen[20:]


def trained(seed=0, epochs=(4,), data=None):
    model = classifier(layers.BatchNormalization(), layers.Dropout(0.3), seed=seed)
    for count in epochs:
        model.fit(*(data or stripes(50)), epochs=count, batch_size=16, verbose=0)
    return model.get_weights()


def test_a_seed_gives_the_same_bits_on_any_number_of_threads():
    with running_on(threads=1):
        alone = trained()
    for threads in 2, 3, 5:
        with running_on(threads=threads):
            assert_same_arrays(trained(), alone)
    assert not np.array_equal(trained(seed=1)[0], alone[0])


def test_a_real_network_gives_the_same_bits_on_any_number_of_threads():
    x, y = pyconv.data.load("digits").arrays()
    results = []
    for threads in 1, 2, 3:
        with running_on(threads=threads):
            model = pyconv.models.convnet((28, 28, 1), 10, seed=0)
            model.fit(x[:300], y[:300], batch_size=128, verbose=0)
            results.append([*model.get_weights(), model.predict(x[:70], verbose=0)])
    assert_same_arrays(results[1], results[0])
    assert_same_arrays(results[2], results[0])


def test_fit_goes_on_from_where_the_model_stands():
    assert_same_arrays(trained(epochs=(1, 3)), trained())


def test_a_dataset_trains_like_its_arrays():
    rest, _ = pyconv.data.Dataset(*stripes(60)).split(0.2)
    assert_same_arrays(trained(data=[rest]), trained(data=rest.arrays()))


def test_evaluate_agrees_with_predict():
    x, y = stripes(50)
    model = classifier(seed=3)
    model.fit(x, y, epochs=3, verbose=0)
    probabilities = model.predict(x, batch_size=7, verbose=0)
    assert_close(probabilities, Twin(model).predict(x))
    loss, accuracy = result = model.evaluate(x, y, verbose=0)
    assert (result[0], result[1]) == (loss, accuracy)
    assert_close(loss, -np.log(probabilities[np.arange(50), y]).mean())
    assert accuracy == pytest.approx((probabilities.argmax(axis=1) == y).mean())
    confusion = np.zeros((3, 3), int)
    np.add.at(confusion, (y, probabilities.argmax(axis=1)), 1)
    assert_array_equal(result.confusion_matrix, confusion)


def test_looking_at_gradients_changes_nothing():
    model = classifier(layers.BatchNormalization())
    before = model.get_weights()
    model.loss_and_gradients(*stripes())
    assert_same_arrays(model.get_weights(), before)
    assert model.step == 0


def test_a_last_batch_of_one_before_batch_norm():
    x, y = stripes(33)
    model = chain((64,), layers.Dense(4), layers.BatchNormalization(), layers.Dense(3))
    history = model.fit(x.reshape(33, 64), y, epochs=2, batch_size=32, verbose=0).history
    assert np.isfinite(history["loss"]).all()
    assert all(np.isfinite(weight).all() for weight in model.get_weights())


def test_freezing_and_thawing_between_fits():
    x, y = stripes()
    model = classifier(norm := layers.BatchNormalization())
    model.fit(x, y, verbose=0)
    norm.trainable = False
    kept, kernel = norm.get_weights(), model.get_weights()[0]
    loss, _ = Twin(model).loss_and_gradients(x, y, "sparse_categorical_crossentropy")
    assert_close(model.train_on_batch(x, y), loss)
    assert_same_arrays(norm.get_weights(), kept)
    assert not np.array_equal(model.get_weights()[0], kernel)
    norm.trainable = True
    model.train_on_batch(x, y)
    assert not any(map(np.array_equal, norm.get_weights(), kept))


def test_dropout_keeps_its_share_and_uses_one_mask_in_both_directions():
    model = chain((1,), layers.Dense(4001), layers.Dropout(0.25))
    model.compile(optimizers.SGD(1e-3), "mse")
    x, y = np.ones((1, 1)), np.full((1, 4001), 3.0)
    assert_close(model(x), Twin(model).predict(x))
    masks = []
    for _ in range(2):
        twin, bias = Twin(model), model.get_weights()[1]
        loss = model.train_on_batch(x, y)
        move = bias - model.get_weights()[1]
        masks.append(move != 0)
        expected, gradients = twin.loss_and_gradients(x, y, kept={"dropout": masks[-1]})
        assert_close(loss, expected)
        assert_close(move / 1e-3, gradients["dense"][1])
        assert masks[-1].mean() == pytest.approx(0.75, abs=0.03)
    assert (masks[0] & masks[1]).mean() == pytest.approx(0.75**2, abs=0.03)


def test_dropout_draws_apart_for_each_sample_and_layer():
    model = chain((1,), layers.Dense(2000), layers.Dropout(0.5), layers.Dropout(0.5))
    model.compile("sgd", "mse")
    _, (dkernel, _) = model.loss_and_gradients(np.ones((4, 1)), np.full((4, 2000), 3.0))
    assert (dkernel == 0).mean() == pytest.approx(0.75**4, abs=0.04)


@pytest.mark.parametrize("algorithm", ["direct", "winograd4"])
def test_predictions_follow_the_weights(algorithm):
    x, y = stripes(5)
    model = classifier(layers.Conv2D(9, 3), layers.BatchNormalization())
    first = model.get_weights()
    changes = [
        lambda: None,
        lambda: model.train_on_batch(x, y),
        lambda: model.set_weights([weight * 1.5 for weight in first]),
        lambda: model.layers[1].set_weights([-first[2], first[3] + 1]),
        lambda: model.layers[2].set_weights([weight + 1 for weight in first[4:8]]),
        lambda: model.fit(x, y, verbose=0),
        lambda: model.get_weights()[0].fill(0),
    ]
    with pyconv.engine.forced(algorithm=algorithm):
        for change in changes:
            change()
            twin = Twin(model)
            assert_close(model(x), twin.predict(x))
            assert_close(model(x[:1]), twin.predict(x[:1]))
            loss, _ = twin.loss_and_gradients(x, y, "sparse_categorical_crossentropy")
            assert_close(model.loss_and_gradients(x, y)[0], loss)
    assert model.get_weights()[0].any()


def test_a_prediction_is_not_overwritten_by_the_next():
    x, _ = stripes(4)
    model = classifier()
    first = model(x)
    kept = first.copy()
    model(x[::-1])
    assert_array_equal(first, kept)


def test_fit_reports_unless_told_not_to(capsys):
    classifier().fit(*stripes(), epochs=2, verbose=0)
    assert capsys.readouterr() == ("", "")
    history = classifier().fit(*stripes(), epochs=2).history
    assert f"{history['loss'][-1]:.4f}" in capsys.readouterr().out
