"""Serve a page, and use it as a person does."""

import re
import socket
import subprocess
import threading
from contextlib import contextmanager

import psutil
from playwright.sync_api import expect

expect.set_options(timeout=30_000)
MARKUP = "<img src=x onerror=alert(1)>${1+1}{{2}}"
PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True}
_MARKS = """marks => marks.map(mark => [
    [...mark.querySelectorAll("[data-at]")].map(cell => cell.textContent).join(""),
    mark.querySelector(":scope > .tag > .name").firstChild.textContent,
].join("|"))"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@contextmanager
def running(command, env=None, cwd=None):
    """The process and its address. It is killed at the end."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(list(map(str, command)), env=env, cwd=cwd, **pipes) as process:
        try:
            said = ""
            while not (found := re.search(r"Running on (http://127.0.0.1:(\d+))", said)):
                line = process.stdout.readline()
                assert line, said
                said += line
            threading.Thread(target=lambda: print(*process.stdout), daemon=True).start()
            listening = [one.laddr for one in psutil.Process(process.pid).net_connections() if one.status == "LISTEN"]
            assert listening == [("127.0.0.1", int(found[2]))]
            yield process, found[1]
        finally:
            process.kill()


@contextmanager
def serving(command, env, cwd):
    with running(command, env | {"GRADIO_SERVER_PORT": str(free_port())}, cwd) as (_, url):
        yield url


def opened(browser, url, **context):
    """A page, and its faults: errors in its scripts, and requests to other hosts, which are stopped."""
    page, faults = browser.new_context(**context).new_page(), []
    page.route(lambda to: not to.startswith(url), lambda route: (faults.append(route.request.url), route.abort()))
    page.on("pageerror", lambda error: faults.append(error))
    page.goto(url)
    return page, faults


def visit(browser, url, **context):
    """A demo page that has tagged its example."""
    page, faults = opened(browser, url, **context)
    expect(page.locator("#tagged")).to_contain_text("。")
    return page, faults


def tag(page, text):
    page.locator("#text").fill(text)
    page.locator("#form button").click()
    expect(page.locator("#tagged")).to_be_focused()


def cell(page, offset):
    return page.locator(f'#tagged [data-at="{offset}"]')


def mark(page, start, end, key):
    """Drag over the characters, and press a type's key."""
    first, last = cell(page, start).bounding_box(), cell(page, end - 1).bounding_box()
    page.mouse.move(first["x"] + 1, first["y"] + first["height"] / 2)
    page.mouse.down()
    page.mouse.move(last["x"] + last["width"] - 1, last["y"] + last["height"] / 2, steps=2)
    page.mouse.up()
    page.keyboard.press(key)


def marks(page):
    """Such as 西安|city."""
    return page.locator("#tagged mark").evaluate_all(_MARKS)


def shown_text(page):
    return "".join(page.locator("#tagged [data-at]").all_text_contents())


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
