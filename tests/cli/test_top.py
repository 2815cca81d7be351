"""`top`, driven through tmux as a user would."""

import os
import re
import shlex
import shutil
import signal
import unittest

from machine import EPOCH, GPUTALLY, PROGRAM, SECOND, program
from test_ps import HOSTILE, NAMESPACE, NEXT_PID, ProcessTest, needs_namespace
from test_recording import MANY


@unittest.skipUnless(shutil.which("tmux"), "tmux is not installed")
class TopTest(ProcessTest):
    def tmux(self, *arguments):
        return self.execute(["tmux", "-u", "-f", "/dev/null", "-S", "tmux.socket", *map(str, arguments)]).stdout

    def terminal(self, script, size=(80, 24)):
        self.env.pop("TMUX", None)
        self.env["SHELL"] = "/bin/sh"
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], script)
        self.addCleanup(self.tmux, "kill-server")

    def top(self, *arguments, size=(80, 24), variables=""):
        """After top ends, the shell prints its status and whether the terminal is as it was."""
        command = f"{variables} sh -c 'echo $$ > pid; exec \"$@\"' - {shlex.join([GPUTALLY, 'top', *arguments])}"
        self.terminal(
            f'trap : INT; echo before; was=$(stty -g); {command}; echo "status $?"; '
            '[ "$was" = "$(stty -g)" ] && echo restored; cat',
            size,
        )

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def see(self, pattern, *options):
        """Waits for the screen to match, and returns the match."""
        try:
            return self.eventually(lambda: re.search(pattern, self.screen(*options), re.M))
        except AssertionError:
            self.fail(f"{pattern!r} never appeared on\n{self.screen()}")

    def press(self, *keys, then=None):
        self.tmux("send-keys", *keys)
        return self.see(then) if then else None

    def rows(self, *pids):
        """A pattern for these processes' rows, and no others."""
        return "Command.*\n" + "".join(rf".[a-zA-Z] [\d ]*\b{pid} .*\n" for pid in pids) + "\n"


