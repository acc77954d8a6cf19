import pytest

from feature_extractor.labels.files import open_labels
from feature_extractor.reading import Reading
from feature_extractor.records import Records
from service.cli.demo import CAPTURE, LABELS
from service.learner.model import Model


@pytest.fixture(scope="session")
def starter():
    return Model.load()


@pytest.fixture(scope="session")
def demo():
    return Records.concat(list(Reading([CAPTURE], open_labels(LABELS))))
