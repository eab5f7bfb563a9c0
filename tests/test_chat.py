import json
import time
from contextlib import closing
from email.utils import formatdate

import pytest

from rca.chat import Budget, ChatModel, Endpoint
from rca.model.errors import BadInput, Unavailable
from rca.training.cache import Cache
from tests.training.samples import answering_endpoint


@pytest.fixture
def model(tmp_path):
    with closing(Cache(tmp_path)) as cache:
        yield lambda url, wait=pytest.fail: ChatModel(Endpoint(url, "m"), cache, Budget(20), wait=wait)


def completion(text, finish="stop", reasoning=0):
    usage = {"total_tokens": 10, "completion_tokens_details": {"reasoning_tokens": reasoning}}
    return 200, {}, {"choices": [{"message": {"content": text}, "finish_reason": finish}], "usage": usage}


def refusal(message):
    return 400, {}, {"error": {"message": message, "type": "invalid_request_error"}}


def reasoning_model(body):
    if "max_tokens" in body:
        return refusal("Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    if "temperature" in body:
        return refusal("Unsupported value: 'temperature' does not support 0 with this model.")
    limit = body["max_completion_tokens"]
    return completion("", "length", limit) if limit < 3000 else completion("yes", reasoning=3000)


def test_a_reasoning_model_is_learnt_once_and_its_replies_are_cached(model):
    with answering_endpoint(reasoning_model) as (url, requests):
        first = model(url)
        assert (first.ask("one"), len(requests)) == ("yes", 4)
        assert (first.ask("two"), len(requests)) == ("yes", 5)
        assert (model(url).ask("two"), len(requests)) == ("yes", 5)


def test_a_refusal_that_adapting_does_not_cure_is_reported(model):
    with answering_endpoint(lambda _: refusal("temperature? max_completion_tokens?")) as (url, requests):
        with pytest.raises(BadInput, match="temperature"):
            model(url).ask("one")
        assert len(requests) == 3


def test_a_reply_cut_by_length_is_neither_used_nor_kept(model, caplog):
    answers = iter([completion(json.dumps({"answer": "A"}) + " or rather", "length"), completion("B")])
    with answering_endpoint(lambda _: next(answers)) as (url, _):
        assert [model(url).ask("one") for _ in range(3)] == ["", "B", "B"]
    assert "--reply-tokens" in caplog.text


@pytest.mark.parametrize(
    ("header", "least", "most"), [("20", 20, 20), ("2.5", 2.5, 2.5), (None, 30, 90), ("soon", 1, 1)]
)
def test_retry_after_is_waited_for(model, header, least, most):
    headers, waits = {"Retry-After": header or formatdate(time.time() + 90, usegmt=True)}, []
    answers = iter([(429, headers, {}), completion("yes")])
    with answering_endpoint(lambda _: next(answers)) as (url, _):
        assert model(url, waits.append).ask("one") == "yes"
    assert least <= sum(waits) <= most


def test_a_very_long_pause_ends_the_run(model):
    with answering_endpoint(lambda _: (429, {"Retry-After": "86400"}, {})) as (url, requests):
        with pytest.raises(Unavailable, match="86400 s"):
            model(url).ask("one")
        assert len(requests) == 1
