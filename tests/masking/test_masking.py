import json

import pytest

from rca.ingest.cleaning import clean
from rca.masking import mask_credentials, mask_personal
from rca.model.spans import MASK, Span

# Joined here so that no secret scanner takes them for real keys.
KEY = "sk-" + "proj-Ab12" * 4
JWT = ".".join(["eyJ" + "hbGciOiJIUzI1NiJ9", "eyJ" + "zdWIiOiIxMjMifQ", "c2lnbmF0dXJl"])

LEAKS = [
    ("Incorrect API key provided: {}.", KEY),
    ("line one\n{}", KEY),
    ("id {}", "AKIA" + "IOSFODNN7EXAMPLE"),
    ("using {}", "ghp_" + "a1" * 18),
    ("got {}", JWT),
    ("Authorization: Bearer {}", "abcdefgh"),
    ("sent bearer {} upstream", "mF_9.B5f-4.1JqM"),
    ("Authorization: Basic {}", "dXNlcjpwYXNz"),
    ("postgresql://app:{}@db.internal/shop", "s3cr@t!pw"),
    ("redis://:{}@cache:6379", "swordfish"),
    ("https://api.example.com/v1?city=Oslo&api_key={}&x=1", "swordfish"),
    ("GET /v1?access_token={}", "swordfish"),
    ("https://maps.example.com/geo?key={}", "swordfish"),
    ("https://b.example.com/o?X-Amz-Signature={}", "f00dfeed"),
    ("https://hooks.slack.com/services/{}", "T000/B000/XXXXXXXX"),
    ('{{"user": "a", "password": "{}"}}', "correct horse"),
    ('{{"headers": {{"X-Api-Key": "{}"}}}}', "swordfish"),
    ('{{"token": "{}"}}', "0123456789abcdef0123"),
    ('cut short: {{"client_secret": "{}", "more', "swordfish"),
    ("{{'password': '{}', 'n': 1}}", "sword fish"),
    ("login(user='a', password='{}')", "swordfish"),
    ("DB_PASSWORD={} ./run", "swordfish"),
    ("Server=db;Pwd={};", "swordfish"),
    ("password: {}", "swordfish"),
    ("x-api-key: {} was refused", "9f8e7d6c"),
    ('{{"headers": [["Authorization", "{}"]]}}', "swordfish"),
    ('[{{"value": "{}", "name": "password"}}]', "swordfish"),
    ('{{"credentials": {{"key": "{}"}}}}', "swordfish"),
    ('{{"auth": "{}"}}', "0123456789abcdef0123"),
    ("connect(token={}, retries=3)", "0123456789abcdef0123"),
    ("connect(token={})", "a1.b2-c3/d4+e5~f6=="),
    ('{{"token": ["a", "{}"]}}', "0123456789abcdef0123"),
    ('["psql", "--password", "{}"]', "swordfish"),
    ("curl -s -u bob:{} example.com", "swordfish"),
    ("my password is {}.", "hunter22"),
    ("Incorrect API key provided: {}", "9f8e7d6c"),
    ("AWS_SECRET_ACCESS_KEY = {}", "wJalr7XUtn/FEMI"),
    ("<wsse:Password>{}</wsse:Password>", "swordfish"),
    ("https://{}@git.example.com/a", "0123456789abcdef0123"),
    ("Cookie: theme=dark; sid={}", "swordfish"),
    ("https://api.telegram.org/bot12345678:{}/getMe", "Ab1" * 12),
    ("我的密码是{}", "hunter22"),
    ("-----BEGIN RSA PRIVATE KEY-----\n{}\n-----END RSA PRIVATE KEY-----", "MIIEow+IBAAK/CAQEA"),
]


@pytest.mark.parametrize(("template", "secret"), LEAKS)
@pytest.mark.parametrize("quotings", [0, 1, 2])
def test_a_credential_never_reaches_a_stored_row(template, secret, quotings):
    text = template.format(secret)
    for _ in range(quotings):
        text = json.dumps([{"content": text}])
    stored = json.loads(clean([Span("a" * 32, "b" * 16, attributes={"v": text})])["attributes"][0].as_py())["v"]
    for _ in range(quotings):
        stored = json.loads(stored)[0]["content"]
    assert secret not in stored
    assert MASK in stored


@pytest.mark.parametrize(
    "text",
    [
        '{"properties": {"password": {"type": "string"}}, "required": ["password"]}',
        '{"max_tokens": 100, "token": "ETH", "next_page_token": "0123456789abcdef0123"}',
        "Invalid password: must be at least 8 characters",
        "Missing bearer token in request",
        "The basic economy cabin cannot be changed",
        "task-0123456789abcdefghij and risk-assessment-for-the-account",
        "https://example.com:8443/a?city=Oslo&code=NO",
        "api_key=None",
        "Failed to fetch secret: timeout",
        "fetching credentials: ECONNREFUSED",
        "reading the secret: PERMISSION_DENIED",
        "The API key is invalid. The token was revoked.",
        "password = read_password2()",
        '{"required": ["authorization", "city"], "item": {"key": "colour", "value": "red"}}',
        "ssh://git@example.com/a",
    ],
)
def test_text_that_only_mentions_credentials_is_unchanged(text):
    assert mask_credentials(text) == text


def test_a_query_string_is_masked_from_its_first_parameter():
    [span] = spans = [Span("a" * 32, "b" * 16, attributes={"url.query": "key=swordfish&q=1"})]
    clean(spans)
    assert (span.attributes["url.query"], spans[0].attributes["url.query"]) == ("key=swordfish&q=1", f"key={MASK}&q=1")


@pytest.mark.parametrize("name", ["user.id", "session.id", "rca.dim.api_key"])
def test_ids_that_are_keys_stay_apart(name):
    first, second, again = (mask_credentials({name: KEY + end})[name] for end in "aba")
    assert first == again != second
    assert first.startswith(MASK)
    assert mask_credentials({name: first}) == {name: first}


def test_masking_keeps_json_types():
    value = {"password": 1234, "has_password": True, "cookie": ["a=b"], "secret": None}
    assert mask_credentials(value) == {"password": 0, "has_password": True, "cookie": [MASK], "secret": None}


@pytest.mark.parametrize(
    "datum",
    [
        "a.b+c@example.co.uk",
        "+44 20 7946 0958",
        "(415) 555-0134",
        "13800138000",
        "4111 1111 1111 1111",
        "078-05-1120",
        "203.0.113.7",
    ],
)
def test_personal_data_is_masked_in_any_language(datum):
    assert mask_personal({"note": f"请联系{datum}，thanks"}) == {"note": f"请联系{MASK}，thanks"}


def test_personal_fields_are_masked_and_ordinary_values_kept():
    kept = {"name": "get_weather", "at": "2026-05-01T10:00:00+02:00", "order": "A-20260501-17", "v": "2.4.1", "n": 1.5}
    masked = mask_personal(json.dumps({"first_name": "A", "dob": "1990-04-05", **kept}))
    assert json.loads(masked) == {"first_name": MASK, "dob": MASK, **kept}


def test_a_long_history_is_masked_message_by_message_and_stays_json():
    link = "https://maps.example.com/route?key=Zq8vT3xLp0Rk7Ws2Ny5Bd"
    history = [{"role": "user", "content": "word " * 400 + link}, {"role": "tool", "content": {"password": 918273}}]
    for turn in range(3):
        history.append({"role": "assistant", "content": f"Turn {turn}"})
        masked = mask_credentials(json.dumps(history))
        assert json.loads(masked) == mask_credentials(history)
        assert "Zq8v" not in masked and "918273" not in masked
