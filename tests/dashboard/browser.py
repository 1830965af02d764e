"""Real Chromium, with a watch kept on what each page logs and asks for."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode, urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
PATIENCE_MS = 20_000

_REPORT_VIOLATIONS = "addEventListener('securitypolicyviolation', e => console.error('CSP', e.violatedDirective))"


@contextmanager
def chromium():
    """Playwright runs an event loop in this thread meanwhile, so it must not outlive the tests that need it."""
    if CHROMIUM is None:
        if os.environ.get("CI"):
            pytest.fail("CI must run the dashboard's tests, but chromium is not on the PATH", pytrace=False)
        pytest.skip("chromium is not on the PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


class Visit:
    """One person's tab. Leaving it fails on any console error, policy violation or request to another origin."""

    def __init__(self, browser, url, **options):
        self.url, self.complaints = url, []
        self.context = browser.new_context(**options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.context.add_init_script(_REPORT_VIOLATIONS)
        self.page = page = self.context.new_page()
        self.view, self.rows = page.locator("#view"), page.locator("tbody tr")
        page.on("console", lambda message: message.type == "error" and self.complaints.append(message.text))
        page.on("pageerror", lambda error: self.complaints.append(str(error)))
        page.on("dialog", lambda dialog: self.complaints.append(f"a dialog: {dialog.message}"))
        page.on("request", self._check_origin)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.context.close()
        assert self.complaints == []

    def open(self, path="", **params):
        self.page.goto(f"{self.url}#/{path}?{urlencode(params)}")
        self.page.wait_for_function("() => new Promise(requestAnimationFrame)")
        expect(self.view).to_have_attribute("aria-busy", "false")
        return self.page

    def follow(self, name, within="main"):
        self.page.locator(within).get_by_role("link", name=name).first.click()

    def row(self, text):
        return self.rows.filter(has_text=text).first

    def refresh(self):
        """What coming back to the tab does, and sooner than the timer would."""
        self.page.evaluate("() => document.dispatchEvent(new Event('visibilitychange'))")

    def _check_origin(self, request):
        if urlsplit(request.url)[:2] != urlsplit(self.url)[:2] or not request.url.startswith(self.url):
            self.complaints.append(f"a request for {request.url}")
