# `make` builds build/looplat.
#   V=1         print each command          O=DIR       build somewhere else
#   STATIC=1    link statically             SANITIZE=1  with ASan and UBSan
#   WERROR=1    treat warnings as errors    PREFIX=, DESTDIR= for `make install`

O ?= build
PREFIX ?= /usr/local
CLANG ?= clang
PKG_CONFIG ?= pkg-config
# Debian keeps bpftool in sbin, which is not on an ordinary user's PATH. Ubuntu's there is a wrapper
# that fails unless the running kernel's tools are installed.
BPFTOOL ?= $(or $(lastword $(wildcard /usr/lib/linux-tools/*/bpftool)),PATH="$$PATH:/usr/sbin" bpftool)

ARCH := $(if $(filter aarch64-%,$(shell $(CC) -dumpmachine)),arm64,x86)
VERSION := 0.1.0
PACKAGES := libbpf libcap libelf libdw liblzma glib-2.0 jansson libprotobuf-c zlib ncursesw
SOURCES := $(wildcard user/*/*.c user/*/*/*.c)
ifndef STATIC
SOURCES := $(filter-out user/util/static_%.c,$(SOURCES))
PACKAGES += libmicrohttpd
endif

# Older versions of libbpf report errors differently, and lack functions. Ubuntu 22.04 has 0.5.
MIN_LIBBPF := 1.0
ifneq ($(MAKECMDGOALS),clean)
ifneq ($(shell $(PKG_CONFIG) --exists 'libbpf < $(MIN_LIBBPF)' 2>/dev/null && echo old),)
$(error looplat needs libbpf $(MIN_LIBBPF) or later, and this system has \
	$(shell $(PKG_CONFIG) --modversion libbpf). Use the static binary, which needs no libraries: \
	build it with `scripts/package static` on a newer system, such as Debian 12, and copy it here)
endif
endif

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wno-unused-parameter -Wno-missing-field-initializers \
	$(if $(WERROR),-Werror)

CFLAGS ?= -O2 -g
USER_FLAGS := -std=gnu11 -D_GNU_SOURCE -DLOOPLAT_VERSION='"$(VERSION)"' -Iuser -I. -isystem $(O) \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(PACKAGES))) $(WARNINGS)
# The BPF target has no system include path, and needs the target architecture's <asm/unistd.h>.
SYSTEM_INCLUDES := $(shell $(CC) -v -E - </dev/null 2>&1 | sed -n 's|^ \(/[^ ]*\)$$|-idirafter \1|p')
BPF_FLAGS := -target bpf -mcpu=v3 -D__TARGET_ARCH_$(ARCH) -std=gnu11 -O2 -g -I. -Ivmlinux \
	$(SYSTEM_INCLUDES) $(WARNINGS)
LIBS := $(shell $(PKG_CONFIG) --libs $(if $(STATIC),--static) $(PACKAGES)) -liberty -lm
ifdef STATIC
# A warning means that the binary would load shared libraries of the host's glibc.
override LDFLAGS += -static -Wl,--fatal-warnings
# Distributions cannot link GnuTLS statically. libmicrohttpd calls it only to initialize it (see
# static_network.c) and under MHD_USE_TLS, which looplat never sets, so the rest resolves to abort().
HTTP_ARCHIVE := $(shell $(CC) -print-file-name=libmicrohttpd.a)
TLS_SYMBOLS := $(sort $(filter-out gnutls_global_%,$(filter gnutls_%,$(shell nm --quiet -u $(HTTP_ARCHIVE)))))
LIBS += $(HTTP_ARCHIVE) $(TLS_SYMBOLS:%=-Wl,--defsym=%=abort)
endif
ifdef SANITIZE
override CFLAGS += -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
endif

