"""The program's streams, signals and status are as without gputally."""

import os
import pty
import signal
import sys
import time
import unittest
from pathlib import Path

from machine import GPUTALLY, SANITIZER, MachineTest, note_kinds

# Each delivery writes one byte to the wake-up pipe, even where Python would merge two into one call.
COUNTER = """
import os, signal, sys, time
read, write = os.pipe()
os.set_blocking(write, False)
signal.set_wakeup_fd(write)
signal.signal(int(sys.argv[1]), lambda *_: None)
print(os.getpid(), flush=True)
first = os.read(read, 1)
time.sleep(0.6)
os.write(write, b"\\0")
print("received", len(first + os.read(read, 100)) - 1)
"""


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]


class Launch(MachineTest):
    def test_streams_and_status(self):
        done = self.gputally("run", "--", "sh", "-c", "cat; echo problem >&2; exit 7", input="text", status=7)
        self.assertEqual(done.stdout, "text")
        self.assertTrue(done.stderr.startswith("problem\n"))
        self.assertIn("exit status 7", done.stderr)

    @unittest.skipIf(SANITIZER == "thread", "its thread, started before main, makes glibc take over signal 33")
    def test_descriptors_masks_and_dispositions_are_inherited_unchanged(self):
        def prepare():
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
            os.close(0)

        for probe in (["grep", "-E", "Sig(Blk|Ign)", "/proc/self/status"], ["ls", "/proc/self/fd"]):
            plain = self.execute(probe, preexec_fn=prepare).stdout
            self.assertEqual(self.gputally("run", "--", *probe, preexec_fn=prepare).stdout, plain)

    def test_own_failures(self):
        (self.folder / "plain").write_text("")
        (self.folder / "script").write_text("#!/nonexistent/interpreter\n")
        (self.folder / "script").chmod(0o755)
        self.assertIn("No such file", self.gputally("run", "--", "no-such-program", status=127).stderr)
        self.gputally("run", "--", "./plain", status=126)
        self.gputally("run", "--", "./script", status=127)
        for options in (["--bogus"], ["--gpu", "5"], ["-o", "absent/x"], ["--max-size", "big"], ["-o", "%q{UNSET}"]):
            self.assertEqual(self.gputally("run", *options, "--", "echo", "ran", status=125).stdout, "")
        self.assertEqual(list(self.folder.glob("*.tally")), [])

    def test_names_are_expanded_and_never_overwritten(self):
        self.env["JOB"] = "17"
        first, second = (self.gputally("run", "-q", "-o", "%h-%q{JOB}.tally", "true").stderr for _ in range(2))
        host = os.uname().nodename
        self.assertEqual(first, "")
        self.assertIn(f"the recording is {host}-17-2.tally", second)
        self.assertEqual(
            {path.name for path in self.folder.glob("*.tally")}, {f"{host}-17.tally", f"{host}-17-2.tally"}
        )

    def test_a_signal_arrives_once(self):
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGUSR1):
            for send in (os.kill, os.killpg):
                with self.subTest(signal=number, send=send.__name__):
                    process = self.start_run([sys.executable, "-c", COUNTER, str(int(number))])
                    send(process.pid, number)
                    out, err = process.communicate()
                    self.assertEqual((out, process.returncode), ("received 1\n", 0))
                    self.assertIn("Energy", err)

    def test_death_by_signal_is_passed_up_after_the_report(self):
        process = self.start_run(["sh", "-c", "echo; exec sleep 60"])
        process.terminate()
        self.assertIn("killed by signal 15", process.communicate()[1])
        self.assertEqual(process.returncode, -signal.SIGTERM)

    def test_stop_and_continue(self):
        process = self.start_run(["sh", "-c", "echo $$; read line"])
        os.killpg(process.pid, signal.SIGTSTP)
        self.assertEqual(os.WSTOPSIG(os.waitpid(process.pid, os.WUNTRACED)[1]), signal.SIGTSTP)
        self.assertEqual(state_of(int(self.first_line)), "T")
        os.killpg(process.pid, signal.SIGCONT)
        time.sleep(0.4)
        process.communicate("\n", timeout=30)
        self.assertEqual(process.returncode, 0)

    def on_terminal(self, command, typed=b""):
        pid, terminal = pty.fork()
        if pid == 0:
            os.chdir(self.folder)
            os.execve(GPUTALLY, [GPUTALLY, "run", "--", *command], self.env)
        screen = os.read(terminal, 100)
        os.write(terminal, typed)
        try:
            while chunk := os.read(terminal, 4096):
                screen += chunk
        except OSError:
            os.close(terminal)
        self.assertEqual(os.waitpid(pid, 0)[1], 0)
        return screen

    def test_control_c_on_a_terminal(self):
        self.assertIn(b"received 1", self.on_terminal([sys.executable, "-c", COUNTER, "2"], b"\x03"))

    def test_colour_only_on_a_terminal_and_never_under_no_color(self):
        self.assertIn(b"\033[1m", self.on_terminal(["test", "-t", "0"]))
        self.assertNotIn("\033", self.gputally("run", "true").stderr)
        self.env["NO_COLOR"] = "1"
        self.assertNotIn(b"\033", self.on_terminal(["true"]))

    def test_survivors_are_named_and_not_awaited(self):
        process = self.start_run(["sh", "-c", "sleep 600 >/dev/null 2>&1 & echo $!; sleep 0.2"])
        self.assertIn(f"sleep ({int(self.first_line)})", process.communicate(timeout=30)[1])
        self.assertEqual(note_kinds(self.report()), {"outlived"})
