"""A parameter that does not exist, and the real one that the model meant."""

from collections import Counter

from msgspec.structs import replace

from rca.analysis.fixes.case import Case
from rca.analysis.fixes.names import resembled
from rca.analysis.fixes.schema import patching
from rca.analysis.fixes.schema.fields import may_be_about_arguments, names
from rca.analysis.fixes.wording import fix_of, say
from rca.contracts.declared_schema import DeclaredSchema
from rca.contracts.shapes import is_data_key
from rca.model.fixes import Fix

MIN_GOOD = 5
MAX_NAMED = 3


def propose(case: Case) -> Fix | None:
    if not may_be_about_arguments(case):
        return None
    schema, good = DeclaredSchema(case.input_schema), [arguments for arguments, _ in case.good_sample]
    declared = {name for part in schema.parts_at("") for name in part.get("properties") or () if isinstance(name, str)}
    real = declared | {str(name) for arguments in good for name in arguments}
    needed = set(schema.required(""))
    if sum(count for _, count in case.good_sample) >= MIN_GOOD:
        needed |= {name for name in real if all(name in arguments for arguments in good)}
    swaps: Counter[tuple[str, str]] = Counter()
    explained = 0
    for failure in case.failures:
        given = set(map(str, failure.arguments or ()))
        unknown = [name for name in sorted(given - real) if not is_data_key(name)]
        own = []
        for name in unknown:
            meant = resembled(name, real - given)
            if meant is None and len(unknown) == len(needed - given) == 1:
                (meant,) = needed - given
            # An unknown name that does no harm may stand beside the real cause.
            if meant and (meant in needed or names(failure.message, name) or names(failure.message, meant)):
                own.append((name, meant))
        swaps.update(own)
        explained += bool(own)
    if 2 * explained < len(case.failures):
        return None
    text = "The model wrote {written} for the parameter {meant} in {count} of the latest {failures} failed calls."
    sentences = [
        say(text, written=written, meant=meant, count=count, failures=len(case.failures))
        for (written, meant), count in swaps.most_common(MAX_NAMED)
    ]
    sentences.append(say("Accept that name too, or give the right one in the tool's description."))
    if patched := patching.propose(case):
        worded = fix_of("parameter_name", [*sentences, *patched.sentences])
        return replace(patched, kind=worded.kind, summary=worded.summary, sentences=worded.sentences)
    return fix_of("parameter_name", sentences)
