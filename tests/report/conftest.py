"""Synthetic result tables, and a parser for the report that is built from them."""

import json
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser
from itertools import combinations, product
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from selectbench.cohort.model import Cohort, LoadReport, Patients
from selectbench.config.study import Study
from selectbench.layout import TABLES
from selectbench.readers.drop_reasons import DropReason
from selectbench.report.embedded_figures import read_figures
from selectbench.stages.describe import describe_cohort
from selectbench.stages.report import build_report
from selectbench.tables import read_tables, write_table
from selectbench.tasks import TASKS, BinaryOutcome, ContinuousOutcome, SurvivalOutcome

MINUS = "\N{MINUS SIGN}"


def generate_patients(task_name, names, row_count=600, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(50, 10, (row_count, len(names))), columns=names)
    stages = rng.choice(["I", "II", "III"], row_count - 1)
    table["stage"] = pd.Categorical(["rare-level", *stages])
    table["smoker"] = rng.integers(2, size=row_count).astype(float)
    event, time = rng.random(row_count) < 0.4, rng.exponential(30, row_count)
    outcomes = {
        "binary": BinaryOutcome(event.astype(float)),
        "survival": SurvivalOutcome.from_arrays(event, time),
        "continuous": ContinuousOutcome(time),
    }
    ids = np.array([f"MRN-{seed}{index:05}" for index in range(row_count)], object)
    sites = rng.choice(["north", "south"], row_count).astype(object)
    return Patients(table, outcomes[task_name], ids, sites)


class Text(str):
    @property
    def numbers(self):
        """The numbers in the text, except citation marks and the level in "95% CI"."""
        text = re.sub(r" \[[\d, ]+\]|95% CI", "", self).replace(MINUS, "-")
        matches = re.findall(r"(?<![\w.-])-?\d+(?:,\d{3})*(?:\.\d+)?", text)
        return [float(match.replace(",", "")) for match in matches]


@dataclass
class Element:
    tag: str
    attributes: dict
    children: list = field(default_factory=list)

    @property
    def text(self):
        parts = (child if isinstance(child, str) else child.text for child in self.children)
        return Text("" if self.tag == "style" else " ".join(" ".join(parts).split()))

    def iter_descendants(self):
        for child in self.children:
            if isinstance(child, Element):
                yield child
                yield from child.iter_descendants()

    def find_all(self, *tags):
        return [element for element in self.iter_descendants() if element.tag in tags]

    def find_by_attribute(self, name, value):
        (match,) = (each for each in self.iter_descendants() if each.attributes.get(name) == value)
        return match


class Page(HTMLParser):
    """A parsed page or fragment. Parsing fails if its tags are not balanced."""

    def __init__(self, source):
        super().__init__()
        self.source, self.root = source, Element("root", {})
        self.stack = [self.root]
        self.feed(source)
        assert len(self.stack) == 1

    def handle_starttag(self, tag, attrs):
        element = Element(tag, dict(attrs))
        self.stack[-1].children.append(element)
        if tag not in ("meta", "link", "img"):
            self.stack.append(element)

    def handle_endtag(self, tag):
        assert self.stack.pop().tag == tag

    def handle_data(self, data):
        self.stack[-1].children.append(data)

    @property
    def text(self):
        return self.root.text

    @property
    def tables(self):
        """The cell texts of each table's rows, by title."""
        return {
            region.attributes["aria-label"]: [
                [cell.text for cell in row.find_all("th", "td")] for row in region.find_all("tr")
            ]
            for region in self.root.find_all("div")
            if region.find_all("table") and "aria-label" in region.attributes
        }

    @property
    def variables(self):
        return [item.text for item in self.root.find_by_attribute("class", "names").find_all("li")]

    @property
    def findings(self):
        """The paragraphs of the answer, by question."""
        findings = self.root.find_by_attribute("class", "findings")
        pairs = zip(findings.find_all("dt"), findings.find_all("dd"), strict=True)
        return {question.text: paragraph.text for question, paragraph in pairs}

    def get_section_text(self, section_id):
        return self.root.find_by_attribute("id", section_id).text

    def get_class_text(self, class_name):
        return self.root.find_by_attribute("class", class_name).text

    def get_limitation_text(self, kind):
        items = self.root.find_by_attribute("class", "limitations").find_all("li")
        (text,) = (item.text for item in items if item.text.startswith(f"{kind.heading}."))
        return text

    def get_cells(self, title_part):
        """Return the cells of the tables with ``title_part`` in their title, by row and column."""
        return {
            (row[0], heading): text.replace(MINUS, "-")
            for title, (header, *rows) in self.tables.items()
            if title_part in title
            for row in rows
            for heading, text in zip(header, row, strict=True)
        }


