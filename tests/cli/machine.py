"""A test case with a scratch folder and a fake machine to run the real program on."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("GPUTALLY_BUILD", ROOT / "build")).resolve()
GPUTALLY = str(BUILD / "gputally")
FILTERED = str(BUILD / "fake" / "filtered")
PROGRAM = str(BUILD / "fake" / "fake-program")
# A Windows build has scripts that run its programs under Wine: `gputally`, and `wine` for any other.
WINE = str(BUILD / "wine")
WINDOWS = os.path.exists(WINE)
TRUE = ["cmd", "/c", "exit"] if WINDOWS else ["true"]
LINUX_BUILD = Path(os.environ.get("GPUTALLY_LINUX_BUILD", ROOT / "build")).resolve() if WINDOWS else BUILD
SANITIZER = os.environ.get("GPUTALLY_SANITIZE", "")
SECOND = 1_000_000_000
EPOCH = 1_800_000_000 * SECOND
IDLE_W, CONTEXT_W, WORK_W = 75, 50, 375


def strict_json(text):
    def refuse(word):
        raise ValueError(f"{word} is not JSON")

    return json.loads(text, parse_constant=refuse)


def linux_only(reason):
    return unittest.skipIf(WINDOWS, f"Linux only: {reason}")


def python():
    """The command for a Python of the system that is tested."""
    if not WINDOWS:
        return [sys.executable]
    interpreter = Path(os.environ.get("GPUTALLY_WINDOWS_PYTHON", "absent"), "python.exe")
    if not interpreter.exists():
        raise unittest.SkipTest("there is no Python for Windows")
    return [WINE, interpreter, "-X", "utf8"]


def program(steps):
    if WINDOWS:
        raise unittest.SkipTest("Linux only: the fake CUDA program")
    return [PROGRAM, *steps.split()]


def note_kinds(report):
    return {note["kind"] for note in report["notes"]}


def notes_past_detail(report):
    """Those that are due once a recording is full. On a slow machine a job lasts long enough for a turn to be kept."""
    return {"detail-ended", "one-turn"} if report["turn_s"] else {"detail-ended"}


def calls(report, table="kernels"):
    return {row["name"]: row["calls"] for row in report[table]}


class MachineTest(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        if WINDOWS:
            subprocess.run([WINE, "--start"], check=True)

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("CUDA", "LC_", "SLURM"))}
        self.env.pop("NO_COLOR", None)
        self.env.update(FAKE_GPU_STATE=str(self.folder / "state"), LANG="C.UTF-8", TERM="xterm", TZ="UTC")
        self.env.update(GPUTALLY_SHARED_DIR=str(self.folder))
        self.machine()

    def machine(self, faults="", gpus=1, nvml="nvml", cupti="cupti/libcupti.so.13"):
        folders = [BUILD / "fake" / name for name in (nvml, "cuda", Path(cupti).parent.name) if name]
        self.env.update(
            LD_LIBRARY_PATH=":".join(map(str, folders)),
            GPUTALLY_CUPTI=str(BUILD / "fake" / cupti),
            FAKE_FAULTS=faults,
            FAKE_GPUS=str(gpus),
        )
        if WINDOWS:
            if nvml and nvml != "nvml":
                self.skipTest("Linux only: another build of the fake driver")
            self.fake_dlls(*(["nvml", "pdh", "gdi32"] if nvml else []))

    def fake_dlls(self, *names, absent=()):
        """Under Wine, these fakes are in System32. Of the other DLLs, Wine's own are, unless they are `absent`."""
        built = [name for name in names if (BUILD / "fake" / name / f"{name}.dll").exists()]
        self.env["WINEDLLOVERRIDES"] = ";".join([*(f"{name}=n" for name in built), *(f"{name}=" for name in absent)])

    def open_to_others(self):
        """The build may lie where other users cannot reach it, so they get a copy."""
        self.folder.chmod(0o1777)
        fakes = ("fake-program", "cuda/libcuda.so.1", "cupti/libcupti.so.13", "nvml/libnvidia-ml.so.1")
        for path in (GPUTALLY, BUILD / "libgputally-guest.so", *(BUILD / "fake" / name for name in fakes)):
            shutil.copy(path, self.folder)
        self.env.update(LD_LIBRARY_PATH=str(self.folder), GPUTALLY_CUPTI=str(self.folder / "libcupti.so.13"))
        (self.folder / "state").touch()
        (self.folder / "state").chmod(0o666)

    def execute(self, command, status=0, **options):
        done = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, encoding="utf-8", timeout=120, **options
        )
        if status is not None:
            self.assertEqual(done.returncode, status, done.stderr)
        return done

    def gputally(self, *arguments, **options):
        return self.execute([GPUTALLY, *map(str, arguments)], **options)

    def start(self, command, **options):
        """Starts a command in a process group of its own, which is killed after the test."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = subprocess.Popen(
            command, cwd=self.folder, env=self.env, encoding="utf-8", preexec_fn=os.setpgrp, **{**pipes, **options}
        )

        def end():
            try:
                os.killpg(process.pid, signal.SIGKILL)
            except ProcessLookupError:
                process.poll()
            process.__exit__(None, None, None)

        self.addCleanup(end)
        return process

    def start_run(self, command, *options, output="job.tally"):
        """Starts `run`, and waits for the command's first line."""
        process = self.start([GPUTALLY, "run", "-o", output, *options, "--", *command])
        self.first_line = process.stdout.readline()
        return process

    def report(self, *arguments):
        return strict_json(self.gputally("report", "--json", *(arguments or ["job.tally"])).stdout)

    def record(self, steps, *options, status=0):
        """Runs the fake program under `run`, keeps the text in self.text, and returns the report."""
        command = program(steps) if isinstance(steps, str) else steps
        self.text = self.gputally("run", "--force", "-o", "job.tally", *options, "--", *command, status=status).stderr
        return self.report()

    def tables(self, **files):
        folder = self.folder / "tables"
        folder.mkdir(exist_ok=True)
        for name, text in files.items():
            (folder / f"{name}.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
        return folder

    def imported(self, folder):
        self.gputally("import", folder, "--force", "-o", "job.tally")
        return self.report()

    def capture(self, name):
        with tarfile.open(ROOT / "tests" / "captures" / f"{name}.tar.xz") as archive:
            (self.folder / name).mkdir(exist_ok=True)
            for member in archive:
                if member.isfile():
                    (self.folder / member.name).write_bytes(archive.extractfile(member).read())
        return self.folder / name

    def note(self, report, kind):
        (text,) = [note["text"] for note in report["notes"] if note["kind"] == kind]
        return text

    def eventually(self, condition):
        deadline = time.monotonic() + (120 if SANITIZER else 30)
        while not (result := condition()):
            self.assertLess(time.monotonic(), deadline, "the condition never came true")
            time.sleep(0.05)
        return result

    def assert_near(self, value, expected, share):
        self.assertAlmostEqual(value, expected, delta=abs(expected) * share)
