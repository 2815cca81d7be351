# A thin front for CMake. `make` leaves the program at build/gputally.
BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
CONFIGURE = cmake -S . -B $(BUILD) --log-level=WARNING -DCMAKE_INSTALL_PREFIX=$(PREFIX) $(CMAKE_FLAGS)
COMPILE = cmake --build $(BUILD) --parallel $(JOBS) -- --no-print-directory

.PHONY: all demo test lint install clean

all:
	@scripts/dependencies build
	@$(CONFIGURE)
	@$(COMPILE)

demo: all
	@cd $(BUILD) && cmake -E tar xf $(CURDIR)/tests/captures/transformer.tar.xz
	@$(BUILD)/gputally import $(BUILD)/transformer --force -o $(BUILD)/demo.tally \
		--title "a bundled capture of 50 training steps on a real H100, not this machine"
	@echo
	@$(BUILD)/gputally report $(BUILD)/demo.tally

test:
	@scripts/dependencies build test
	@$(CONFIGURE) -DGPUTALLY_TESTS=ON
	@$(COMPILE)
	@cd $(BUILD) && ctest --output-on-failure

lint:
	@scripts/dependencies build test lint
	@$(CONFIGURE) -DGPUTALLY_TESTS=ON
	@scripts/lint $(BUILD)

install: all
	@cmake --install $(BUILD)

clean:
	rm -rf $(BUILD)
