"""Explanations in a terminal. Tenants write much of what is shown, so none of it may act as markup or as an escape."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence

import msgspec
from msgspec.structs import replace
from rich.console import Console
from rich.text import Text

from moorage.cli.output import printable
from moorage.engine.explain.answer import Answer, Explanation, State
from moorage.model.words import in_words

NAMES_SHOWN_MAX = 5
_OUTLOOKS = {State.BOUND: "has a node", State.BINDING: "has a node", State.ENDED: "will not start"}


def show_json(answer: Answer) -> None:
    print(json.dumps(msgspec.to_builtins(answer.pods), indent=2))  # noqa: T201
    _mention_omitted(answer)


def show_text(answer: Answer) -> None:
    """Pods with one and the same explanation are shown once."""
    alike = defaultdict[Explanation, list[str]](list)
    for pod in answer.pods:
        alike[replace(pod, namespace="", name="")].append(f"{pod.namespace}/{pod.name}")
    blocks = [Text("\n").join(_block(explanation, names)) for explanation, names in alike.items()]
    Console(soft_wrap=True).print(Text("\n\n").join(blocks) or "No pod is waiting.")
    _mention_omitted(answer)


def _block(pod: Explanation, names: list[str]) -> Iterator[Text]:
    outlook = _OUTLOOKS.get(pod.state, "can start" if pod.can_start else "cannot start")
    yield _line(f"{_some_of(names)}: ", "bold") + Text(outlook, "bold green" if pod.can_start else "bold red")
    start = pod.estimate.basis if pod.estimate and not pod.can_start else ""
    sentences = pod.summary, *pod.reasons, *pod.orders, pod.past_usage, pod.kept_room, pod.preemption, start
    for sentence in dict.fromkeys(filter(None, sentences)):
        yield _line(f"  {sentence}")
    paragraphs = (
        list(_funnel(pod)),
        [_line(f"  {advice}", "cyan") for advice in pod.advice],
        [_line(f"  {note}", "dim") for note in pod.notes],
    )
    for lines in filter(None, paragraphs):
        yield Text()
        yield from lines


def _funnel(pod: Explanation) -> Iterator[Text]:
    if not (pod.obstacles or pod.feasible_nodes):
        return
    width = len(f"-{pod.nodes:,}") + 4
    yield _line(f"{pod.nodes:>{width},}  {'node' if pod.nodes == 1 else 'nodes'}")
    for obstacle in pod.obstacles:
        yield _line(f"{-obstacle.nodes:>{width},}  {obstacle.rule}", "yellow")
    names = f": {_some_of(pod.feasible_nodes)}" if pod.feasible_nodes else ""
    yield _line(f"{len(pod.feasible_nodes):>{width},}  left{names}")


def _some_of(names: Sequence[str]) -> str:
    if len(names) <= NAMES_SHOWN_MAX:
        return in_words(names)
    return in_words([*names[: NAMES_SHOWN_MAX - 1], f"{len(names) - NAMES_SHOWN_MAX + 1:,} more"])


def _mention_omitted(answer: Answer) -> None:
    if answer.omitted:
        Console(stderr=True, soft_wrap=True).print(_line(f"{answer.omitted:,} more not shown. Name pods, or give -n."))


def _line(text: str, style: str = "") -> Text:
    return Text.assemble((printable(text), style))
