"""What a reader of the report or the terminal sees, as text."""

from dataclasses import replace

from rich.console import Console

from raybench.report.blocks import Alert, Bullets, Figure, Table, unfolded
from raybench.report.overview import Overview
from raybench.report.sections import sections
from raybench.results.tables import DERIVED
from raybench.stats.comparison import compare


class Report:
    """The text of each section, and the tables and figures by name."""

    def __init__(self, results):
        blocks = {section.name: list(unfolded(section.blocks)) for section in sections(Overview(results))}
        every = [block for own in blocks.values() for block in own]
        self.text = {name: " ".join(" ".join(map(text_of, own)).split()) for name, own in blocks.items()}
        self.tables = {block.name: block for block in every if isinstance(block, Table)}
        self.figures = {block.name: block for block in every if isinstance(block, Figure)}


def text_of(block):
    match block:
        case Table(caption=caption, shown=shown):
            return " ".join([caption, *shown, *shown.to_numpy().ravel()])
        case Figure(caption=text) | Alert(text=text):
            return text
        case Bullets(items=items):
            return " ".join(items)
    return str(block)


def printed(renderable, width=300):
    console = Console(width=width, color_system=None)
    with console.capture() as capture:
        console.print(renderable)
    return " ".join(capture.get().split())


def answer(results):
    return " ".join(Overview(results).answer.paragraphs())


def changed(results, predictions):
    """The results that these predictions would have given."""
    against = {name: own["against"] for name, own in results.study["scenarios"].items()}
    comparison = compare(predictions, against=against)
    return replace(results, predictions=predictions, **{name: getattr(comparison, name) for name in DERIVED})
