import pytest

from tests.training.production.test_mining import BAD_ARGUMENTS, pairs
from tests.training.samples import call


def is_paired(tool, before, after, error):
    failed = call(0, tool, "failed", before, **BAD_ARGUMENTS | {"error_message": error})
    return bool(pairs(failed, call(1, tool, arguments=after)))


@pytest.mark.parametrize(
    ("before", "after", "is_mend"),
    [
        ("git commit -m Fix the typo", 'git commit -m "Fix the typo"', True),
        ("git commit --amend", "git log --oneline", False),
        ("npm run biuld", "npm run build", True),
        ("npm run biuld", "npm run", False),
        ("npm run lint", "npm run test", False),
        ("git checkout featur/x", "git checkout -- src/a.py", False),
        ("git push", "git push -u origin fix", True),
        ("tar xf dump.tgz -C out", "mkdir -p out && tar xf dump.tgz -C out", True),
        ("git comit", "git commit", True),
        ("python manage.py migrate", "python3 manage.py migrate", True),
        ("cd /srv/long/path/to/app && pytest tests/a_test.py", "cd /srv/long/path/to/app && ls tests", False),
        ("cat src/config.ts", "cat apps/web/src/config.ts", True),
        ("sed -n 1,200p src/hooks/useTeam.ts", "sed -n 1,200p src/pages/billing.tsx", False),
        ("rg 'useTeam(' src", "which rg", False),
        ("SELECT nme FROM users WHERE id = 4", "SELECT name FROM users WHERE id = 4", True),
        ("SELECT nme FROM users WHERE id = 4", "SELECT count(*) FROM information_schema.tables", False),
    ],
)
@pytest.mark.parametrize("wrap", [str, lambda command: ["bash", "-lc", command]])
def test_a_command_is_paired_only_with_itself_mended(before, after, is_mend, wrap):
    arguments = ({"command": wrap(text), "description": text[::-1]} for text in (before, after))
    assert is_paired("shell", *arguments, "exit status 1") == is_mend


@pytest.mark.parametrize(
    ("before", "after", "error", "is_mend"),
    [
        ({"path": "lib/cart.py"}, {"path": "src/lib/cart.py"}, "No such file", True),
        ({"path": "lib/cart.py"}, {"path": "lib/payments.py"}, "No such file", False),
        ({"order_id": "A1", "amount": -5}, {"order_id": "A1", "amount": 5}, "amount must be positive", True),
        ({"order_id": "A1", "amount": -5}, {"order_id": "A2", "amount": 5}, "amount must be positive", False),
        ({"city": "Oslo", "day": "Monday"}, {"city": "Oslo", "day": "2026-03-02"}, "Invalid date", True),
        ({"city": "Oslo", "day": "Monday"}, {"city": "Rome", "day": "2026-03-02"}, "Invalid date", False),
        ({"legs": [{"n": 1}, {"n": 2}]}, {"legs": [{"n": 1}, {"n": 3}]}, "Leg 2 is full", True),
        ({"legs": [{"n": 1}, {"n": 2}]}, {"legs": [{"n": 1}]}, "Leg 2 is full", False),
        ({"id": "A1"}, {"order_id": "A1"}, "order_id is required", True),
        ({"id": "A1"}, {"order_id": "B7"}, "order_id is required", False),
        ({"title": "Printer is on fire", "n": 1}, {"title": "New laptop for the intern", "n": 2}, "Bad n", False),
    ],
)
def test_what_a_call_is_about_must_stay(before, after, error, is_mend):
    assert is_paired("act", before, after, error) == is_mend


def test_the_mend_is_found_past_other_uses_of_the_tool():
    commands = ["git comit -m fix", "git status", "git commit -m fix"]
    calls = [call(n, "bash", arguments={"command": command}) for n, command in enumerate(commands)]
    [pair] = pairs(call(0, "bash", "failed", {"command": commands[0]}, **BAD_ARGUMENTS), *calls[1:])
    assert "git commit -m fix" in pair.chosen