OBJECTS := $(SOURCES:%.c=$(O)/%.o) $(O)/pprof.pb-c.o
LIBRARY_OBJECTS := $(filter-out %/main.o,$(OBJECTS))
UNIT_TESTS := $(patsubst %.c,$(O)/%,$(wildcard tests/unit/*.c))
UNWIND_TEST := $(O)/tests/unwind/unwind_test
BENCH_TOOLS := $(patsubst %.c,$(O)/%,$(filter-out %.bpf.c,$(wildcard tests/bench/*.c)))
FUZZERS := $(patsubst %.c,$(O)/%,$(wildcard tests/fuzz/*.c))

ifdef V
say :=
else
say = @printf '  %-5s %s\n' $(1) $@;
endif

.PHONY: all unit-tests bench-tools fuzzers install clean user-flags bpf-flags
.DELETE_ON_ERROR:
.SECONDARY:

all: $(O)/looplat
unit-tests: $(UNIT_TESTS) $(UNWIND_TEST) $(O)/tests/unwind/fixtures/native
bench-tools: $(BENCH_TOOLS)
fuzzers: $(FUZZERS)

$(O)/looplat: $(OBJECTS)
	$(call say,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

$(UNIT_TESTS): LIBS += -lcmocka
$(FUZZERS): LDFLAGS += -fsanitize=fuzzer
$(UNIT_TESTS) $(BENCH_TOOLS) $(FUZZERS): %: %.o $(LIBRARY_OBJECTS)
	$(call say,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $^ $(LIBS) -o $@

# tests/unwind/snapshot.c records and replays these functions.
SNAPSHOT_WRAPS := pread procfs_read_file procfs_read_link target_file_open_proc_link
$(UNWIND_TEST): %: %.o $(O)/tests/unwind/snapshot.o $(LIBRARY_OBJECTS)
	$(call say,LINK) $(CC) $(CFLAGS) $(LDFLAGS) $(SNAPSHOT_WRAPS:%=-Wl,--wrap=%) $^ $(LIBS) -lcmocka -o $@

# The expected stack depends on these flags, so CFLAGS does not apply.
$(O)/tests/unwind/fixtures/native: tests/unwind/fixtures/native.c Makefile
	@mkdir -p $(@D)
	$(call say,CC) $(CC) -O2 -g -fomit-frame-pointer -U_FORTIFY_SOURCE $< -o $@

$(O)/%.o: %.c Makefile
	@mkdir -p $(@D)
	$(call say,CC) $(CC) $(USER_FLAGS) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c $< -o $@

$(O)/user/capture/bpf_loader.o: $(O)/looplat.skel.h
$(O)/tests/bench/floor.o: $(O)/floor.skel.h
$(O)/user/cli/calibrate.o: user/cli/calibrate.js user/cli/calibrate.py user/cli/Calibrate.java
$(O)/user/report/html.o: $(wildcard user/report/web/*)
$(O)/user/report/pprof.o: $(O)/pprof.pb-c.o

$(O)/pprof.pb-c.o: user/report/pprof.proto
	@mkdir -p $(@D)
	$(call say,PROTO) protoc-c --proto_path=$(<D) --c_out=$(@D) $(<F)
	$(call say,CC) $(CC) $(CFLAGS) -c $(@:.o=.c) -o $@

$(O)/%.bpf.o: %.bpf.c Makefile
	@mkdir -p $(@D)
	$(call say,BPF) $(CLANG) $(BPF_FLAGS) -MMD -MP -c $< -o $@

$(O)/looplat.skel.h: $(O)/bpf/looplat.bpf.o
$(O)/floor.skel.h: $(O)/tests/bench/floor.bpf.o

# Linking drops the DWARF and keeps the BTF.
$(O)/%.skel.h:
	$(call say,STRIP) $(BPFTOOL) gen object $(O)/$*.o $^
	$(call say,SKEL) $(BPFTOOL) gen skeleton $(O)/$*.o name $*_bpf >$@

$(O)/looplat.1: docs/looplat.1.scd
	$(call say,MAN) scdoc <$< >$@

install: $(O)/looplat $(O)/looplat.1
	install -D -m 755 $(O)/looplat -t $(DESTDIR)$(PREFIX)/bin
	install -D -m 644 $(O)/looplat.1 -t $(DESTDIR)$(PREFIX)/share/man/man1
	install -D -m 644 scripts/packaging/looplat.bash $(DESTDIR)$(PREFIX)/share/bash-completion/completions/looplat
	install -D -m 644 scripts/packaging/looplat.zsh $(DESTDIR)$(PREFIX)/share/zsh/site-functions/_looplat
	install -D -m 644 scripts/packaging/looplat@.service -t $(DESTDIR)$(PREFIX)/lib/systemd/system

clean:
	rm -rf $(O)

# For the linters.
user-flags:
	@echo $(USER_FLAGS)
bpf-flags:
	@echo $(BPF_FLAGS)

-include $(OBJECTS:.o=.d) $(addsuffix .d,$(UNIT_TESTS) $(BENCH_TOOLS) $(FUZZERS)) $(O)/bpf/looplat.bpf.d
-include $(wildcard $(O)/tests/unwind/*.d)
