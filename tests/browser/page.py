"""The dashboard as a user meets it in Chromium."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.support import wait_until

expect.set_options(timeout=60_000)

CHROMIUM_FLAGS = ["--disable-gpu", "--disable-background-networking", "--disable-component-update", "--disable-quic"]
_MODELS = "Bokeh.documents.flatMap((each) => [...each.all_models])"


class Page:
    def __init__(self, browser, width=1366, height=768):
        self.tab = browser.new_context(viewport={"width": width, "height": height}).new_page()
        self.tab.set_default_timeout(60_000)
        self.problems = []
        self.tab.on("console", lambda message: message.type == "error" and self.problems.append(message.text))
        self.tab.on("pageerror", lambda error: self.problems.append(str(error)))
        self.tab.route(lambda url: urlsplit(url).hostname not in (None, "127.0.0.1"), self._refuse)

    def _refuse(self, route):
        self.problems.append(f"left the machine: {route.request.url}")
        route.abort()

    def open(self, url):
        self.tab.goto(url)
        expect(self.tab.get_by_role("status").filter(has_not_text="…").last).to_be_visible()
        return self

    def log_in(self, url, name, password):
        self.tab.goto(url)
        self.tab.get_by_label("User name").fill(name)
        self.tab.get_by_label("Password").fill(password)
        self.tab.get_by_role("button", name="Log in").click()

    def button(self, label):
        return self.tab.get_by_role("button", name=label, exact=True).filter(visible=True)

    def click(self, label):
        self.button(label).click()

    def start(self, label):
        """Click, and agree to however long it will take."""
        self.click(label)
        question = self.button("Start it")
        self.until(lambda: question.count() or "%" in self.tab.locator(".status .state").inner_text())
        if question.count():
            question.click()

    def view(self, label):
        self.tab.get_by_role("group", name="Views").get_by_label(label).check()

    def field(self, label):
        return self.tab.get_by_label(label, exact=True).filter(visible=True)

    def choose(self, label, option):
        """In a select box, or among the buttons of a group."""
        field = self.field(label)
        field.get_by_label(option).check() if field.get_attribute("role") == "group" else field.select_option(option)

    def type(self, label, value):
        self.field(label).fill(str(value))
        self.field(label).press("Enter")

    def slide(self, label, power):
        self.field(f"{label} slider").fill(str(power))

    def set(self, **settings):
        """Fields of the folded settings, by label."""
        self.click("▸ More settings")
        for label, value in settings.items():
            (self.choose if isinstance(value, str) else self.type)(label.replace("_", " "), value)
        self.click("▾ Fewer settings")

    def upload(self, path, label="Upload DICOM"):
        self.tab.get_by_label(label).set_input_files(path)

    def download(self, label):
        with self.tab.expect_download() as event:
            self.click(f"↓ {label}")
        return event.value

    def shows(self, text):
        expect(self.tab.get_by_text(text).filter(visible=True).first).to_be_visible()

    def state(self, text):
        expect(self.tab.locator(".status .state")).to_contain_text(text)

    def figure(self, name, expression):
        """`expression` of the browser's own model of the figure `plot`."""
        return self.tab.evaluate(f"{_MODELS}.filter((model) => model.name === '{name}').map((plot) => {expression})[0]")

    def picture(self, name):
        """The width and a checksum of what the browser has of a picture."""
        return self.figure(
            name,
            "plot.renderers[0].data_source.data.image.map((image) => [image.shape[1], image.reduce((a, b) => a "
            "+ (b || 0), 0)])[0]",
        )

    def curve_lengths(self, name="curves"):
        return self.figure(name, "plot.renderers[1].data_source.data.steps.map((steps) => steps.length)")

    def surfaces(self):
        images = f"{_MODELS}.filter((model) => model.data?.image?.[0]?.shape[0] === 41)"
        return self.tab.evaluate(f"{images}.map((source) => source.data.image[0].reduce((a, b) => a + (b || 0), 0))")

    def click_surface(self):
        self.tab.locator(".bk-Figure").filter(visible=True).first.click()

    def until(self, condition):
        return wait_until(lambda: self.tab.wait_for_timeout(50) or condition())

    def drag(self, start, end):
        self.tab.mouse.move(*start)
        self.tab.mouse.down()
        self.tab.wait_for_timeout(600)  # a hand rests, for longer than Bokeh's long press
        self.tab.mouse.move(*end, steps=5)
        self.tab.mouse.up()
