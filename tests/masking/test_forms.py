import base64
import json
import random

import pytest

from rca.ingest.cleaning import clean
from rca.masking import mask_credentials, stored_user_id
from rca.masking.text import has_hint, without_credentials
from rca.model.spans import MASK, Span
from tests.masking.forms import LOOK_ALIKES, SECRETS, SHAPED


def stored(texts, quotings=0):
    """The texts as storage holds them, after travelling inside so many layers of JSON."""
    for _ in range(quotings):
        texts = [json.dumps([{"content": text}]) for text in texts]
    spans = [Span("a" * 32, "b" * 16, attributes={"v": text}) for text in texts]
    texts = [json.loads(row)["v"] for row in clean(spans)["attributes"].to_pylist()]
    for _ in range(quotings):
        texts = [json.loads(text)[0]["content"] for text in texts]
    return texts


def leaks(texts):
    return [
        text
        for text, (_, secret) in zip(texts, SECRETS, strict=True)
        if MASK not in text or secret[:6] in text or secret[-5:] in text
    ]


FILLED = [form.replace("§", secret) for form, secret in SECRETS]


@pytest.mark.parametrize("quotings", [0, 1, 3])
def test_no_form_of_secret_is_stored(quotings):
    assert leaks(stored(FILLED, quotings)) == []


def test_no_form_of_secret_is_stored_from_the_middle_of_a_text():
    assert leaks(stored([f"输出 of the tool:\n{text}\ndone" for text in FILLED])) == []


def test_no_form_of_secret_is_stored_from_json_that_was_cut_short():
    assert leaks(stored([json.dumps({"out": f"{text}\ndone"}, ensure_ascii=False)[:-3] for text in FILLED])) == []


@pytest.mark.parametrize("quotings", [0, 2])
def test_look_alikes_are_stored_as_they_came(quotings):
    assert stored(LOOK_ALIKES, quotings) == LOOK_ALIKES


def test_look_alikes_survive_in_the_middle_of_a_text():
    texts = [f"The tool printed:\n{text}\ndone" for text in LOOK_ALIKES]
    assert stored(texts) == texts


def test_masking_twice_changes_nothing_more():
    once = stored(FILLED + [f"see\n{text}\n" for text in FILLED])
    assert stored(once) == once


@pytest.mark.parametrize(
    "form",
    ["aws_secret_access_key = §", "token: §", "MAPS_KEY=§", '{"secret":"§"}', "the API key is § now", "--token § -v"],
)
def test_a_random_key_is_masked_whole_and_nothing_beside_it(form):
    source = random.Random(form)
    encodings = [base64.b64encode, base64.urlsafe_b64encode] * 250
    keys = [encode(source.randbytes(source.randrange(24, 65))).decode() for encode in encodings]
    assert set(stored([form.replace("§", key) for key in keys])) == {form.replace("§", MASK)}


def test_a_long_secret_is_masked_to_its_end():
    assert mask_credentials(f"password='{'a1' * 9000}' token={'b2' * 9000} ok") == f"password='{MASK}' token={MASK} ok"


def test_spliced_forms_are_masked_at_one_go_and_quoting_hides_no_hint():
    source, texts = random.Random(3), FILLED + LOOK_ALIKES
    for _ in range(3000):
        first, second = source.choices(texts, k=2)
        text = first[: source.randrange(len(first) + 1)] + second[source.randrange(len(second)) :]
        if (masked := without_credentials(text)) != text:
            assert without_credentials(masked) == masked
            assert has_hint(json.dumps(json.dumps(text, ensure_ascii=False), ensure_ascii=False)), text


def test_a_tool_definition_survives_whatever_its_parameters_are_called():
    field = {"type": "string", "title": "Api Key", "description": "The key to sign in with", "minLength": 8}
    names = ["password", "api_key", "token", "secrets", "credentials", "authorization", "cookie"]
    tool = {"name": "reset_password", "parameters": {"properties": dict.fromkeys(names, field), "required": names}}
    assert mask_credentials(tool) == tool


def test_the_stored_form_of_a_user_id_is_what_a_span_holds():
    key = "sk-" + "proj-Ab12" * 4
    ids = ["ann", "ann@example.com", key, *SHAPED]
    spans = [Span("a" * 32, "b" * 16, attributes={"enduser.id": user_id}) for user_id in ids]
    clean(spans)
    assert [span.attributes["enduser.id"] for span in spans] == [stored_user_id(user_id) for user_id in ids]
    assert [stored_user_id(user_id) for user_id in ids[:3]] == ["ann", "ann@example.com", MASK + "fd93b501"]


@pytest.mark.parametrize("piece", ["abc-", "/Abc", "a.b", "x_", "A_", "1 "])
def test_a_value_that_can_be_split_in_many_ways_is_still_judged(piece):
    """A pattern that tried every split would never return."""
    assert mask_credentials({"password": f"{piece * 60}%7"}) == {"password": MASK}


def test_a_secret_between_a_command_and_its_password_is_masked_too():
    masked = mask_credentials("curl -x http://ann:hunter22@proxy:80 example.com -u bob:swordfish")
    assert masked == f"curl -x http://ann:{MASK}@proxy:80 example.com -u bob:{MASK}"


@pytest.mark.parametrize("form", ["password: §", '{"password": "§"}', 'DB_PASSWORD = "§"', "user,password\nann,§"])
@pytest.mark.parametrize("word", ["sunshine", "dragon", "letmein"])
def test_a_plain_word_under_a_clear_name_is_masked(form, word):
    assert word not in stored([form.replace("§", word)])[0]


def test_every_row_of_every_secret_column_is_masked():
    rows = [f"ann{n},Maple{n}00x,9b74c9897bac770f{n},dev" for n in range(50)]
    masked = [f"ann{n},{MASK},{MASK},dev" for n in range(50)]
    header = "user,password,api_key,role"
    assert stored(["\n".join([header, *rows])]) == ["\n".join([header, *masked])]


@pytest.mark.parametrize("quotings", [0, 1])
@pytest.mark.parametrize(
    "form",
    [
        "kind: §\nmetadata:\n  name: pay\ndata:\n  stripe: c3RyaXBlLWxpdmU0Mg==\n  smtp: bWFpbGVyOTk5OQ==\n",
        "apiVersion: v1\ndata:\n  stripe: c3RyaXBlLWxpdmU0Mg==\n  smtp: bWFpbGVyOTk5OQ==\nkind: §\n",
        '{"kind":"§","data":{"stripe":"c3RyaXBlLWxpdmU0Mg==","smtp":"bWFpbGVyOTk5OQ=="}}',
    ],
)
def test_the_data_of_a_kubernetes_secret_is_masked_and_a_config_maps_is_not(form, quotings):
    secret, config = form.replace("§", "Secret"), form.replace("§", "ConfigMap")
    masked = secret.replace("c3RyaXBlLWxpdmU0Mg==", MASK).replace("bWFpbGVyOTk5OQ==", MASK)
    assert stored([secret, config], quotings) == [masked, config]
