"""A suite's result for people, and as JUnit XML."""

from collections import Counter
from collections.abc import Iterator
from xml.etree import ElementTree as xml

from midwatch.evals.playing import Run
from midwatch.evals.stage import NOT_RECORDED
from midwatch.evals.suite import Report, Score
from midwatch.showing import clip, dollars, spent, visible


def headline(score: Score, width: int = 0) -> str:
    word = {"passed": "pass", "failed": "FAIL", "error": "ERROR"}[score.verdict]
    rate = f"{score.passed}/{len(score.runs)}  {score.pass_rate:4.0%}"
    return f"{word:5}  {score.name:{width}}  {rate}  {dollars(score.usage.cost)}  {score.seconds:.1f} s"


def reasons(score: Score) -> Iterator[str]:
    """Each once, with how often it came up, and then what the model did in the first run that failed."""
    for reason, count in Counter(it for run in score.runs for it in dict.fromkeys(_reasons(run))).items():
        yield reason + f" (in {count} of {len(score.runs)} runs)" * (len(score.runs) > 1)
    failed = next((run for run in score.runs if run.verdict == "failed"), None)
    for number, turn in enumerate(failed.turns if failed else (), 1):
        for call in turn.calls:
            ended = "no result is recorded" if call.code == NOT_RECORDED else call.status
            yield f"  turn {number} called {call}: {ended}"
        yield f"  turn {number} said: {clip(turn.text, 400) or '(nothing)'}"


def summary(report: Report) -> str:
    counts = Counter(score.verdict for score in report.scenarios)
    unjudged = f", {counts['error']} could not be judged" * bool(counts["error"])
    runs = sum(len(score.runs) for score in report.scenarios)
    return (
        f"{counts['passed']} of {len(report.scenarios)} scenarios passed{unjudged}; {report.pass_rate:.0%} of "
        f"{runs} run{'s' * (runs > 1)} · {report.model} · {spent(report.usage)}"
        + " · its price is unknown: set llm.price"
        * (not report.priced)
    )


def junit(report: Report) -> bytes:
    """A test case for each scenario, so that it fails exactly when the exit status says so."""
    counts = Counter(score.verdict for score in report.scenarios)
    totals = {
        "name": "midwatch eval",
        "tests": str(len(report.scenarios)),
        "failures": str(counts["failed"]),
        "errors": str(counts["error"]),
        "time": f"{sum(score.seconds for score in report.scenarios):.3f}",
    }
    root = xml.Element("testsuites", totals)
    suite = xml.SubElement(root, "testsuite", totals)
    _properties(suite, model=report.model, pass_rate=report.pass_rate, cost=report.usage.cost)
    for score in report.scenarios:
        about = {"classname": "evals", "name": visible(score.name), "file": visible(score.file)}
        case = xml.SubElement(suite, "testcase", about, time=f"{score.seconds:.3f}")
        _properties(case, runs=len(score.runs), pass_rate=score.pass_rate, cost=score.usage.cost)
        lines = [visible(line) for line in reasons(score)]  # XML cannot hold a control character
        if score.verdict != "passed":
            tag = "failure" if score.verdict == "failed" else "error"
            xml.SubElement(case, tag, message=lines[0]).text = "\n".join(lines)
        elif lines:
            xml.SubElement(case, "system-out").text = "\n".join(lines)
    xml.indent(root)
    data: bytes = xml.tostring(root, "utf-8", xml_declaration=True)
    return data + b"\n"


def _reasons(run: Run) -> Iterator[str]:
    yield from map(str, run.failures)
    for number, turn in enumerate(run.turns if run.verdict == "passed" else (), 1):
        unanswered = (call for call in turn.calls if call.code == NOT_RECORDED)
        yield from (f"turn {number} called {call}: no result is recorded" for call in unanswered)
    if run.error:
        yield f"[{run.error.code}] {run.error.message}"


def _properties(parent: xml.Element, **values: object) -> None:
    properties = xml.SubElement(parent, "properties")
    for name, value in values.items():
        xml.SubElement(properties, "property", name=name, value=visible(str(value)))
