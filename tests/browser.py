"""Headless Chromium, for the pages' tests."""

import os
import shutil
from contextlib import contextmanager

import pytest
from selenium import webdriver

_FLAGS = (
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update", "--window-size=1200,900"),
)


@contextmanager
def opened(page):
    """Yield a browser that shows the file `page`, and fail if the page logs an error."""
    program, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (program and driver):
        missing = pytest.fail if os.environ.get("TEXTURE_LIGHTNING_REQUIRE_DATA") else pytest.skip
        missing("no chromium and chromedriver on PATH")
    options = webdriver.ChromeOptions()
    options.binary_location = program
    as_root = hasattr(os, "geteuid") and os.geteuid() == 0  # where it won't start with its sandbox
    for flag in (*_FLAGS, *["--no-sandbox"] * as_root):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        browser.get(page.as_uri())
        yield browser
        assert not browser.get_log("browser")
