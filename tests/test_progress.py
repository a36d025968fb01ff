"""What a running sweep says about its time."""

from rich.console import Console

from raybench.config.settings import Gpu
from raybench.engine.messages import EngineSetup
from raybench.engine.progress import Progress
from raybench.engine.timing import Pace
from raybench.hardware.machine import Hardware
from raybench.quality.settings import Features
from raybench.quality.tasks import RealFeatures
from raybench.storage.pack import Pack


def test_the_estimate_waits_for_the_hardware_if_all_timings_were_stored(context):
    progress = Progress(context.store, Console(quiet=True))
    task = RealFeatures(Features(name="tiny_cnn"), Pack("pack/0", (120,), 16, 1), 0)
    progress.item(task, "Score", "real")
    progress.paces[task.cost().pace] = Pace(setup=0, per_image=1)
    progress.say_estimate()
    progress.runs_on(EngineSetup(context.store, Hardware(1, 1, None, 1, 2**30), 1, Gpu()))
    assert progress.snapshot()["said"][1:] == ["This should take about 0:02:00, if nothing stops early."]
