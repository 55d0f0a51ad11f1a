"""The Chromium or Firefox on PATH, driven by Playwright."""

import os
import shutil
from contextlib import contextmanager

NAMES = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
}
# Playwright turns off telemetry and updates. These stop what else Firefox would fetch.
_OFFLINE = {
    "network.dns.disabled": True,
    "network.captive-portal-service.enabled": False,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
}


def find_browser(name):
    return next(filter(None, map(shutil.which, NAMES[name])), None)


@contextmanager
def launched(name="chromium"):
    from playwright.sync_api import sync_playwright

    path = find_browser(name)
    if path is None:
        raise SystemExit(f"This needs {name} on PATH. On Debian: apt-get install {NAMES[name][0]}")
    settings = {"args": ["--disable-gpu", "--disable-quic", "--disable-smooth-scrolling"]}
    if name == "firefox":
        # This channel drives an unpatched Firefox, over WebDriver BiDi.
        env = {**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}
        preferences = {**_OFFLINE, "general.smoothScroll": False}
        settings = {"channel": "moz-firefox", "firefox_user_prefs": preferences, "env": env}
    with sync_playwright() as playwright:
        browser = getattr(playwright, name).launch(executable_path=path, **settings)
        try:
            yield browser
        finally:
            browser.close()
