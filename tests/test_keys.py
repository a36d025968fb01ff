"""Keys hash everything that affects a result, under names that are part of the stored format."""

from dataclasses import fields, replace

import pytest

from raybench.augment.settings import Transform
from raybench.classify.settings import Train
from raybench.classify.spec import TrainingSpec
from raybench.classify.tasks import Prediction, Run, Saliency, Trial
from raybench.data.segmenter import Segmenter
from raybench.engine.timing import Timing
from raybench.nn.settings import Backbone
from raybench.quality.fidelity import Fidelity
from raybench.quality.samples import SampleBlock
from raybench.quality.settings import Features
from raybench.quality.tasks import Copies, Distances, RealFeatures, Similarity, SnapshotScore
from raybench.segment.tasks import Segmentation, SegmenterTraining
from raybench.sources import BUILT_IN
from raybench.sources.added import AddedImages, Examples
from raybench.sources.duplicate import Duplicate
from raybench.sources.folder import Folder, FolderSource
from raybench.sources.snapshots import GeneratorTraining, Snapshot
from raybench.sources.stylegan import StyleGAN
from raybench.storage.pack import Pack
from raybench.storage.store import digest
from raybench.storage.task import Task

PACK = Pack("pack/0", (4, 4), 16, 1)
SNAPSHOT = Snapshot(StyleGAN(), PACK, (0, 1), 5)
ADDED = AddedImages(Duplicate(), (1, 2))
SPEC = TrainingSpec(
    Backbone(name="resnet18"), Train(), PACK, (ADDED,), PACK, "f1", 1, 0, 3, Transform.model_validate("blur")
)
RUN = Run(SPEC, 2)
FEATURES = RealFeatures(Features(name="resnet18"), PACK, 0)
SEGMENTER = SegmenterTraining(Segmenter(), PACK, PACK, PACK, PACK)
KEYED = [
    *(PACK, SNAPSHOT, ADDED, SPEC, FolderSource(PACK), Examples(ADDED, PACK), GeneratorTraining((SNAPSHOT,))),
    *(RUN, Trial(SPEC, 2, False), Prediction(RUN, PACK), Saliency(RUN, PACK, PACK, "gradient"), Timing(RUN)),
    *(FEATURES, SnapshotScore(SNAPSHOT, (FEATURES,), 4), Distances((FEATURES,), 4), Similarity(PACK, 0, 1, 4)),
    *(Copies(SNAPSHOT, PACK, (0,), 4), SEGMENTER, Segmentation(SEGMENTER, PACK)),
    *(SampleBlock(SNAPSHOT, 0, 1, 50), Fidelity(SNAPSHOT, FEATURES, FEATURES, 4)),
]
SCHEDULING = {"continues", "start"}


def another(value):
    if isinstance(value, bool):
        return not value
    if isinstance(value, tuple):
        return tuple(map(another, value))
    others = {Backbone: Backbone(name="vgg16"), Pack: replace(PACK, key="pack/1"), int: 99}
    for kind, other in (others | {StyleGAN: StyleGAN(seed=1), Snapshot: replace(SNAPSHOT, steps=9)}).items():
        if isinstance(value, kind):
            return other
    return "another"


@pytest.mark.parametrize("thing", KEYED, ids=lambda thing: type(thing).__name__)
def test_every_field_that_affects_a_result_changes_the_key(thing):
    for field in fields(thing):
        changed = replace(thing, **{field.name: another(getattr(thing, field.name))})
        assert (digest(changed) == digest(thing)) == (field.name in SCHEDULING), field.name


def test_that_covers_every_kind_of_task():
    def kinds(base):
        return {kind for each in base.__subclasses__() for kind in {each} | kinds(each)}

    own = {kind for kind in kinds(Task) if kind.__module__.startswith("raybench.") and hasattr(kind, "stage")}
    assert own <= set(map(type, KEYED))


@pytest.mark.parametrize("kind", [kind for kind in BUILT_IN if kind is not Folder])
def test_each_source_has_a_version_of_its_own(kind, monkeypatch):
    others = [each for each in BUILT_IN if each is not Folder]
    before = {each: digest(each()) for each in others}
    monkeypatch.setattr(kind, "version", kind.version + 1)
    assert [each for each in others if digest(each()) != before[each]] == [kind]
