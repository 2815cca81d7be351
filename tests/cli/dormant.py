"""A test case whose jobs start after `eval "$(gputally env)"`."""

from pathlib import Path

from machine import GPUTALLY, MachineTest, program, strict_json

FOR_EVER = "say ready repeat 1000000000"
STEP = "launch forward 2 1000 launch backward 1 3000 sync sleep 3"


def threads_of(job):
    names = set()
    for task in Path(f"/proc/{job.pid}/task").iterdir():
        try:
            names.add((task / "comm").read_text().strip())
        except OSError:
            continue
    return names


def has_cupti(job):
    return "libcupti" in Path(f"/proc/{job.pid}/maps").read_text()


class DormantTest(MachineTest):
    command = GPUTALLY

    def job(self, steps, guest=True, under=(), **options):
        """Starts a command or the fake program, and waits for its first line. `env` too runs `under` a command."""
        words = program(steps) if isinstance(steps, str) else steps
        script = f'eval "$({self.command} env)" && exec "$@"' if guest else 'exec "$@"'
        job = self.start([*under, "sh", "-c", script, "sh", *words], **options)
        self.assertTrue(job.stdout.readline(), "the job ended before it was ready")
        return job

    def loop(self, step=STEP, before="", **options):
        return self.job(f"device 0 {before} {FOR_EVER} {step} again", **options)

    def attach(self, job, *options, seconds=0.5):
        report = strict_json(self.gputally("attach", job.pid, "--duration", seconds, "--json", *options).stdout)
        self.assertIsNone(job.poll())
        return report

    def row(self, report, job):
        (row,) = [row for row in report["processes"] if row["pid"] == job.pid]
        return row

    def open_to_others(self):
        super().open_to_others()
        self.command = "./gputally"

    def loop_of(self, user, step=STEP, **options):
        return self.job(["./fake-program", *f"device 0 {FOR_EVER} {step} again".split()], user=user, **options)

    def is_awake(self, job):
        """The guest's thread sleeps with no time limit while it is dormant."""
        (guest,) = [task for task in Path(f"/proc/{job.pid}/task").iterdir() if "turns" in (task / "comm").read_text()]
        before = (guest / "status").read_text().split("ctxt_switches")[1:]
        self.gputally("monitor", "--duration", 0.6)
        return (guest / "status").read_text().split("ctxt_switches")[1:] != before
