"""Takes the README's picture: the demo's outage, with the posts of one of its minutes.

It looks best with the fonts Inter and Noto Color Emoji.
"""

import shutil
import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from support.commands import Commands
from support.pages import FLAGS, address
from support.servers import ROOT, wait_until

if __name__ == "__main__":
    with TemporaryDirectory() as folder, Commands(Path(folder)) as moodwire, sync_playwright() as playwright:
        demo = moodwire.start("demo", "--port", 0, "--no-open")
        wait_until(lambda: {shift["kind"] for shift in demo.json("/api/shifts")} >= {"fall", "surge"})
        minutes = (datetime.fromtimestamp((time.time() // 60 - ago) * 60, UTC) for ago in (4, 3))
        at = "_".join(f"{minute:%Y-%m-%dT%H:%M:%SZ}" for minute in minutes)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=FLAGS)
        page = browser.new_page(viewport={"width": 1280, "height": 900}, device_scale_factor=1.25)
        page.goto(address(demo.url, topic="zorvex", range="1h", at=at))
        page.get_by_text("search and export").wait_for()
        page.wait_for_timeout(1000)  # For the marks on the words.
        page.screenshot(path=ROOT / "docs/demo.png")