@dataclass
class SyntheticStudy:
    """Editable results in which the first method is recommended and the second is the best."""

    directory: Path
    task_name: str = "binary"
    methods: tuple = ("grasp", "lasso", "all_features")
    names: tuple = ("age", "albumin", "weight", "pulse")
    split: str = "kfold"
    external: tuple = ()
    row_count: int = 600
    is_simulated: bool = False
    is_final_model_converged: bool = True
    config: dict = field(default_factory=dict)

    def __post_init__(self):
        self.task = TASKS[self.task_name]
        self.model = self.task.default_model
        self.cohort = Cohort(
            generate_patients(self.task_name, self.names, self.row_count),
            LoadReport(
                "died is yes",
                {"main": [("read", self.row_count + 9), ("with an outcome", self.row_count)]},
                {"remarks": DropReason.FREE_TEXT},
                checksums={"cohort.csv": "ab" * 32},
                simulated=self.is_simulated,
            ),
            {name: generate_patients(self.task_name, self.names, 300, 1) for name in self.external},
        )
        records = self._make_performance() | self._make_selections() | self._make_fits()
        self.tables = {
            name: pd.DataFrame(records.get(name, [])).reindex(columns=columns)
            for name, columns in TABLES.items()
        }
        effect = {"effect": "odds ratio", "estimate": 1.5432, "lower": 1.2345, "upper": 1.9876}
        self.coefficients = pd.DataFrame(
            [
                {"variable": self.names[0], "level": None, "reference": None, **effect},
                {"variable": "stage", "level": "II", "reference": "I", **effect},
                {"variable": "stage", "level": "rare-level", "reference": "I", **effect},
            ]
        ).assign(note="Post-selection.")

    def _make_performance(self):
        rng, cohorts = np.random.default_rng(0), ("test", *self.external)
        offsets = {"calibration_slope": 0.25, "calibration_intercept": -0.7}
        performance = [
            {"method": method, "model": self.model, "cohort": cohort, "metric": metric}
            | {"estimate": value, "lower": value - 0.051, "upper": value + 0.062}
            | ({"horizon": 36} if metric == "ibs" else {})
            for method, cohort, metric in product(self.methods, cohorts, self.task.metrics)
            for value in [rng.uniform(0.72, 0.78) + offsets.get(metric, 0)]
        ]
        shared = {"model": self.model, "metric": self.task.primary_metric}
        comparisons = [
            {"method": method, "reference": reference, "cohort": cohort, **shared}
            | {"difference": value, "lower": value - 0.03, "upper": value + 0.04}
            | {"test": "bootstrap", "p": 0.2, "p_holm": 0.6}
            for cohort, (method, reference) in product(cohorts, combinations(self.methods, 2))
            for value in [rng.uniform(-0.02, 0.02)]
        ]
        best_index = min(1, len(self.methods) - 1)
        recommendation = [
            {"method": method, **shared, "estimate": 0.76 if index == best_index else 0.75}
            | {"size": 2.4 + index, "stability": 0.9}
            | {"best": index == best_index, "tied": index < 2, "recommended": index == 0}
            | ({"corrected": 0.7012, "lower": 0.6234, "upper": 0.7789} if index == 0 else {})
            | ({"signal": True} if index == 0 else {})
            for index, method in enumerate(self.methods)
        ]
        site_performance = [
            {"method": self.methods[0], "cohort": "test", "site": site, "n": 300, **shared}
            | {"estimate": value, "lower": value - 0.1, "upper": value + 0.1}
            for site, value in [("north", 0.81), ("south", 0.69)]
        ]
        return {
            "performance": performance,
            "comparisons": comparisons,
            "recommendation": recommendation,
            "site_performance": site_performance,
        }

    def _make_selections(self):
        selections = [
            {"method": method, "variable": name, "rank": rank, "score": 1 / rank}
            | {"frequency": 1 if rank == 1 else 0.6}
            for method in self.methods
            for rank, name in enumerate([*self.names[:-2], "stage"], start=1)
        ]

        def make_records(**estimates):
            return [
                {"method": method, "metric": metric, "estimate": estimate}
                for method, (metric, estimate) in product(self.methods, estimates.items())
            ]

        return {
            "final_selection": selections,
            "frequency": selections,
            "stability": make_records(size=2.4, jaccard=0.8, asm=0.7, nogueira=0.9),
            "redundancy": make_records(mean_vif=1.2, max_vif=1.5, mean_correlation=0.1),
        }

    def _make_fits(self):
        row_count, event_count = self.row_count, self.cohort.main.outcome.event_count or np.nan
        test_fractions = dict.fromkeys("12345", 0.2) | {"final": 0}
        if self.split == "holdout":
            test_fractions = {"1": 0.2}
        return {
            "splits": [
                {
                    "split": split,
                    "repeat": 1,
                    "train": round(row_count * (1 - fraction)),
                    "test": round(row_count * fraction),
                    "train_events": np.round(event_count * (1 - fraction)),
                    "test_events": np.round(event_count * fraction),
                }
                for split, fraction in test_fractions.items()
            ],
            "fits": [
                {"method": method, "model": self.model, "split": split}
                | {"size": 3, "converged": True}
                for method, split in product(self.methods, test_fractions)
            ],
            "predictions": [{"id": id_, "prediction": 0.5} for id_ in self.cohort.main.ids],
        }

    def update_rows(self, table_name, query, **values):
        """Set ``values`` in the rows of ``table_name`` that match ``query``."""
        table = self.tables[table_name]
        mask = table.eval(query)
        assert mask.any()
        for column, value in values.items():
            table[column] = table[column].astype(object).where(~mask, value)
        return self

    def clear_selection(self):
        """Make the recommended method select nothing in any split."""
        for name in ("final_selection", "frequency"):
            table = self.tables[name]
            self.tables[name] = table[table["method"] != self.methods[0]]
        self.coefficients = self.coefficients[:0]
        return self.update_rows("fits", f"method == {self.methods[0]!r}", size=0)

    def write_figure(self, caption="The caption."):
        directory = self.directory / "figures"
        directory.mkdir(parents=True)
        Image.new("RGB", (1600, 500), "lightsteelblue").save(directory / "roc.png")
        captions = [{"name": "roc", "title": caption, "category": "Curves", "caption": caption}]
        (directory / "captions.json").write_text(json.dumps(captions))
        return self

    def build_report(self, name="mortality"):
        """Write the tables, read them back, and return the report of those."""
        for table_name, table in self.tables.items():
            write_table(self.directory / "tables" / f"{table_name}.tsv", table)
        config = {
            "data": {"path": str(self.directory / "private" / "cohort.csv"), "outcome": "died"},
            "split": self.split,
            "methods": [
                {"name": label if label in ("grasp", "all_features") else "lasso", "label": label}
                for label in self.methods
            ],
            "models": [self.model],
        }
        return build_report(
            name,
            Study(**config | self.config),
            7,
            describe_cohort(self.cohort),
            read_tables(self.directory / "tables"),
            SimpleNamespace(
                coefficients=self.coefficients, converged=self.is_final_model_converged
            ),
            read_figures(self.directory / "figures"),
        )

    def render(self, name="mortality"):
        """Return the report's summary and its parsed page."""
        report = self.build_report(name)
        return report.summary, Page(report.html)

    def save(self, name="mortality"):
        """Save the report in ``directory``, and return the parsed ``report.html``."""
        self.build_report(name).save(self.directory)
        return Page((self.directory / "report.html").read_text(encoding="utf-8"))


@pytest.fixture
def make_study(tmp_path):
    return lambda name="study", **options: SyntheticStudy(tmp_path / name, **options)


@pytest.fixture
def make_patients():
    return generate_patients


@pytest.fixture
def parse_page():
    return Page


@pytest.fixture
def wide_study(make_study):
    """Twelve methods, an external cohort, and radiomics names of 60 characters."""
    prefix = "wavelet-LLH_glszm_SmallAreaLowGrayLevelEmphasis_T1post_roi"
    methods = ("grasp", *(f"sparse_group_lasso_pruned_{index}" for index in range(11)))
    names = (*(f"{prefix}{index:02}" for index in range(18)), "A" * 60, "x", "y")
    return make_study("wide", methods=methods, names=names, external=("later_cycles",))
