"""Gathers the new problems of all tools into findings: one for a tool, or one for an error that several share."""

from collections.abc import Sequence
from datetime import timedelta
from itertools import product

from msgspec import Struct
from msgspec.structs import replace

from rca.analysis.explanation import MOST_TEMPLATES, ErrorTemplate
from rca.detectors import failure_spike
from rca.detectors.incidents.evidence import IncidentEvidence
from rca.detectors.incidents.failures import load_failures
from rca.detectors.incidents.shared_errors import FEWEST_TOOLS, ErrorSpread, error_key, without_tool
from rca.detectors.incidents.tracking import Cause, listed
from rca.detectors.new_problem.evidence import NewProblem, NewProblemEvidence
from rca.detectors.new_problem.history import NoveltyThresholds, ToolHistory
from rca.detectors.new_problem.kinds import load_kinds
from rca.detectors.protocol import Detector, Window
from rca.model.deployment import Deployment
from rca.model.findings import Detection, OpenFinding, Report
from rca.storage.measures import GUESSED

NAME = "new_problem"
SPIKE = failure_spike.DETECTOR.name

_Finding = OpenFinding[NewProblemEvidence]


class _Gathered(Struct):
    shared_error: str | None
    problems: list[NewProblem] = []


def detect(window: Window[NoveltyThresholds], open_findings: Sequence[_Finding]) -> Detection:
    kinds = load_kinds(window)
    if not kinds and not open_findings:
        return Detection()
    opened = {_cause_of(each.fingerprint, each.deployments, each.evidence.shared_error): each for each in open_findings}
    followed = {(each.deployment, each.tool) for finding in open_findings for each in finding.evidence.problems}
    histories = {
        place: ToolHistory(window, series, kinds.get(place, []))
        for series in load_failures(window)
        if (place := (series.deployment, series.tool)) in kinds or place in followed
    }
    gathered, recovered = {}, []
    for cause, finding in opened.items():
        # A tool without calls shows nothing either way, so its problem stays as it was.
        left = [
            problem
            for known in finding.evidence.problems
            if (problem := tool.follow(known) if (tool := histories.get((known.deployment, known.tool))) else known)
        ]
        gathered[cause] = _Gathered(finding.evidence.shared_error, left)
    _add_new(window, histories, gathered)
    reports = []
    for cause, found in sorted(gathered.items(), key=lambda item: (item[0].fingerprint, item[0].place)):
        if found.problems:
            reports.append(_report(window, cause, found, opened.get(cause)))
        else:
            recovered.append(opened[cause].key)
    return Detection(reports, recovered)


def _cause_of(fingerprint: str, deployments: Sequence[Deployment], shared_error: str | None) -> Cause:
    return Cause.of(fingerprint, deployments, common=shared_error is not None)


def _add_new(
    window: Window[NoveltyThresholds],
    histories: dict[tuple[Deployment, str], ToolHistory],
    gathered: dict[Cause, _Gathered],
) -> None:
    known = {(each.deployment, each.tool, each.id) for found in gathered.values() for each in found.problems}
    spiking, spiking_errors = _spikes(window)
    new = [
        problem
        for (deployment, tool), history in histories.items()
        if (deployment, tool) not in spiking and window.thresholds.of(tool).enabled
        for problem in history.new_problems(window.others.thresholds[SPIKE].of(tool))
        if (deployment, tool, problem.id) not in known
        and not _is_of_spike(window, problem, spiking_errors.get(_error_of(problem), set()))
    ]
    tools_with: dict[tuple[str, bool], set[str]] = {}
    for problem in new:
        tools_with.setdefault(_error_of(problem), set()).add(problem.tool)
    spread = ErrorSpread(window)
    for problem in sorted(new, key=lambda problem: problem.first_seen):
        (error, _), here = _error_of(problem), [problem.deployment]
        shared = _cause_of(f"{NAME}:error:{error_key(error)}", here, error)
        if error and (
            shared in gathered
            or len(tools_with[_error_of(problem)]) >= FEWEST_TOOLS
            or spread.is_shared(error, problem.deployment, problem.first_seen)
        ):
            gathered.setdefault(shared, _Gathered(error)).problems.append(problem)
        else:
            alone = _cause_of(f"{NAME}:tool:{problem.tool}", here, None)
            gathered.setdefault(alone, _Gathered(None)).problems.append(problem)


