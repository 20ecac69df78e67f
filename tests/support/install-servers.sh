#!/usr/bin/env bash
# Installs whichever of the tests' servers and tools are missing. The argument is the project's Python.
set -euo pipefail
python=$1

missing=()
need() { command -v "$1" >/dev/null || missing+=("$2"); }
need redis-server redis-server
need prometheus prometheus
need prometheus-alertmanager prometheus-alertmanager
need chromium chromium
need firefox-esr firefox-esr
need pdftotext poppler-utils
need npm npm
need openssl openssl
need wget wget
need java default-jre-headless
need mvn maven

if ((${#missing[@]})); then
  if ! command -v apt-get >/dev/null; then
    echo "The tests need these Debian packages, or their equals on PATH: ${missing[*]}" >&2
    exit 1
  fi
  echo "Installing ${missing[*]}"
  as_root=(env DEBIAN_FRONTEND=noninteractive)
  ((EUID == 0)) || as_root=(sudo "${as_root[@]}")
  "${as_root[@]}" apt-get update -qq
  "${as_root[@]}" apt-get install -y -qq --no-install-recommends "${missing[@]}" fonts-dejavu-core >/dev/null
fi

pom=tests/support/kafka-pom.xml
if ! cmp -s "$pom" .tools/kafka/pom.xml; then
  echo "Downloading Apache Kafka"
  rm -rf .tools/kafka
  mvn -q -B -f "$pom" dependency:copy-dependencies -DoutputDirectory="$PWD/.tools/kafka"
  cp "$pom" .tools/kafka/pom.xml
fi

[ -f .tools/axe/node_modules/axe-core/axe.min.js ] || npm install --silent --no-save --prefix .tools/axe axe-core@4.14.1

"$python" - <<'PYTHON'
from pathlib import Path

from moodwire.monitor.counts.conda import install_program

for program, versions in {"docker-compose": ">=2", "geckodriver": ">=0.36"}.items():
    install_program(program, versions, Path(".tools").resolve())
PYTHON
