import time

from rca.server.tokens import SESSION_SECONDS, Tokens
from rca.settings import Settings
from rca.storage.state.checkpoints import count_checkpoints

SETTINGS = Settings(read_tokens=["token"])


def test_a_sign_out_counts_wherever_the_state_is_shared(state):
    one, another = Tokens(SETTINGS, state), Tokens(SETTINGS, state)
    cookie = one.session(b"token")
    assert another.grants_of_session(cookie) == {"read"}
    one.end_session(cookie)
    assert another.grants_of_session(cookie) == set()


def test_only_real_sign_outs_are_recorded_and_only_until_they_expire(state, monkeypatch):
    tokens = Tokens(SETTINGS, state)
    ended, left_open = tokens.session(b"token"), tokens.session(b"token")
    for cookie in (ended, "", "é.é", tokens.session(b"removed")):
        tokens.end_session(cookie)
    assert count_checkpoints(state, "") == 1
    later = time.time() + SESSION_SECONDS + 2
    monkeypatch.setattr(time, "time", lambda: later)
    tokens.end_session(tokens.session(b"token"))
    assert count_checkpoints(state, "") == 1
    assert tokens.grants_of_session(ended) == tokens.grants_of_session(left_open) == set()
