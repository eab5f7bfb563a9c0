"""`rca dataset`: builds, checks, converts and evaluates training data in local files."""

import os
import sys
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer

from rca.cli.remote import AsJson, Url, connect, print_result
from rca.model.errors import BadInput
from rca.training.cache import Cache
from rca.training.evaluation import choice_test
from rca.training.files import read_records, write_records
from rca.training.quality import for_review, note_contradictions, screen
from rca.training.records import Triplet

if TYPE_CHECKING:
    from rca.chat import Budget, ChatModel
    from rca.training.evaluation.scoring import Accuracy, Evaluation
    from rca.training.production.reviews import Review

app = typer.Typer(help="Build, check, convert and evaluate training data in local files.", no_args_is_help=True)

Triplets = Annotated[list[Path], typer.Argument(help="Files of triplets.", show_default=False)]
OutFile = Annotated[Path, typer.Option("--out", "-o", help="The file to write.", show_default=False)]
OutFolder = Annotated[Path, typer.Option("--out", "-o", help="The folder to write.", show_default=False)]
Seed = Annotated[int, typer.Option(min=0, help="The same input and seed give the same output.")]
Reviews = Annotated[Path | None, typer.Option(help="A file from `rca export reviews`.")]
Trainer = Annotated[Literal["trl", "swift"], typer.Option(help="Whose form of chat with tools to write.")]
EndpointUrl = Annotated[
    str | None,
    typer.Option("--endpoint", help="An OpenAI-compatible base URL. Its key is read from RCA_MODEL_API_KEY."),
]
MaxRequests = Annotated[int, typer.Option("--budget", min=0, help="The most requests to models in this run.")]
MaxTokens = Annotated[int | None, typer.Option("--token-budget", min=0, help="Stop once this many tokens are used.")]
ReplyTokens = Annotated[int, typer.Option(min=1, help="The longest reply to ask for.")]
CacheFolder = Annotated[
    Path | None, typer.Option("--cache", help="Keeps embeddings and replies. Default: ~/.cache/toolrca.")
]


