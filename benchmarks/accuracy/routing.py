"""How often the router offers the right tool, on MetaTool.

The router's constants were chosen on the tools' own examples (`--dev`), never on the scored queries.
"""

import argparse
import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from msgspec.structs import asdict
from rca_sdk import Router, Tool
from rca_sdk.routing.embeddings import DEFAULT_MODEL, Embed, load_model
from scipy.stats import mannwhitneyu

from rca.remediation.policy.risk import Judged, RiskModel, better_model

MODEL = "Xenova/all-MiniLM-L6-v2"
CHINESE = Path(__file__).with_name("chinese_queries.tsv")
FOLDS = 10
HISTORY = 1000
MERGED_TOOLS = 47
"""The file's last tools each stand for several similar plug-ins, so their queries are more varied."""


@cache
def add_minilm() -> str:
    """Makes the test model known to fastembed, and gives its name."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    TextEmbedding.add_custom_model(
        MODEL,
        PoolingType.MEAN,
        normalization=True,
        sources=ModelSource(hf=MODEL),
        dim=384,
        model_file="onnx/model.onnx",
    )
    return MODEL


def remembering(embed: Embed) -> Embed:
    """Each query is routed several times, and needs embedding only once."""
    known: dict[str, Any] = {}

    def remembered(texts: list[str]) -> list[Any]:
        if missing := [text for text in texts if text not in known]:
            known.update(zip(missing, embed(missing), strict=True))
        return [known[text] for text in texts]

    return remembered


def ranks(tools: list[Tool], queries: Sequence[tuple[str, str]], embed: Embed) -> list[int]:
    """The right tool's place among five candidates, from 1; 0 if it is not among them."""
    router = Router(tools, top_k=5, embed=embed)
    routed = ((router.route(query).candidates, right) for query, right in queries)
    return [candidates.index(right) + 1 if right in candidates else 0 for candidates, right in routed]


def show(title: str, found: list[int]) -> None:
    recall, first = 1 - found.count(0) / len(found), found.count(1) / len(found)
    print(f"  {title:<34} recall at 5 {recall:.3f}   top-1 {first:.3f}   ({len(found)} queries)")


def multilingual() -> Embed:
    """The default model's own weights, which need PyTorch and transformers."""
    from transformers import pipeline

    encoder = pipeline("feature-extraction", DEFAULT_MODEL)
    return lambda texts: [np.mean(tokens[0], axis=0) for tokens in encoder(texts, truncation=True)]


def show_risk(tools: list[Tool], queries: Sequence[tuple[str, str]], embed: Embed) -> None:
    """Some of the queries are the service's history, on which the refit was also developed. The others are scored."""
    shuffled = [queries[at] for at in np.random.default_rng(20).permutation(len(queries))]
    history, scored = shuffled[:HISTORY], shuffled[HISTORY:]

    def routed(model: RiskModel, asked: Sequence[tuple[str, str]]) -> list[tuple[float, Judged]]:
        router = Router(tools, embed=embed, policy={"version": 1, **asdict(model)})
        made = ((router.route(query), right) for query, right in asked)
        return [(d.risk, Judged(d.risk_features, d.candidates[0], d.candidates[0] != right)) for d, right in made]

    known = [judged for _, judged in routed(RiskModel(), history)]
    for count in (0, HISTORY // 4, HISTORY):
        model = better_model(known[:count], RiskModel()) or RiskModel()
        risk, wrong = np.array(sorted((risk, judged.wrong) for risk, judged in routed(model, scored))).T
        area = mannwhitneyu(risk[wrong == 1], risk[wrong == 0]).statistic / (wrong.sum() * (1 - wrong).sum())
        gap = np.mean([abs(decile.mean()) for decile in np.array_split(risk - wrong, 10)])
        print(f"    risk after {count:>4} decisions: AUC {area:.3f}, off by {gap:.3f} in the average decile")


def score(data: Path, name: str, embed: Embed) -> None:
    metatool = json.loads((data / "metatool.json").read_bytes())
    queries = [(entry["query"], entry["tool"]) for entry in metatool["queries"]]
    chinese = [(query, tool) for tool, query in (line.split("\t") for line in CHINESE.read_text("utf-8").splitlines())]
    print(f"Routing: MetaTool, {len(metatool['tools'])} tools, {name}")
    for title, count in (("10 examples a tool", 10), ("no examples", 0)):
        tools = [Tool(t["name"], t["description"], examples=t["examples"][:count]) for t in metatool["tools"]]
        show(title, ranks(tools, queries, embed))
        show_risk(tools, queries, embed)
        show(f"{title}, in Chinese", ranks(tools, chinese, embed))


def main(data: Path) -> None:
    score(data, MODEL, remembering(load_model(add_minilm())))
    score(data, "n-grams alone", lambda texts: [[0.0]] * len(texts))


def develop(data: Path) -> None:
    """Each fold holds out one example of every tool as a query."""
    entries = json.loads((data / "metatool.json").read_bytes())["tools"]
    embed = remembering(load_model(add_minilm()))
    broad = {entry["name"] for entry in entries[-MERGED_TOOLS:]}
    found: dict[str, list[int]] = {}
    for fold in range(FOLDS):
        queries = [(t["examples"][fold], t["name"]) for t in entries if fold < len(t["examples"])]
        bare = [Tool(t["name"], t["description"]) for t in entries]
        taught = [
            Tool(t["name"], t["description"], examples=t["examples"][:fold] + t["examples"][fold + 1 :])
            for t in entries
        ]
        mixed = taught[::2] + bare[1::2]
        untaught = {tool.name for tool in bare[1::2]}
        for title, tools, asked in (
            ("9 examples a tool", taught, queries),
            ("9 examples: the broad tools", taught, [query for query in queries if query[1] in broad]),
            ("no examples", bare, queries),
            ("half have examples: those", mixed, [query for query in queries if query[1] not in untaught]),
            ("half have examples: the others", mixed, [query for query in queries if query[1] in untaught]),
        ):
            found.setdefault(title, []).extend(ranks(tools, asked, embed))
    for title, places in found.items():
        show(title, places)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds metatool.json")
    parser.add_argument("--dev", action="store_true", help="score held-out examples in place of the queries")
    parser.add_argument("--multilingual", action="store_true", help="score the default model, through transformers")
    options = parser.parse_args()
    if options.multilingual:
        score(options.data, DEFAULT_MODEL, remembering(multilingual()))
    else:
        (develop if options.dev else main)(options.data)