class Live(TopTest):
    def test_it_shows_the_card_and_who_uses_it_at_80_by_24(self):
        self.machine("reasons=4")
        pid = self.worker().pid
        self.top()
        self.see(r"^  0 100.0% a▒{25,} +500/700 W +\d+ C +0.5/80 GiB  power-cap$")
        self.see(rf"^ a +{pid} .* 100.0% \d+-100% +sampled +500 W +512 MiB fake-program")
        text = self.see(r"^│ +▒+  │.*\n").string
        self.assertRegex(text, r"Busy 100.0% of 100% .* Power 500 W of 700 W")
        self.assertRegex(text.splitlines()[23], r"^\? help  q quit")
        self.assertIn(
            "\033[38;5;32m" if "256" in self.tmux("show", "-gv", "default-terminal") else "\033[34m", self.screen("-e")
        )

    def test_traced_and_sampled_differ_without_colour_and_in_ascii(self):
        self.machine(gpus=2)
        self.worker(1)
        self.start_run(program("device 0 say ready duty 50 600000"))
        self.top(variables="NO_COLOR=1 LC_ALL=C")
        self.see(r"^  0 .*% ([A-Z])\1+\.+ ")
        self.see(r"^  1 .*% ([a-z])\1{20,} ")
        self.see(r"^ [A-Z] +0 .* exact +traced ")
        text = self.screen("-e")
        self.assertTrue(text.isascii(), text)
        self.assertNotRegex(text, r"\033\[(\d+;)*3[0-8]")

    def test_sixteen_gpus_fit_and_it_follows_a_resize(self):
        self.machine("reasons=64", gpus=16)
        pid = self.worker(15).pid
        self.top()
        text = self.see(rf"^ a +15 +{pid} ").string
        for gpu in range(8):
            self.assertRegex(text, rf"(?m)^  {gpu} +0% ·+ .*! +{gpu + 8} +\d+% ")
        self.assertIn("! hw-thermal: GPU 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15", text)
        self.assertRegex(text, r"Busy .* Power ")
        self.tmux("resize-window", "-x", 200, "-y", 60)
        self.see(r"^ 15 .*/700 W.*\n(.*\n)*Busy .* Power .* Memory used .* Temperature(.*\n)*.* Held +Energy ")
        self.tmux("resize-window", "-x", 30, "-y", 6)
        self.see("too small")
        self.tmux("resize-window", "-x", 60, "-y", 14)
        self.see(r"and \d+ more GPUs")
        self.press("BTab", then=r"^>15 ")

    def test_sorting_filtering_grouping_and_details(self):
        self.machine(gpus=2)
        small, large = self.job("device 0 allocate 10").pid, self.job("device 0 allocate 9000").pid
        busy = self.worker(1).pid
        self.top(size=(100, 30))
        self.see(self.rows(busy, r"\d+", r"\d+"))
        self.press("s", "s", "s", "s", then=r"Memory▼.*" + self.rows(large, small, busy))
        self.press("r", then=r"Memory▲.*" + self.rows(busy, small, large))
        self.press("/", "9000x", then="No process matches")
        self.press("BSpace", "Enter", then=self.rows(large))
        self.press("Down", "Enter", then=rf"PID {large} on GPU 0, compute")
        self.see(r"Memory +9.29 GiB; 9.29 GiB at its peak")
        self.see(r"Worked +0 s of the .* that it held")
        self.press("q", then="Command /9000")
        self.press("Escape", then=self.rows(busy, small, large))
        self.press("Tab", then=self.rows(small, large))
        self.press("Tab", "Tab", "g", then=r"Command by user\n +all .* 50.0% .* 10.3 GiB .* \(3\)")
        self.press("m", then="Memory used 10.3 GiB of 160 GiB")
        self.press("?", then="Send a signal, after you confirm")

    def test_a_long_list_scrolls(self):
        self.machine("crowd=300")
        self.top()
        self.see(r"rows 1-\d+ of 300")
        self.press("Down", *["NPage"] * 80, then=r"^>. +4000299 .*\n +rows \d+-300 of 300")

    def test_hostile_names_stay_text(self):
        self.machine("junk")
        name = HOSTILE + "日本" + "w" * 3000
        self.start([name, *program("device 0 say ready await-input")[1:]], executable=PROGRAM).stdout.readline()
        self.top(size=(120, 24))
        text = self.see(re.escape('a?[2J?]0;title??"?日本') + r"w+\.\.\.\n\n").string
        self.assertIn('Fake ?[2J"GPU"?', text)
        self.press("Enter", then=r"^ +w{100,}\n(.*\n)*CPU ")
        self.assertNotEqual(self.tmux("display", "-p", "#{pane_title}"), "title\n")

    def test_what_mig_hides_is_unknown_and_a_note_says_why(self):
        self.machine("mig,xid=0.1")
        self.worker()
        self.top()
        self.see(r"^  0 +- unknown ")
        self.see(r"^ a .* - 0-100% +sampled +- +512 MiB")
        self.press("n", then=r"split by MIG")
        self.see(r"Xid 79 at \d\d:\d\d:\d\d")

    def test_a_lost_or_hung_gpu_leaves_the_rest_working(self):
        self.machine("hang=1", gpus=2)
        self.top()
        self.see(r"^  1 +- unknown +- +- ")
        self.see(r"^  0 +0.0% ·+ +75/700 W")
        self.press("n", then="the driver hung")
        self.press("q", "q", then="status 0\nrestored")

    def test_the_present_can_be_paused_and_left(self):
        self.top()
        first = self.see(r"mean  (\S+)")[1]
        self.see(rf"mean  (?!{first})")
        self.press("Home", then=r"PAUSED .* mean  \S+")
        self.job()
        self.assertIn("No processes", self.screen())
        self.assertNotIn("PAUSED", self.press("Space", then="fake-program").string)


class Signals(TopTest):
    def test_a_signal_goes_only_after_confirmation_and_the_row_stays(self):
        bystander, victim = self.job("device 0 allocate 1"), self.job("device 0 allocate 2")
        self.top()
        self.see(self.rows(r"\d+", r"\d+"))
        self.press("/", "allocate 2", "Enter", then=self.rows(victim.pid))
        self.press("k", "k", then=rf"Send SIGKILL to PID {victim.pid}\? y/N")
        self.press("Enter", then="No signal was sent")
        self.assertIsNone(victim.poll())
        self.press("k", "t", "y", then=f"Sent SIGTERM to PID {victim.pid}")
        self.assertEqual((victim.wait(30), bystander.poll()), (-signal.SIGTERM, None))
        self.see(rf"{victim.pid} .* \(ended\)")
        self.press("k", "t", "y", then="that process has ended")

    def test_never_to_a_foreign_pid(self):
        self.machine("crowd=1")
        self.top()
        self.see("foreign PID")
        self.press("k", then="PID 4000000 is from another namespace")

    @needs_namespace
    def test_never_to_a_reused_pid(self):
        script = f"""
            ({NEXT_PID}; '{PROGRAM}' device 0 sleep 600000 & touch started
            until [ -e replace ]; do sleep 0.1; done; kill $!; wait
            {NEXT_PID}; sleep 600 & echo $! > heir; wait; touch harmed) &
            until [ -e started ]; do :; done; '{GPUTALLY}' top"""
        self.terminal(shlex.join([*NAMESPACE, "sh", "-c", script]))
        self.see(self.rows(500))
        self.press("k", "k", then="Send SIGKILL to PID 500")
        (self.folder / "replace").touch()
        self.eventually(lambda: (self.folder / "heir").exists() and (self.folder / "heir").read_text() == "500\n")
        self.press("y", then="No signal was sent to PID 500: that process has ended")
        self.assertFalse((self.folder / "harmed").exists())


