# From the top of the source tree: docker build -f scripts/packaging/Dockerfile -t looplat .
# Untested as an image. The steps inside it are tested in a fresh Debian root.
FROM debian:12 AS build
# Only sources: make would take a copy of the host's build directory for up to date.
COPY Makefile LICENSE /looplat/
COPY bpf /looplat/bpf
COPY docs /looplat/docs
COPY scripts /looplat/scripts
COPY user /looplat/user
COPY vmlinux /looplat/vmlinux
RUN /looplat/scripts/deps package && /looplat/scripts/package deb

FROM debian:12-slim
COPY --from=build /looplat/build/dist/looplat.deb /tmp/
RUN apt-get update && apt-get install -y --no-install-recommends /tmp/looplat.deb \
	&& rm -rf /tmp/looplat.deb /var/lib/apt/lists/*
ENTRYPOINT ["looplat"]
