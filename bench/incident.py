"""Runs the incident workloads on midwatch and its peers, in turn, and holds the results against their targets."""

import argparse
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace
from statistics import mean, median

from contenders import MIDWATCH, MITHAI, PEERS, Contender
from running import Result, run
from workload import Workload

Figures = dict[Contender, float]


@dataclass(frozen=True)
class Row:
    label: str
    workload: Workload
    figure: Callable[[Result], float]
    target: str = ""
    holds: Callable[[float, Figures], bool] = lambda ours, peers: True
    repeats: int = 1


def bill(result: Result) -> float:
    return result.billed / 1000


def turn_seconds(result: Result) -> float:
    return median(seconds for seconds, _ in result.turns)


def within(share: float) -> Callable[[float, Figures], bool]:
    return lambda ours, peers: ours <= share * min(peers.values())


def lightest(ours: float, peers: Figures) -> bool:
    return ours < peers[MITHAI] and all(ours <= 0.4 * it for peer, it in peers.items() if peer != MITHAI)


SMALL = Workload(conversations=5)
LOAD = Workload(conversations=200, turns=3, at_once=True, model_seconds=0.2)
SLOW = Workload(conversations=1, turns=5, model_seconds=0.2, tool_seconds=(0.3,) * 4)
STREAMED = Workload(1, 5, part_seconds=0.2, tool_seconds=(0.6, 0.3, 0.1, 0.3), read_only=True)
LONG = Workload(conversations=1, turns=500)
ROWS = {
    "bill": [
        Row("Billed input, thousands of tokens", Workload(), bill, "0.5 x the best", within(0.5)),
        Row("The same, large", Workload(large=True), bill, "0.2 x the best", within(0.2)),
        Row("The same, reading a page of each", Workload(large=True, fetch=True), bill),
        Row("The same, ten minutes between turns", Workload(pause_seconds=600), bill),
        Row("The same, 1,000 tools", Workload(tools=1000), bill),
    ],
    "cpu": [
        Row(
            "CPU a turn, ms",
            SMALL,
            lambda it: it.cpu * 1000 / len(it.turns),
            "below mithai, and 0.4 x the next",
            lightest,
            repeats=5,
        ),
        Row(
            "From start to first answer, s",
            SMALL,
            lambda it: it.first_answer_seconds,
            "below mithai",
            lambda ours, peers: ours < peers[MITHAI],
            repeats=5,
        ),
    ],
    "load": [
        Row(
            "Turns a second, 200 conversations at once",
            LOAD,
            lambda it: len(it.turns) / it.seconds,
            "2 x the best",
            lambda ours, peers: ours >= 2 * max(peers.values()),
            repeats=3,
        ),
        Row("Peak memory in that run, MB", LOAD, lambda it: it.peak_mb, "below the best", within(1), repeats=3),
    ],
    "time": [
        Row("A turn with a floor of 1.2 s", SLOW, turn_seconds, "within 2% of it", lambda ours, _: ours <= 1.224),
        Row("A turn whose calls stream slowly, s", STREAMED, turn_seconds, "below the best", within(1)),
    ],
}


def measure(rows: list[Row], contenders: list[Contender]) -> dict[Row, Figures]:
    """Each repeat takes every contender in turn, so that a machine's changing speed falls on all alike."""
    results: dict[tuple[Workload, Contender, int], Result] = {}
    figures = {}
    for row in rows:
        taking_part = [each for each in contenders if each.billed or row.figure is not bill]
        for key in ((row.workload, each, repeat) for repeat in range(row.repeats) for each in taking_part):
            results[key] = results.get(key) or run(key[1], key[0])
        figures[row] = {
            each: median(row.figure(results[row.workload, each, repeat]) for repeat in range(row.repeats))
            for each in taking_part
        }
    return figures


def long_conversation() -> str:
    """Fifty turns at each place, since one turn in so many has the history compacted."""
    turns = run(MIDWATCH, LONG).turns
    early, late = (1000 * mean(cpu for _, cpu in some) for some in (turns[25:75], turns[-50:]))
    return f"Of 500 turns, those around the 50th take {early:.1f} ms of CPU, and the last {late:.1f}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*ROWS, "long"], default=[*ROWS, "long"], help="parts to run")
    parser.add_argument("--peers", nargs="+", choices=[it.name for it in PEERS], default=[it.name for it in PEERS])
    parser.add_argument("--repeats", type=int, default=5, help="the most runs behind a median")
    given = parser.parse_args()
    contenders = [MIDWATCH, *(peer for peer in PEERS if peer.name in given.peers or peer == MITHAI)]
    for each in contenders:
        each.python()

    print("The model is scripted and the bill is simulated.\n")
    print(f"| | {' | '.join(each.title for each in contenders)} | Target |\n|{'---|' * (len(contenders) + 2)}")
    missed = []
    for part in filter(ROWS.get, given.only):
        rows = [replace(row, repeats=min(row.repeats, given.repeats)) for row in ROWS[part]]
        for row, figures in measure(rows, contenders).items():
            cells = [
                f"{figures[each]:,.{0 if figures[each] >= 100 else 1 if figures[each] >= 5 else 3}f}"
                if each in figures
                else ""
                for each in contenders
            ]
            holds = row.holds(figures.pop(MIDWATCH), figures)
            missed += [row.label] * (not holds)
            print(f"| {row.label} | {' | '.join(cells)} | {row.target}{'' if holds else ': missed'} |", flush=True)
    if "long" in given.only:
        print(f"\n{long_conversation()}")
    if missed:
        sys.exit(f"Missed: {'; '.join(missed)}")


if __name__ == "__main__":
    main()
