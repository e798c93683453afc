"""The generated pages, the editors' schemas, and the links between pages."""

import json
import re
import runpy
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from helpers.projects import liftgate
from liftgate.simulate import golden_set, judged_turns, shadow_traffic

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def problems(subject, text):
    schema = json.loads(liftgate("schema", subject).out)
    Draft202012Validator.check_schema(schema)
    as_an_editor_reads_it = json.loads(json.dumps(yaml.safe_load(text), default=str))
    return [error.message for error in Draft202012Validator(schema).iter_errors(as_an_editor_reads_it)]


def test_generated_pages_are_up_to_date():
    for name, text in runpy.run_path(str(ROOT / "docs/generate.py"))["pages"]().items():
        assert (ROOT / "docs" / name).read_text() == text, "run `make docs`"


def test_the_schemas_take_every_example(tmp_path):
    assert liftgate("init", "--project", tmp_path).code == 0
    blocks = [block for page in PAGES for block in re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)]
    designs = [block for block in blocks if re.search("^kind:", block, re.M)]
    settings = [block for block in blocks if block.startswith("# liftgate.yaml")]
    assert len(designs) > 5
    designs.append(judged_turns.DESIGN)
    assert len(settings) > 3
    for subject, path, texts in [
        ("design", tmp_path / "experiments/triage.yaml", [*designs, golden_set.DESIGN, shadow_traffic.DESIGN]),
        ("settings", tmp_path / "liftgate.yaml", settings),
    ]:
        assert (path.parent / re.search(r"\$schema=(.*)", path.read_text())[1]).is_file()
        assert [problem for text in (path.read_text(), *texts) for problem in problems(subject, text)] == []


@pytest.mark.parametrize(
    "mistake",
    ["guardrail: {}", "kind: ofline", "kind: online", "analysis: early", "trials: many", "salt: s", "alpha: 5"],
)
def test_the_schema_catches_mistakes(mistake):
    design = "kind: offline\narms: [1, 2]\nmin_pass_rate: 80%\nprimary:\n"
    assert problems("design", design) == []
    assert problems("design", design + mistake)


def test_links_lead_somewhere():
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            path = page.parent / target if target else page
            assert path.exists(), (page.name, target)
            if anchor:
                headings = re.findall("^#+ (.*)", path.read_text(), re.M)
                assert anchor in [re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings], (
                    page,
                    anchor,
                )
