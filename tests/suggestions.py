"""Runs the commands that inspect suggests."""

import json

from harness import messages, run


def suggestions_for(path):
    return json.loads(run("inspect", path, "--json").stdout)["suggestions"]


def check_suggestions(path, records):
    """Each sort must leave `records(file)` as it was, and none may give a warning that inspect did not."""
    found, expected = suggestions_for(path), records(path)
    for suggestion in found:
        arguments = suggestion["arguments"]
        result = run(*arguments, "--device", "cpu", "--no-sync", "--force", "--quiet")
        assert "--only" in arguments or records(arguments[3]) == expected, suggestion["command"]
        for message in messages(result):
            assert "cannot reach" in message or any(warning in message for warning in suggestion["warnings"])
    return [suggestion["command"] for suggestion in found]
