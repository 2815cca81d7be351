"""A test case that can fake the clock, /sys, a container and a crash, through tests/fake/interposer.c."""

import os

from machine import ROOT, MachineTest


class InterposedTest(MachineTest):
    def compile_library(self, name, *sources):
        (self.folder / name).parent.mkdir(exist_ok=True)
        flags = ["-shared", "-fPIC", "-pthread", "-D_GNU_SOURCE", "-U_FORTIFY_SOURCE", f"-I{ROOT}/src", "-o", name]
        self.execute(
            [os.environ.get("CC", "cc"), *flags, *(ROOT / "tests" / "fake" / each for each in sources), "-ldl"]
        )
        return self.folder / name

    def interpose(self, **variables):
        self.env.update(LD_PRELOAD=str(self.compile_library("interposer.so", "interposer.c")), **variables)
        self.env["ASAN_OPTIONS"] = f"{self.env.get('ASAN_OPTIONS', '')}:verify_asan_link_order=0"