class Ending(TopTest):
    def assert_restored(self):
        self.assertNotIn("gputally top", self.see("^before\n.*status 0\nrestored").string)
        self.assertEqual(self.tmux("display", "-p", "#{alternate_on} #{cursor_flag} #{keypad_flag}"), "0 1 0\n")

    def test_ctrl_c_restores_the_terminal(self):
        self.top()
        self.see("No processes")
        self.press("C-c")
        self.assert_restored()

    def test_sigterm_restores_the_terminal(self):
        self.top()
        self.see("No processes")
        os.kill(int((self.folder / "pid").read_text()), signal.SIGTERM)
        self.assert_restored()

    def test_a_driver_that_will_not_start_is_named(self):
        self.machine("init-error=18")
        self.top(size=(300, 24))
        self.see("different versions.*\nstatus 1\nrestored")

    def test_a_terminal_that_cannot_be_drawn_on_is_named(self):
        self.top(variables="TERM=dumb")
        self.see("type 'dumb'.*\nstatus 1\nrestored")

    def test_without_a_terminal_it_points_to_ps(self):
        self.assertIn("gputally ps", self.gputally("top", status=1).stderr)
        self.assertIn("absent.tally", self.gputally("top", "absent.tally", status=1).stderr)


class Playback(TopTest):
    def recording(self, seconds, pid=7):
        """On GPU 1 one process works a quarter of the time in the first half, and another always in the second."""
        work = "".join(
            f"{EPOCH + second * SECOND},{EPOCH + second * SECOND + length},1,{who},kernel,k\n"
            for second in range(seconds)
            for who, length in [(pid, SECOND // 4) if second < seconds // 2 else (8, SECOND)]
        )
        self.imported(
            self.tables(
                gpus="gpu,name\n0,Other\n1,Played\n",
                samples=f"time_ns,gpu,metric,value\n{EPOCH},1,power_w,200\n{EPOCH},1,temperature_c,61\n",
                activities="start_ns,end_ns,gpu,pid,kind,name\n" + work,
            )
        )

    def test_pause_seek_and_speed(self):
        self.recording(600)
        self.top("job.tally", "--gpu", "1")
        self.see(r"^playing x1 +0:0\d / 10:00 ━*─{45,}$")
        self.press("Space", "Home", then=r"^paused  x1 +0:01 / 10:00")
        self.see(r"job.tally  Played .* 08:00:01$")
        self.press("Right", ".", then=r"^paused  x1 +0:07 ")
        self.see(r"^ A +7 .* 25.0% \S+ +traced ")
        self.press(*["]"] * 5, then=r"^paused  x1 +5:07 ")
        self.see(r"^  1 100.0% B█+ +200 W  61 C ")
        self.see(r"^ A +7 .*\(ended\)")
        self.press("w", then=r"^ B +8 .* 70.0% .*\n A +7 .* 7.5% ")
        self.press("Left", "Left", then=r"^paused  x1 +4:57 (.*\n)*.*" + self.rows(7))
        self.press(*["+"] * 8, "Space", then=r"^ended +x256 +10:00 / 10:00")
        self.press("Escape", then=self.rows(8))
        self.press("Enter", then=r"Worked +5m00s of the 5m00s")

    def test_a_long_recording_is_thinned_and_loses_no_time(self):
        self.recording(20000)
        self.top("job.tally")
        self.see("playing")
        self.press("End", then=r"^ended .* 5:33:20 / 5:33:20")
        self.press("Enter", then=r"Worked +2h46m of the 2h46m")

    def test_its_totals_are_the_report_s(self):
        rows = self.imported(self.capture("shared-saturated"))["processes"]
        self.top("job.tally", size=(160, 30))
        self.see("job.tally")
        self.see(r"^(playing|ended)")
        self.press("End", then="^ended")
        for row in rows:
            shown = self.see(rf"^ [A-Z] +{row['pid']} .* traced .*? ([\d.]+) s +[\d.]+ s ")[1]
            self.assert_near(float(shown), row["gpu_time_s"], 0.02)

    def test_past_max_size_the_shares_are_unknown(self):
        self.record(f"{MANY} sleep 5000", "--max-size", "256K")
        self.top("job.tally")
        self.see(r"^(playing|ended)")
        self.press("w", "w", "w", "w", "End", then=r"^ended (.*\n)*  0 .* \d+/700 W")
        self.see(r"^ A .* - - +traced ")
        self.press("n", then="--max-size")

    def test_a_recording_sends_no_signal(self):
        process = self.job()
        self.recording(600, process.pid)
        self.top("job.tally")
        self.see(rf"^ A +1 +{process.pid} ")
        self.press("k", then="This is a recording")
        self.press("t", "y", "q", then="status 0")
        self.assertIsNone(process.poll())
