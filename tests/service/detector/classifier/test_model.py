import io
import pickle

import numpy as np
import pytest

from flowgauge.feature_extractor.base import schema
from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.detector.classifier import archive
from flowgauge.service.detector.classifier.inputs import INPUT_NAMES
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.classifier.training import Lesson, train
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.files.models import load_model
from flowgauge.service.state.budget import Budget
from scripts.public_data import read


def saved(model):
    file = io.BytesIO()
    model.save(file)
    return file.getvalue()


def frozen_scores(model, records):
    return Pipeline(model, Settings(budget=Budget(0))).process(records).connections.scores


def test_a_saved_model_keeps_what_it_learned(starter, demo, write):
    pipeline = Pipeline(starter, Settings())
    pipeline.process(demo)
    pipeline.finish()
    loaded = load_model(write(saved(pipeline.learner.model())))
    assert loaded.info.labels_learned == pipeline.answers > 0
    assert loaded.info.trained_on == starter.info.trained_on
    unlabelled = demo.finished().relabelled(0, [""])
    live = pipeline.process(unlabelled[-1:]).connections.scores["probability"]
    assert frozen_scores(loaded, unlabelled[-1:])["probability"] == pytest.approx(live)
    assert (frozen_scores(loaded, demo)["alert"] == demo.finished().is_attack).mean() > 0.99


def test_training_is_repeatable(demo):
    first, second = (train([Lesson.of("demo", [demo.finished()[::4]])]) for _ in range(2))
    assert saved(first) == saved(second)
    assert first.info.trained_on[0].name == "demo"


def test_a_model_of_one_real_computers_day_does_well_on_anothers(data):
    taught, unseen = (
        read(f"records/ctu-50/ctu-normal-{number}-day1.conn.log.labeled.gz") for number in (40, 43)
    )
    model = train([Lesson.of("one computer", [taught])])
    scores, unseen = frozen_scores(model, unseen), unseen.finished()
    named = np.take(model.info.activities, scores["activity"])
    assert (named == unseen.labels)[unseen.is_attack].mean() > 0.95
    assert scores["alert"][unseen.labels == "normal"].mean() < 0.01


def test_training_on_a_handful_of_records(demo, write):
    few = demo[
        np.concatenate(
            [np.flatnonzero(demo.labels == name)[50:54] for name in ("normal", "neptune")]
        )
    ]
    model = load_model(write(saved(train([Lesson.of("few", [few])]))))
    assert (frozen_scores(model, few)["alert"] == few.is_attack).all()


def test_training_needs_both_classes(demo):
    with pytest.raises(InputError, match="calm: training needs attacks too"):
        train([Lesson.of("calm", [demo[~demo.is_attack]])])


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a model file ran code",)


def test_a_model_file_is_never_unpickled(starter, write):
    trapped = archive.packed(starter.state() | {"fit.inputs": np.array([Trap()])})
    for content in (pickle.dumps(Trap()), trapped):
        with pytest.raises(InputError, match="not a flowgauge model"):
            load_model(write(content))


def test_a_later_format_is_named(starter, write):
    state = starter.state()
    state["info"]["format_version"] = 99
    with pytest.raises(InputError, match="version 99; upgrade"):
        load_model(write(archive.packed(state)))


@pytest.mark.parametrize(
    ("field", "value"),
    [("left", 0), ("left", 999), ("feature", 99), ("cut", -5), ("value", np.nan)],
)
def test_trees_that_point_astray_are_refused(starter, field, value, write):
    state, column = starter.state(), f"fit.trees.{field}"
    state[column] = state[column].copy()
    state[column][1, 0] = value
    with pytest.raises(InputError, match="damaged"):
        load_model(write(archive.packed(state)))


def stored_with(model, names):
    """As a program whose inputs were these would have stored it."""
    state = model.state()
    position = np.array([names.index(name) if name in names else 0 for name in INPUT_NAMES])
    for column in ("forest.feature", "fit.trees.feature"):
        state[column] = np.where(state[column] < 0, -1, position[state[column]])
    state["fit.inputs"] = model.fit.inputs[:, [INPUT_NAMES.index(name) for name in names]]
    state["info"]["inputs"] = names
    return state


def test_a_model_from_before_a_feature_was_added_or_moved_scores_the_same(starter, demo):
    unused = "dst_port"
    older = stored_with(starter, [name for name in reversed(INPUT_NAMES) if name != unused])
    loaded = Model.from_bytes(archive.packed(older))
    assert (frozen_scores(loaded, demo) == frozen_scores(starter, demo)).all()


def test_a_feature_that_no_longer_exists_is_missing(starter, demo):
    state = starter.state()
    state["info"]["inputs"] = [name.replace("src_bytes", "retired") for name in INPUT_NAMES]
    loaded, without = Model.from_bytes(archive.packed(state)), demo[np.arange(len(demo))]
    scores = frozen_scores(loaded, demo)["probability"]
    without.features[schema.SRC_BYTES] = np.nan
    assert (scores == frozen_scores(loaded, without)["probability"]).all()
    assert np.abs(scores - frozen_scores(starter, without)["probability"]).mean() < 0.02


def test_a_cut_off_file_is_refused(starter, write):
    with pytest.raises(InputError, match="damaged"):
        load_model(write(saved(starter)[:5000]))
