"""The manual's pages and the commands on them, for the tests that keep it true."""

import re
import subprocess

from harness import ENVIRONMENT, ROOT

USERS_PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*USERS_PAGES, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*/*.md"))]


def commands_in(page):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)
    return [line for block in blocks for line in block.splitlines()]


def recipe(output):
    """The command that has this output."""
    (command,) = [line for line in commands_in("docs/recipes.md") if f" -o {output} " in line]
    return command


def follow_recipe(output, extra=""):
    """It must succeed without a warning."""
    command = f"{recipe(output)} --quiet {extra}"
    done = subprocess.run(command, shell=True, env=ENVIRONMENT, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
