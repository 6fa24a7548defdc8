"""The rules and dashboards in config/, as the tests read them."""
import json
import re
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CONFIG = ROOT / "config"


def prometheus_file(name: str) -> str:
    return (CONFIG / "prometheus" / name).read_text()


def alert_names() -> set[str]:
    return set(re.findall(r"- alert: (\S+)", prometheus_file("alerts.yml")))


def recording_names() -> set[str]:
    return set(re.findall(r"- record: (\S+)", prometheus_file("recordings.yml")))


@dataclass(frozen=True)
class Query:
    dashboard: str
    title: str
    expression: str
    labels: frozenset[str]  # that its legend or variable needs
    when_empty: str = ""


def dashboard_queries() -> list[Query]:
    """Those of every panel and variable."""
    queries = []
    for path in sorted((CONFIG / "grafana/dashboards").glob("*.json")):
        dashboard = json.loads(path.read_text())
        for variable in dashboard["templating"]["list"]:
            if variable["type"] == "query":
                series, label = variable["query"].removeprefix("label_values(")[:-1].rsplit(", ", 1)
                queries.append(Query(path.stem, variable["label"], series, frozenset([label])))
        for panel in dashboard["panels"]:
            for target in panel.get("targets", []):
                labels = frozenset(re.findall(r"{{(\w+)}}", target["legendFormat"]))
                when_empty = panel["fieldConfig"]["defaults"]["noValue"]
                queries.append(Query(path.stem, panel["title"], target["expr"], labels, when_empty))
    return queries