def _error_of(problem: NewProblem) -> tuple[str, bool]:
    return without_tool(problem.template, problem.tool), problem.deployment.is_production


def _is_of_spike(window: Window[NoveltyThresholds], problem: NewProblem, hosts: set[str | None]) -> bool:
    """`hosts` are those of the spikes with its error. A wording such as "HTTP <n>" is shared by unrelated hosts."""
    if not hosts or None in hosts:
        return bool(hosts)
    calls = window.within(problem.deployment).since(problem.first_seen, problem.tool)
    there = calls.only("failed AND (upstream_host = '' OR upstream_host IN $hosts)", hosts=tuple(hosts))
    return bool(2 * window.engine.rows(*there.select("count()"))[0][0] > problem.failures)


def _spikes(
    window: Window[NoveltyThresholds],
) -> tuple[set[tuple[Deployment, str]], dict[tuple[str, bool], set[str | None]]]:
    """The tools in open failure spikes, and the errors, with their hosts, of those with a cause beyond one tool."""
    tools = set()
    errors: dict[tuple[str, bool], set[str | None]] = {}
    for finding in window.others.findings:
        if isinstance(spike := finding.evidence, IncidentEvidence):
            parts = spike.parts_in(finding.deployments)
            # The model's mistakes touch nearly every tool, and must not hide what else goes wrong in them.
            if spike.model_faults is None:
                tools |= {(part.deployment, part.tool) for part in parts}
            if spike.upstream or spike.shared_error or spike.model_faults:
                for part, error in product(parts, spike.errors):
                    key = without_tool(error.template, part.tool), part.deployment.is_production
                    errors.setdefault(key, set()).add(spike.upstream)
    return tools, errors


def _report(window: Window[NoveltyThresholds], cause: Cause, found: _Gathered, finding: _Finding | None) -> Report:
    problems = sorted(found.problems, key=lambda each: (-each.failures, each.tool, each.deployment, each.id))
    tools = list(dict.fromkeys(problem.tool for problem in problems))
    examples = [error for problem in problems[:MOST_TEMPLATES] for error in _example(window, problem)]
    evidence = NewProblemEvidence(tools, problems, examples, found.shared_error, _is_guessed(window, problems[0]))
    if len(tools) > 1:
        title = f"{listed(tools)} have a new error in common"
    elif problems[0].returned:
        title = f"{tools[0]} has a problem again that was marked as fixed"
    elif problems[0].from_first_call:
        title = f"{tools[0]} has failed from its first call"
    else:
        title = f"{tools[0]} has a new kind of failure"
    return Report(
        detector=NAME,
        fingerprint=cause.fingerprint,
        subject=finding.subject if finding else tools[0],
        title=title,
        summary=evidence.summary,
        first_seen=min(problem.first_seen for problem in problems),
        last_seen=max(problem.last_seen for problem in problems),
        evidence=evidence,
        deployments=tuple(sorted({problem.deployment for problem in problems})),
        common_cause=found.shared_error is not None,
    )


def _is_guessed(window: Window[NoveltyThresholds], problem: NewProblem) -> bool:
    calls = window.within(problem.deployment).since(problem.first_seen, problem.tool)
    guesses = replace(calls, problem=problem.id).only(GUESSED)
    return bool(2 * window.engine.rows(*guesses.select("count()"))[0][0] > problem.failures)


def _example(window: Window[NoveltyThresholds], problem: NewProblem) -> list[ErrorTemplate]:
    """The latest call with the problem, unless it is no longer stored."""
    calls = window.within(problem.deployment).since(problem.last_seen, problem.tool)
    query = replace(calls, problem=problem.id).select(
        "leftUTF8(if(error_message != '', error_message, evidence), 500), trace_id", then="ORDER BY time LIMIT 1"
    )
    return [ErrorTemplate(problem.name, problem.failures, *row) for row in window.engine.rows(*query)]


DETECTOR = Detector(
    name=NAME,
    every=timedelta(seconds=30),
    defers_to=(SPIKE,),
    thresholds=NoveltyThresholds,
    evidence=NewProblemEvidence,
    detect=detect,
)