@app.command()
def build(
    corpus: Annotated[list[Path], typer.Argument(help="Tasks and tools, in the BFCL or ToolBench format.")],
    out: OutFile,
    answers: Annotated[list[Path] | None, typer.Option(help="BFCL's answers; once for each corpus file.")] = None,
    embedding: Annotated[str | None, typer.Option(help="An embedding model, or `lexical` to use none.")] = None,
    bands: Annotated[str | None, typer.Option(help="Similarity bands, such as 0.6,0.7,0.8,0.9.")] = None,
    solved: Annotated[Path | None, typer.Option(help="A file from `rca export examples`.")] = None,
    hook: Annotated[str | None, typer.Option(help="A command that tries a distractor on a task.")] = None,
    limit: Annotated[int | None, typer.Option(min=1, help="Take only the first tasks.")] = None,
    endpoint: EndpointUrl = None,
    model: Annotated[str | None, typer.Option(help="The model that writes distractors and reasons.")] = None,
    checker: Annotated[str | None, typer.Option(help="The model that cross-checks and rebuts.")] = None,
    checker_endpoint: Annotated[
        str | None, typer.Option(help="If not --endpoint. Its key is read from RCA_CHECKER_API_KEY.")
    ] = None,
    max_requests: MaxRequests = 1000,
    max_tokens: MaxTokens = None,
    reply_tokens: ReplyTokens = 600,
    cache_folder: CacheFolder = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Make triplets from a corpus of tasks and tools, ordered from easy to hard."""
    from rca.chat import Budget
    from rca.training.corpus import embeddings
    from rca.training.corpus.authoring import Authors
    from rca.training.corpus.synthesis import Synthesis
    from rca.training.corpus.tasks import read_corpus
    from rca.training.solvers import Solvers

    if answers and len(answers) != len(corpus):
        raise BadInput("Give --answers once for each corpus file, in the same order.")
    if any((endpoint, model, checker, checker_endpoint)) and not all((endpoint, model, checker)):
        raise BadInput("The model-backed steps need --endpoint, --model and --checker. Give all three, or none.")
    lexical = embedding == embeddings.LEXICAL
    limits = embeddings.Bands.parse(bands) if bands else embeddings.LEXICAL_BANDS if lexical else embeddings.Bands()
    tasks = [task for at, path in enumerate(corpus) for task in read_corpus(path, answers[at] if answers else None)]
    if not tasks:
        raise BadInput("The corpus holds no tasks. Check that its files are not empty.")
    solvers = Solvers(hook)
    if solved:
        solvers.add_examples(solved)
    budget, authors = Budget(max_requests, max_tokens), None
    with ExitStack() as stack:
        cache = stack.enter_context(closing(Cache(cache_folder)))
        if endpoint and model and checker:
            # The writer's key never goes to another host.
            second = (checker_endpoint, "RCA_CHECKER_API_KEY") if checker_endpoint else (endpoint, "RCA_MODEL_API_KEY")
            authors = Authors(
                _chat(stack, (endpoint, "RCA_MODEL_API_KEY"), model, reply_tokens, cache, budget, seed),
                _chat(stack, second, checker, reply_tokens, cache, budget, seed),
            )
        embedder = embeddings.ModelEmbedder(embedding or embeddings.DEFAULT_MODEL, cache)
        synthesis = Synthesis(embeddings.embed_lexically if lexical else embedder, limits, solvers, authors, seed)
        triplets = synthesis.run(tasks, limit)
    write_records(out, triplets)
    report = {"tasks": len(tasks[:limit]), **_census(triplets), "dropped": synthesis.dropped}
    if authors:
        usage = {"requests": budget.requests, "cached": budget.cached, "tokens": budget.tokens}
        report |= {"models": usage, "unreadable_replies": authors.unusable}
    _report(report, as_json)


@app.command()
def check(files: Triplets, out: OutFile, reviews: Reviews = None, seed: Seed = 0, as_json: AsJson = False) -> None:
    """Merge files of triplets: drop weak reasons and duplicates, apply reviews, and order from easy to hard."""
    from rca.training.corpus.synthesis import curriculum
    from rca.training.production.reviews import apply_reviews

    dropped: Counter[str] = Counter()
    screened = list(screen(_read(files), dropped))
    kept = curriculum(note_contradictions(list(apply_reviews(screened, _reviews(reviews)))), seed)
    dropped["rejected in review"] = len(screened) - len(kept)
    write_records(out, kept)
    _report({**_census(kept), "dropped": +dropped}, as_json)


@app.command()
def review(files: Triplets, seed: Seed = 0, url: Url = None, as_json: AsJson = False) -> None:
    """Send every disagreement and 10% of the rest to the service's review page."""
    chosen = msgspec.to_builtins(for_review(_read(files), seed))
    with connect(url) as client:
        batches = (chosen[start : start + 100] for start in range(0, len(chosen), 100))
        added = sum(client.post("/api/v1/reviews", {"triplets": batch})["added"] for batch in batches)
        _report({"sent": len(chosen), "new": added, "page": f"{client.url}/review"}, as_json)


@app.command()
def calibrate(files: Triplets, reviews: Reviews = None, as_json: AsJson = False) -> None:
    """Compare production and synthetic triplets, and suggest a weight for the synthetic ones."""
    from rca.training.corpus import calibration

    _report(msgspec.to_builtins(calibration.calibrate(_read(files), _reviews(reviews))), as_json)


@app.command()
def convert(
    files: Annotated[list[Path], typer.Argument(help="Files of triplets or, for preferences, of argument pairs.")],
    out: OutFile,
    form: Annotated[Literal["sft", "preference"], typer.Option("--format", help="The kind of training.")] = "sft",
    trainer: Trainer = "trl",
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Write rows that a trainer loads as they are. Disputed triplets wait for a review."""
    from rca.training.formats import preference_rows, read_lessons, sft_row

    held: Counter[str] = Counter()
    if form == "sft":
        rows = (sft_row(one, trainer, seed) for one in _undisputed(_read(files), held))
    else:
        lessons = _undisputed((one for path in files for one in read_lessons(path)), held)
        rows = (row for one in lessons for row in preference_rows(one, trainer, seed))
    _report({"rows": write_records(out, rows), **held}, as_json)


@app.command()
def ablations(
    files: Triplets, out: OutFolder, trainer: Trainer = "trl", seed: Seed = 0, as_json: AsJson = False
) -> None:
    """Write three SFT sets of the same tasks: positives only, with negatives, with negatives and reasons."""
    from rca.training.formats import ABLATIONS, sft_row

    held: Counter[str] = Counter()
    triplets = list(_undisputed(_read(files), held))
    rows = {
        f"{name}.jsonl": write_records(out / f"{name}.jsonl", (sft_row(one, trainer, seed, name) for one in triplets))
        for name in ABLATIONS
    }
    _report({"rows": rows, **held}, as_json)


@app.command()
def split(
    files: Triplets,
    out: OutFolder,
    test_share: Annotated[
        float | None, typer.Option(min=0.01, max=0.9, help="The share to hold out; by default, enough for a test.")
    ] = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Write train.jsonl, and test.jsonl: a four-way choice test that shares no tool with it."""
    held: Counter[str] = Counter()
    triplets = list(_undisputed(screen(_read(files)), held))
    parts = (
        choice_test.split(triplets, test_share, seed) if test_share else choice_test.split_for_enough(triplets, seed)
    )
    report = {
        "groups": parts.groups,
        "train": write_records(out / "train.jsonl", parts.train),
        "held_out": len(parts.held_out),
        "questions": write_records(out / "test.jsonl", parts.questions),
        "categories": Counter(question.category for question in parts.questions),
        **held,
    }
    warning = choice_test.size_warning(len(parts.questions))
    _report(report | ({"warning": warning} if warning else {}), as_json)


@app.command("eval")
def evaluate(
    test: Annotated[Path, typer.Argument(help="A test.jsonl from `rca dataset split`.")],
    predictions: Annotated[list[Path] | None, typer.Option(help="A file of answers; repeat to compare runs.")] = None,
    endpoint: EndpointUrl = None,
    model: Annotated[list[str] | None, typer.Option(help="A model at the endpoint; repeat to compare runs.")] = None,
    save: Annotated[Path | None, typer.Option(help="A folder for the models' predictions.")] = None,
    max_requests: MaxRequests = 5000,
    max_tokens: MaxTokens = None,
    reply_tokens: ReplyTokens = 600,
    cache_folder: CacheFolder = None,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Score models or files of predictions on a choice test, and compare them in pairs."""
    from rca.chat import Budget
    from rca.training.evaluation import scoring

    if bool(endpoint) != bool(model) or not (predictions or model):
        raise BadInput("Say what to score: --predictions FILE, or --endpoint URL with --model NAME.")
    questions = list(read_records(test, choice_test.Question))
    runs = {str(path): list(read_records(path, scoring.Prediction)) for path in predictions or ()}
    if endpoint and model:
        budget = Budget(max_requests, max_tokens)
        with ExitStack() as stack:
            cache = stack.enter_context(closing(Cache(cache_folder)))
            for name in model:
                chat = _chat(stack, (endpoint, "RCA_MODEL_API_KEY"), name, reply_tokens, cache, budget, seed)
                runs[name] = list(scoring.predict(questions, chat))
                if save:
                    write_records(save / f"{name.replace('/', '--')}.jsonl", runs[name])
    result = scoring.evaluate(questions, runs, seed)
    print_result(result, as_json, *_evaluation_lines(result))


@app.command()
def ablate(
    data: Annotated[Path, typer.Argument(help="A folder from `rca dataset split`.")],
    out: OutFolder,
    model: Annotated[str, typer.Option(help="A chat model's name on Hugging Face, or its folder.", show_default=False)],
    steps: Annotated[int, typer.Option(min=1, help="Training steps for each set.")] = 200,
    batch_size: Annotated[int, typer.Option(min=1, help="Triplets in a step.")] = 8,
    learning_rate: Annotated[float, typer.Option(min=0, max=1, help="The highest learning rate.")] = 2e-4,
    bfloat16: Annotated[bool, typer.Option("--bfloat16", help="Faster and smaller where the hardware has it.")] = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Train a model on each of the three sets, and say whether negatives and reasons help. Run it again to resume."""
    from rca.training.evaluation import ablation
    from rca.training.evaluation.exercises import Recipe

    train = list(_read([data / "train.jsonl"]))
    questions = list(read_records(data / "test.jsonl", choice_test.Question))
    recipe = Recipe(model, steps, batch_size, learning_rate, bfloat16, seed)
    # The trainer prints its losses, and standard output is for the result.
    with redirect_stdout(sys.stderr):
        result = ablation.run(train, questions, recipe, out, typer.echo)
    print_result(result, as_json, *_evaluation_lines(result), "", *result.meaning)


def _chat(
    stack: ExitStack, host: tuple[str, str], model: str, reply_tokens: int, cache: Cache, budget: "Budget", seed: int
) -> "ChatModel":
    from rca.chat import ChatModel, Endpoint

    url, key_variable = host
    endpoint = Endpoint(url, model, os.environ.get(key_variable), reply_tokens)
    return stack.enter_context(closing(ChatModel(endpoint, cache, budget, seed)))


def _read(files: list[Path]) -> Iterator[Triplet]:
    from rca.training.privacy import mask_triplet

    return (mask_triplet(triplet) for path in files for triplet in read_records(path, Triplet))


def _reviews(path: Path | None) -> list["Review"]:
    from rca.training.production.reviews import Review

    return list(read_records(path, Review)) if path else []


def _undisputed(lessons: Iterator[Any], held: Counter[str]) -> Iterator[Any]:
    read = list(lessons)
    noted = iter(note_contradictions([one for one in read if isinstance(one, Triplet)]))
    for lesson in (next(noted) if isinstance(one, Triplet) else one for one in read):
        if lesson.disputed:
            held["waiting_for_review"] += 1
        else:
            yield lesson


def _census(triplets: list[Triplet]) -> dict[str, Any]:
    return {
        "triplets": len(triplets),
        "disputed": sum(one.disputed for one in triplets),
        "human_verified": sum(one.metadata.human_verified for one in triplets),
        "difficulty": Counter(one.metadata.difficulty for one in triplets),
        "categories": Counter(tool.rejection_category for one in triplets for tool in one.rejected_tools),
    }


def _report(report: Mapping[str, Any], as_json: bool) -> None:
    print_result(report, as_json, *_report_lines(report))


def _report_lines(report: Mapping[str, Any], indent: str = "") -> Iterator[str]:
    for name, value in report.items():
        label = f"{indent}{name.replace('_', ' ')}:"
        if not isinstance(value, Mapping):
            yield f"{label} {'unknown' if value is None else value}"
        elif value:
            yield label
            yield from _report_lines(value, indent + "  ")


def _evaluation_lines(result: "Evaluation") -> Iterator[str]:
    def figure(one: "Accuracy") -> str:
        return f"{one.accuracy:6.1%} ({one.correct} of {one.total}; 95% interval {one.low:.1%} to {one.high:.1%})"

    for name, score in result.runs.items():
        yield f"{name}: {figure(score.overall).strip()}, {score.unanswered} unanswered"
        for label, accuracy in (score.by_difficulty | score.by_category).items():
            yield f"  {label:<13}{figure(accuracy)}"
        reasons = score.reasons
        shares = {"agree in wording": reasons.agreeing, "in the same category": reasons.same_category}
        agreement = "".join(f", {share:.0%} {label}" for label, share in shares.items() if share is not None)
        if reasons.given:
            yield f"  reasons: {reasons.given} of {reasons.expected} given{agreement}"
    guessing = result.guessing
    yield (
        f"Guessing scores {guessing.chance:.1%} by chance, at best {guessing.by_position:.1%} by position "
        f"and {guessing.by_name_length:.1%} by the length of the name."
    )
    for one in result.comparisons:
        yield (
            f"{one.second} against {one.first}: {100 * one.difference:+.1f} points "
            f"(95% interval {100 * one.low:+.1f} to {100 * one.high:+.1f}; p = {one.p_value:.3g}; "
            f"{one.only_second} gained, {one.only_first} lost)"
        )
