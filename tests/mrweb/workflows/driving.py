"""Works the designer as a person does: by clicking, dragging and typing."""

import re

from playwright.sync_api import expect

SHOPS = """
format: 1
name: Shops
inputs:
  sales: {dataset: sales}
jobs:
  large:
    from: sales
    steps:
      - filter: amount > 2
      - derive: {double: 2 * amount}
      - output: kept
  later:
    from: large.kept
    after: [large]
    steps:
      - join: {with: large, by: [shop], how: semi}
      - output: joined
"""


class Designer:
    def __init__(self, page, api):
        self.page, self.api = page, api
        self.form = page.get_by_role("complementary", name="Settings")
        self.palette = page.get_by_role("complementary", name="Palette")
        self.status = page.get_by_role("status", name="Save status")
        self.alert = page.get_by_role("alert")

    def start(self, dataset):
        self.page.goto(f"/workflows/new/?dataset={dataset}")
        self.page.get_by_role("button", name="Create").click()
        return self.wait()

    def open(self, text, query=""):
        response = self.api.post("/api/v1/workflows", json={"text": text})
        assert response.status_code == 201, response.text
        self.page.goto(response.json()["url"] + query)
        return self.wait()

    def wait(self):
        expect(self.page.get_by_role("region", name="Canvas")).to_be_visible()
        self.id = int(re.search(r"/workflows/(\d+)/", self.page.url)[1])
        return self

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def job(self, name):
        return self.page.locator(f'[data-job="{name}"]')

    def step(self, job, number):
        return self.job(job).locator(".step").nth(number - 1)

    def select(self, job, number=None):
        (self.step(job, number) if number else self.job(job).locator(".head")).click()

    def control(self, label):
        return self.form.get_by_label(label, exact=True)

    def field(self, label):
        return self.form.locator(f'[data-field="{label}"]')

    def type(self, label, text):
        self.control(label).fill(text)

    def choose(self, label, *options):
        for option in options:
            self.control(label).and_(self.form.locator("select")).select_option(option)

    def add_job(self, name):
        self.button("Add job").click()
        self.name(name)

    def name(self, name):
        expect(self.control("Name")).to_be_focused()
        self.page.keyboard.insert_text(name)

    def add_step(self, kind):
        self.palette.get_by_role("button", name=kind, exact=True).click()
        expect(self.form.get_by_role("heading")).to_have_text(kind)

    def expressions(self, label, **expressions):
        for row, (name, expression) in enumerate(expressions.items(), 1):
            if row > 1:
                self.control(f"{label}: add a column").click()
            self.type(f"{label} {row}: name", name)
            self.type(f"{label} {row}: expression", expression)

    def aggregate(self, *by, **values):
        self.add_step("aggregate")
        self.choose("By: add a column", *by)
        self.expressions("Values", **values)

    def port(self, node, port):
        return self.page.locator(f'[data-nodeid="{node}"][data-handleid="{port}"]')

    def drag(self, start, end):
        """Drags from one element's middle to another's, or to a point of the window."""
        start.hover()
        self.page.mouse.down()
        if not isinstance(end, tuple):
            box = end.bounding_box()
            end = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.page.mouse.move(*end, steps=4)
        self.page.mouse.up()

    def cells(self, table="Rows out"):
        return self.page.get_by_role("region", name=table).locator("td")

    def menu(self, column, *items):
        """Opens a column's menu in the last table of the preview, and clicks through it."""
        self.page.locator(".sample.out").get_by_label(f"Column {column}", exact=True).click()
        for item in items:
            self.page.get_by_role("dialog").get_by_role("button", name=item, exact=True).click()

    def tab(self, name):
        self.page.get_by_role("tab", name=name).click()
        return self.page.get_by_role("tabpanel")

    def saved(self):
        expect(self.status).to_have_text("Saved")
        return self.api.get(f"/api/v1/workflows/{self.id}").json()["document"]

    def yaml(self):
        self.button("YAML").click()
        return self.page.get_by_label("The workflow as YAML")

    def revisions(self):
        """Their documents, the latest first."""
        url = f"/api/v1/workflows/{self.id}/revisions"
        versions = [each["version"] for each in self.api.get(url).json()["items"]]
        return [self.api.get(f"{url}/{version}").json()["document"] for version in versions]

    def run(self, **params):
        """Runs the workflow to its end, and returns the run."""
        self.button("Run").click()
        for name, value in params.items():
            self.page.get_by_role("dialog").get_by_label(name).fill(value)
        if params:
            self.button("Start the run").click()
        return self.ended()

    def ended(self):
        self.page.wait_for_url(re.compile(r"/runs/\d+/"))
        return self.api.ended({"id": re.search(r"/runs/(\d+)/", self.page.url)[1]})

    def rows(self, run, output):
        assert run["status"] == "succeeded", run
        return self.api.get(f"/api/v1/runs/{run['id']}/outputs/{output}").json()["rows"]
