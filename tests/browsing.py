"""Serve the demo page, and use it as a visitor does."""

import socket
import subprocess
from contextlib import contextmanager

import psutil
from playwright.sync_api import expect

expect.set_options(timeout=30_000)


@contextmanager
def serving(command, env, cwd):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    env = env | {"GRADIO_SERVER_PORT": str(port), "PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, env=env, cwd=cwd, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert any("Running on" in line for line in process.stdout)
            listening = [one.laddr for one in psutil.Process(process.pid).net_connections() if one.status == "LISTEN"]
            assert listening == [("127.0.0.1", port)]
            yield f"http://127.0.0.1:{port}"
        finally:
            process.kill()


def visit(browser, url):
    """A page that has tagged its example, and the requests to other hosts that were stopped."""
    page, stopped = browser.new_page(), []
    page.route(lambda to: not to.startswith(url), lambda route: (stopped.append(route.request.url), route.abort()))
    page.goto(url)
    expect(page.locator("#tagged")).to_contain_text("周末")
    return page, stopped


def tag(page, text):
    page.locator("#text").get_by_role("textbox").fill(text)
    page.get_by_role("button", name="Tag").click()
