"""--concat with an output for each input names all of them or none, whatever stops it."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import h5py
import pytest
from harness import ENVIRONMENT, STEP_FILES, command_line, messages, refused, run, wait_until_held
from matrices import fingerprint
from snapshots import CPU, SNAPSHOT, check_snapshot, write_snapshot

OPTIONS = [*SNAPSHOT, *CPU, "--threads", "1"]
MANIFEST = Path("snap.0.hdf5.concat.partial/plan.json")


@pytest.fixture
def paths(in_empty_folder):
    written = write_snapshot()
    shutil.copytree(".", "original")
    return written


def originals(paths):
    return [f"original/{path}" for path in paths]


def replaced(paths):
    return [path for path in paths if fingerprint(path) != fingerprint(f"original/{path}")]


def strike(*line, fault):
    """Whether the fault came before the run ended."""
    result = run(*line, fault=fault, env=STEP_FILES, status=None)
    struck = os.path.exists("fault-happened")
    Path("fault-happened").unlink(missing_ok=True)
    assert struck or result.returncode == 0, result.stderr
    return struck


@pytest.mark.parametrize(
    ("call", "action", "stride"),
    [
        ("pwrite", "kill", 5),
        ("pwrite", "usr1", 7),
        ("pwrite", "fail", 7),
        ("renameat2", "kill", 1),
        ("renameat2", "fail", 2),
        ("rename", "kill", 1),
        ("unlink", "kill", 5),
    ],
)
def test_in_place_survives_a_stop_at_any_point(paths, call, action, stride):
    line = ["sort", *paths, "--in-place", *OPTIONS]
    strikes = 0
    while strike(*line, fault=f"{call}:{1 + strikes * stride}:{action}"):
        strikes += 1
        if 0 < len(replaced(paths)) < 4:
            assert json.loads(MANIFEST.read_text())["renaming"]
        run(*line, "--resume")
        check_snapshot(originals(paths), paths)
        assert set(os.listdir()) == {*paths, "original"}
        shutil.copytree("original", ".", dirs_exist_ok=True)
    assert strikes >= (1 if call == "rename" else 2)  # only the manifest is put in place by that call


@pytest.mark.parametrize("call", ["rename", "renameat2"])
def test_sharded_outputs_survive_a_kill_while_they_are_named(paths, call):
    line = ["sort", *paths, "-o", "sorted/", "--shards", *OPTIONS]
    strikes = 0
    while strike(*line, fault=f"{call}:{1 + strikes}:kill"):
        strikes += 1
        run(*line, "--resume")
        check_snapshot(paths, [f"sorted/{path}" for path in paths])
        assert not list(Path("sorted").glob("*.partial"))
        shutil.rmtree("sorted")
    assert strikes >= 4


def stop_among_the_renames(paths):
    line = ["sort", *paths, "--in-place", *OPTIONS]
    assert strike(*line, fault="renameat2:2:kill")
    assert replaced(paths) == [paths[1]]
    return line


def test_pending_renames_refuse_every_other_run(paths):
    line = stop_among_the_renames(paths)
    assert "--resume" in refused(*line)
    assert "--resume" in refused(*line, "--force")
    assert "other files or options" in refused(*line, "--resume", "--force", "--descending")
    plain = ["--in-place", "--force", "--key", "PartType1/ParticleIDs", "--carry", "PartType1"]
    assert "--resume" in refused("sort", paths[-1], *plain)
    assert "--resume" in refused("sort", *paths[-2:], "--concat", *plain)
    assert "would get their names" in run(*line, "--resume", "--dry-run").stdout
    assert replaced(paths) == [paths[1]]
    run(*line, "--resume", ranks=2)
    check_snapshot(originals(paths), paths)


def change_a_name(path):
    path.write_text(path.read_text().replace("inputs", "in"))


@pytest.mark.parametrize("damage", [os.remove, lambda path: os.truncate(path, 100), change_a_name])
def test_renames_whose_manifest_is_lost_can_be_finished_by_hand(paths, damage):
    line = stop_among_the_renames(paths)
    damage(Path(f"{paths[0]}.concat.partial/plan.json"))
    for options in (["--resume"], ["--force"], ["--resume", "--force"]):
        assert "move the output.h5" in refused(*line, *options)
    for waiting in Path().glob("*.partial/output.h5"):
        waiting.rename(waiting.parent.stem)
    check_snapshot(originals(paths), paths)


def test_a_second_kill_leaves_the_outputs_that_wait_in_place_whole(paths):
    line = stop_among_the_renames(paths)
    waiting = {path: path.read_bytes() for path in Path().glob("*.partial/output.h5")}
    assert strike(*line, "--resume", fault="renameat2:1:kill")
    assert waiting and all(path.read_bytes() == content for path, content in waiting.items())
    for path in waiting:
        assert path.with_name("renaming").exists()
        path.rename(path.parent.stem)
    check_snapshot(originals(paths), paths)


def test_a_folder_that_lost_its_lock_says_how_to_go_on(paths):
    line = stop_among_the_renames(paths)
    lock = Path(f"{paths[-1]}.partial/lock")
    lock.unlink()
    assert "create an empty one" in refused(*line, "--resume")
    lock.touch()
    run(*line, "--resume")
    check_snapshot(originals(paths), paths)


def test_pending_renames_replace_no_input_that_has_changed(paths):
    line = stop_among_the_renames(paths)
    os.utime(paths[-1], (1, 1))
    assert f"{paths[-1]} has changed" in refused(*line, "--resume")
    run(*line, "--resume", "--force")
    check_snapshot(originals(paths), paths)


def test_pending_renames_notice_a_missing_output(paths):
    line = stop_among_the_renames(paths)
    os.remove(f"{paths[-1]}.partial/output.h5")
    assert "missing" in refused(*line, "--resume")
    assert replaced(paths) == [paths[1]]


def test_a_manifest_from_a_later_release_is_refused(paths):
    line = stop_among_the_renames(paths)
    MANIFEST.write_text(json.dumps({**json.loads(MANIFEST.read_text()), "manifest_format": 3}))
    assert "a newer rowsort" in refused(*line, "--resume", "--force")


def test_a_wrong_output_replaces_nothing(paths):
    line = ["sort", *paths, "--in-place", "--verify", *OPTIONS]
    caught = 0
    for n in range(1, 1000):
        result = run(*line, fault=f"pwrite:{n}:corrupt", status=None)
        if result.returncode == 0:
            check_snapshot(originals(paths), paths)
            shutil.copytree("original", ".", dirs_exist_ok=True)
        assert not replaced(paths)
        caught += result.returncode == 1 and "the outputs failed their check" in result.stderr
        if caught == 2:
            return
    pytest.fail("no corrupt write was caught")


@pytest.mark.parametrize("output", [["-o", "out.h5", "--only"], ["--in-place"]])
def test_an_input_that_changes_during_the_sort_is_noticed(paths, output):
    environment = {**ENVIRONMENT, "ROWSORT_FAULT": "pwrite:2:hold"}
    line = command_line("sort", *paths, *output, *OPTIONS, program="rowsort-faulty")
    with subprocess.Popen(line, env=environment, stderr=subprocess.PIPE, text=True) as process:
        wait_until_held(process)
        with h5py.File(paths[4], "r+") as file:
            file["PartType1/ParticleIDs"][0] = 7
        os.remove("held")
        result = subprocess.CompletedProcess(line, 0, "", process.communicate()[1])
    assert process.returncode == 2 and f"{paths[4]} changed" in messages(result)[0]
    assert replaced(paths) == [paths[4]]
    assert set(os.listdir()) == {*paths, "original", "fault-happened"}
