"""From a Python program's frames to the report's lines, and what happens where they cannot be read."""

from machine import FILTERED, GPUTALLY, note_kinds
from pythons import PYTHONS, PythonTest

LOOP = """import gc, time, fake_gpu
def load():
    time.sleep(0.03)
heap = [[i] for i in range(300000)]
for step in range(12):
    load()
    fake_gpu.launch(b"forward", 2000000), fake_gpu.launch(b"backward", 3000000)
    fake_gpu.synchronize()
    gc.collect()
"""


class Sampling(PythonTest):
    def check_loop(self, python):
        script = self.script(LOOP)
        lines = {
            (row["file"], row["line"], row["function"], row["callee"]) for row in self.record([python, script])["lines"]
        }
        self.assertLessEqual({(script, 3, "load", "time.sleep"), (script, 9, "<module>", "garbage collection")}, lines)

    def test_a_sleep_and_a_collection_have_their_lines(self):
        self.each_python(self.check_loop)

    def test_a_filter_that_refuses_or_kills_leaves_the_program_alive_and_a_note(self):
        for answer in ("refuse", "kill"):
            command = [GPUTALLY, "run", "--force", "-o", "job.tally", "--", PYTHONS[0], self.script(LOOP)]
            self.execute([FILTERED, "process_vm_readv", answer, *command])
            report = self.report()
            self.assertEqual((report["lines"], report["kernels"][0]["calls"]), ([], 12))
            self.assertIn("no-stacks", note_kinds(report))
            self.assertIn("process_vm_readv: Operation not permitted", str(report["notes"]))

    def test_a_deadlock_is_found_while_the_job_runs_and_after_it_is_killed(self):
        stuck = "import threading\nprint(flush=True)\nthreading.Event().wait()\n"
        run = self.start_run([PYTHONS[0], self.script(LOOP.replace("300000", "1").replace("12", "30") + stuck)])

        def hangs():
            return [row["line"] for row in self.report()["findings"] if row["kind"] == "hang"]

        self.assertEqual(self.eventually(hangs), [12])
        run.terminate()
        run.communicate()
        self.assertEqual(hangs(), [12])
