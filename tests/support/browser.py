"""Our pages in a real Chromium, used as a reader uses them. Nothing is ever downloaded for it."""

import base64
import io
import json
import os
import shutil
import time
from contextlib import contextmanager

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRIVER = shutil.which("chromedriver")
PATIENCE = 120

_QUIET = ("background-networking", "component-update", "sync", "gpu", "dev-shm-usage")


@contextmanager
def open_browser(folder):
    """The profile and the saved files go into `folder`."""
    os.environ.update(SE_OFFLINE="true", SE_AVOID_STATS="true")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    flags = ["--headless", "--window-size=1300,1000", f"--user-data-dir={folder / 'profile'}"]
    flags += [f"--disable-{name}" for name in _QUIET]
    flags += ["--host-resolver-rules=MAP * ~NOTFOUND"]
    for flag in [*flags, *(["--no-sandbox"] if os.geteuid() == 0 else [])]:
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(DRIVER)) as driver:
        driver.set_script_timeout(PATIENCE)
        saving = {"behavior": "allow", "downloadPath": str(folder / "saved")}
        driver.execute_cdp_cmd("Browser.setDownloadBehavior", saving)
        yield Browser(driver, folder / "saved")


def eventually(look):
    deadline = time.monotonic() + PATIENCE
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


class Browser:
    def __init__(self, driver, saved):
        self.driver = driver
        self.run = driver.execute_script
        self._saved = saved

    def open(self, path):
        self.driver.get("about:blank")
        self.requests(), self.complaints()
        self.driver.get(path.as_uri())
        eventually(lambda: self.run("return document.body.dataset.drawn"))

    def chart(self, title):
        figure = self.driver.find_element("xpath", f"//figure[figcaption/h3 = '{title}']")
        self.run("arguments[0].scrollIntoView({block: 'center'})", figure)
        return Chart(self, figure)

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)"
        return self.run(script, selector)

    def table(self, caption=""):
        """The rows of the first table with this caption, the header first."""
        script = """const table = [...document.querySelectorAll("table")].find(
                (each) => (each.caption?.textContent ?? "") === arguments[0]);
            return [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent));"""
        return self.run(script, caption)

    def print_on_a4(self):
        """The pages of the PDF."""
        from pypdf import PdfReader

        paper = {"paperWidth": 8.27, "paperHeight": 11.69}
        document = self.driver.execute_cdp_cmd("Page.printToPDF", paper)["data"]
        return PdfReader(io.BytesIO(base64.b64decode(document))).pages

    def requests(self):
        """The addresses asked for since the last call, but those within the page's own memory."""
        events = [json.loads(e["message"])["message"] for e in self.driver.get_log("performance")]
        sent = [event for event in events if event["method"] == "Network.requestWillBeSent"]
        urls = [event["params"]["request"]["url"] for event in sent]
        return [url for url in urls if not url.startswith(("data:", "blob:"))]

    def complaints(self):
        """All that reached the console since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def take_saved(self, kind):
        (path,) = eventually(lambda: list(self._saved.glob(f"*.{kind}")))
        text = eventually(path.read_bytes).decode()
        path.unlink()
        return text


class Chart:
    """Places are given in the units of the chart's axes."""

    def __init__(self, browser, figure):
        self._browser = browser
        self.figure = figure
        self.plot = figure.find_element("css selector", ".plot")

    @property
    def x_range(self):
        return self._browser.run("return arguments[0].layout.xaxis.range", self.plot)

    def texts(self, selector):
        found = self.figure.find_elements("css selector", selector)
        return [element.get_property("textContent") for element in found]

    def hover(self, x, y):
        """What the chart then says."""
        self._mouse("mouseMoved", x, y)
        return "\n".join(self.texts(".tip:not([hidden]), .hovertext"))

    def drag(self, start, end):
        before = self.x_range
        self._mouse("mouseMoved", *start)
        self._mouse("mousePressed", *start, button="left", buttons=1, clickCount=1)
        self._mouse("mouseMoved", *end, button="left", buttons=1)
        self._mouse("mouseReleased", *end, button="left", clickCount=1)
        eventually(lambda: self.x_range != before)

    def press(self, title):
        self.figure.find_element("css selector", f"[data-title='{title}']").click()

    def is_dimmed(self, x, y):
        """Whether a timeline veils this place, as it does all but the job under the pointer."""
        return self.color_at(x, y, ".veil")[3] > 0

    def color_at(self, x, y, layer="canvas"):
        """Of a timeline's bars, as red, green, blue and opacity."""
        script = """const canvas = arguments[0].querySelector(arguments[3]);
            const box = canvas.getBoundingClientRect();
            const [x, y] = [arguments[1] - box.left, arguments[2] - box.top];
            const pixel = new OffscreenCanvas(1, 1).getContext("2d");
            pixel.drawImage(canvas, -Math.floor(x), -Math.floor(y));
            return [...pixel.getImageData(0, 0, 1, 1).data];"""
        return self._browser.run(script, self.figure, *self._pixel(x, y), layer)

    def save(self, kind):
        self.figure.find_element("css selector", f"[data-save={kind}]").click()
        return self._browser.take_saved(kind)

    def _pixel(self, x, y):
        script = """const [plot, x, y] = arguments, box = plot.getBoundingClientRect();
            const at = (axis, value) => axis._offset + axis.d2p(value);
            const { xaxis, yaxis } = plot._fullLayout;
            return [box.left + at(xaxis, x), box.top + at(yaxis, y)];"""
        return self._browser.run(script, self.plot, x, y)

    def _mouse(self, kind, x, y, **more):
        event = dict(zip("xy", self._pixel(x, y), strict=True), type=kind, **more)
        self._browser.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event)
