import re
import subprocess
from pathlib import Path

from tests.services.programs import actionlint

GUIDE = Path(__file__).parents[2] / "docs/guides/compare.md"


def test_the_documented_workflow_passes_actionlint():
    [workflow] = re.findall(r"```yaml\n(.*?)```", GUIDE.read_text(), re.DOTALL)
    checked = subprocess.run([actionlint(), "-"], input=workflow, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
