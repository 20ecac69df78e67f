# The Python and the packages that the tests run on.
FROM python:3.11.14-slim-trixie

# `cuda` adds NVIDIA's libraries. The driver comes from the host.
ARG EXTRA=""
RUN --mount=type=bind,target=/source,rw --mount=type=cache,target=/root/.cache/pip \
    pip install --disable-pip-version-check --root-user-action=ignore \
    --constraint /source/constraints.txt "/source${EXTRA:+[$EXTRA]}"

# A new volume mounted on this home folder takes its owner.
RUN useradd --uid 10001 --create-home --home-dir /var/lib/moodwire moodwire
USER 10001
WORKDIR /var/lib/moodwire
ENTRYPOINT ["moodwire"]
