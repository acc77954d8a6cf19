import io
import pickle
from dataclasses import replace

import numpy as np
import pytest

from flowgauge.feature_extractor.base.errors import InputError
from flowgauge.service.detector.classifier.model import Model
from flowgauge.service.detector.classifier.training import Lesson, train
from flowgauge.service.detector.pipeline import Pipeline, Settings
from flowgauge.service.state.budget import Budget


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
    loaded = Model.load(write(saved(pipeline.learner.model())))
    assert loaded.info.labels_learned == pipeline.answers > 0
    assert loaded.info.trained_on == starter.info.trained_on
    unlabelled = demo.finished().relabelled(0, [""])
    live = pipeline.process(unlabelled[-1:]).connections.scores["probability"]
    assert frozen_scores(loaded, unlabelled[-1:])["probability"] == pytest.approx(live)
    assert (frozen_scores(loaded, demo)["alert"] == demo.finished().is_attack).mean() > 0.99


def test_training_is_repeatable_and_does_well_on_other_records(demo):
    taught, unseen = demo[::2], demo.finished()[1::2]
    first, second = (train([Lesson.of("half", [taught])]) for _ in range(2))
    assert saved(first) == saved(second)
    assert first.info.trained_on[0].name == "half"
    scores = frozen_scores(first, unseen)
    assert (np.take(first.info.activities, scores["activity"]) == unseen.labels).mean() > 0.99


def test_training_on_a_handful_of_records(demo, write):
    few = demo[
        np.concatenate(
            [np.flatnonzero(demo.labels == name)[50:54] for name in ("normal", "neptune")]
        )
    ]
    model = Model.load(write(saved(train([Lesson.of("few", [few])]))))
    assert (frozen_scores(model, few)["alert"] == few.is_attack).all()


def test_training_needs_both_classes(demo):
    with pytest.raises(InputError, match="calm: training needs attacks too"):
        train([Lesson.of("calm", [demo[~demo.is_attack]])])


class Trap:
    def __reduce__(self):
        return pytest.fail, ("a model file ran code",)


def test_a_model_file_is_never_unpickled(starter, write):
    for content in (pickle.dumps(Trap()), saved(replace(starter, trees=np.array([Trap()])))):
        with pytest.raises(InputError, match="not a flowgauge model"):
            Model.load(write(content))


def test_a_later_format_is_named(starter, write):
    later = replace(starter, info=starter.info.model_copy(update={"format_version": 99}))
    with pytest.raises(InputError, match="version 99; upgrade"):
        Model.load(write(saved(later)))


@pytest.mark.parametrize(
    ("field", "value"),
    [("left", 0), ("left", 999), ("feature", 99), ("cut", -5), ("value", np.nan)],
)
def test_trees_that_point_astray_are_refused(starter, field, value, write):
    trees = starter.trees.copy()
    trees[field][1, 0] = value
    with pytest.raises(InputError, match="damaged"):
        Model.load(write(saved(replace(starter, trees=trees))))


def test_a_cut_off_file_is_refused(starter, write):
    with pytest.raises(InputError, match="damaged"):
        Model.load(write(saved(starter)[:5000]))
