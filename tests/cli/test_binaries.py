"""What is installed, and what the libraries promise to the programs that load them."""

import re
import unittest

from machine import BUILD, ROOT, SANITIZER, MachineTest


class Binaries(MachineTest):
    def exported(self, library):
        table = self.execute(["readelf", "--dyn-syms", "--wide", BUILD / library]).stdout
        return set(re.findall(r"(?:FUNC|OBJECT) +(?:GLOBAL|WEAK) +\w+ +\d+ (\S+)", table))

    def test_the_exported_symbols_only_grow(self):
        lines = (ROOT / "packaging/libgputally.symbols").read_text().splitlines()
        promised = {line for line in lines if not line.startswith("#")}
        exported = {name.replace("@@", "@") for name in self.exported("libgputally.so") if "gputally_" in name}
        self.assertEqual(promised - exported, set(), "programs that are already built need these")
        self.assertEqual(exported - promised, set(), "add these to packaging/libgputally.symbols")

    @unittest.skipIf(SANITIZER, "a sanitizer brings its own library")
    def test_the_guest_needs_only_libc(self):
        section = self.execute(["readelf", "--dynamic", BUILD / "libgputally-guest.so"]).stdout
        needed = {name for name in re.findall(r"NEEDED.*\[(.+)\]", section) if not name.startswith("ld-")}
        self.assertEqual(needed - {"libdl.so.2", "libpthread.so.0"}, {"libc.so.6"})


class Installation(MachineTest):
    def install(self):
        self.env["DESTDIR"] = str(self.folder)
        self.execute(["cmake", "--install", BUILD, "--prefix", "/prefix"])
        return self.folder / "prefix"

    def test_it_has_the_link_the_manual_and_the_completions(self):
        prefix = self.install()
        self.assertIn("nvprof of gputally", self.execute([prefix / "bin/nvprof", "--version"]).stdout)
        for name in ("man/man1/gputally.1", "bash-completion/completions/nvprof", "zsh/site-functions/_gputally"):
            self.assertTrue((prefix / "share" / name).is_file(), name)

    def test_nvidias_nvprof_is_left_alone(self):
        (self.folder / "prefix/bin").mkdir(parents=True)
        (self.folder / "prefix/bin/nvprof").write_text("theirs")
        self.assertEqual((self.install() / "bin/nvprof").read_bytes(), b"theirs")
